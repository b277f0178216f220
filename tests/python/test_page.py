"""The HTML report, in headless Chromium."""

import json
import math
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><!--<img src=x onerror=\"document.title='ran'\">"
BFE = "\tbfe.u32 %r2, %r1, 4, 4;\n"
ROUGH = "approximate rule rough { bfe.u32 %d, %x, 4, 4; => shr.u32 %d, %x, 4; }"
MANY = 400
MINUS = "\N{MINUS SIGN}"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "`scripts/with-tools pytest tests/python` installs Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, command, tmp_path):
    """Runs ptx-opt and opens its report. A script error or a request for anything else fails the test."""
    page, faults = browser.new_page(), []
    report = tmp_path / "report.html"
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.on("request", lambda request: request.url == report.as_uri() or faults.append(request.url))

    def show(*args, status=0):
        assert subprocess.run([command, *args, "--html", report], cwd=tmp_path).returncode == status
        page.goto(report.as_uri())
        return page

    yield show
    page.close()
    assert faults == []


@pytest.fixture
def write(kernel, tmp_path):
    """Writes a module of kernels, from their names and the lines that stand for the bfe in each."""
    start = kernel.index(".visible")

    def write(path, **bodies):
        kernels = (kernel[start:].replace("field", name).replace(BFE, body) for name, body in bodies.items())
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(kernel[:start] + "".join(kernels))

    return write


def work(steps):
    """Lines that ptxas cannot shorten."""
    return "\tmov.u32 %r2, %r1;\n" + "\tmad.lo.u32 %r2, %r2, %r2, %r1;\n" * steps


@pytest.fixture
def many(show, write):
    """A report of many kernels in two files. Each kernel's change has a comment that no other has."""
    for path, numbers in ("in/a.ptx", range(MANY // 2)), ("in/b.ptx", range(MANY // 2, MANY)):
        write(path, **{f"k{n}": f"{BFE[:-1]} // mark{n}z\n" for n in reversed(numbers)})
    return show("in", "--select", "bfe")


@pytest.fixture
def compared(show, write):
    """A comparison in which one kernel gains much, and most lose a little."""
    loads = [f"\t.reg .b32 %v{n}; ld.volatile.global.u32 %v{n}, [%rd1];\n" for n in range(40)]
    stores = [f"\tst.volatile.global.u32 [%rd1], %v{n};\n" for n in range(40)]
    loop = "\t.reg .pred %p;\nL:\n{}\tld.volatile.global.u32 %r1, [%rd1];\n\tsetp.ne.u32 %p, %r1, %r2;\n\t@%p bra L;\n"
    in_turns = "".join(load + store for load, store in zip(loads, stores, strict=True))
    write("old/a.ptx", gain=work(400), level=work(1))
    write("new/a.ptx", gain=work(1), level=work(1))
    write("old/b.ptx", longer=work(20), looped=loop.format(work(8)), crowded=work(1) + in_turns)
    write("new/b.ptx", longer=work(22), looped=loop.format(work(9)), crowded=work(1) + "".join(loads + stores))
    return show("compare", "old", "new", "--json", "report.json")


def names(page):
    return page.locator("article h3")


def top(locator):
    return locator.evaluate("element => element.getBoundingClientRect().top")


def test_a_change_shows_both_sides_its_source_and_its_rule(show, kernel, tmp_path):
    located = kernel.replace("field", "_Z5fieldILi4EEvPj").replace("\tbfe", "\t.loc 1 41 7\n\tbfe")
    (tmp_path / "k.ptx").write_text(located + '.file 1 "src/k.cu"\n')
    page = show("k.ptx", "--select", "bfe")
    expect(names(page)).to_have_text("field<4>")
    expect(page.locator("#chart")).to_be_hidden()
    expect(page.locator(".notice")).to_have_count(0)
    expect(page.locator(".headings > *")).to_have_text(["Line", "Before", "After", "Rule and source"])
    change = page.locator(".change", has_text="bfe.u32")
    expect(change.locator(".number")).to_have_text("13")
    expect(change.locator(".before .opcode")).to_have_text("bfe.u32")
    expect(change.locator(".after .opcode")).to_have_text(["shr.u32", "and.b32"])
    expect(change.locator(".why")).to_contain_text("k.cu:41")
    change.locator(".rule").click()
    page.reload()
    expect(page.locator("dialog h2")).to_have_text(re.compile("bfe/.*exact"))
    expect(page.locator("dialog .before")).to_contain_text("bfe.u")
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("explain"))


def test_the_users_text_stays_text_and_approximate_rules_are_marked(show, kernel, write, tmp_path):
    name = "<img src=x onerror=alert(1)>&amp;#%41+.ptx"
    (tmp_path / name).write_text(kernel.replace("4, 4;", f"4, 4; // {MARKUP}"))
    write("other.ptx", exact=BFE.replace("4, 4", "5, 4"), idle=work(0))
    (tmp_path / "mine.rules").write_text(f"/// {MARKUP} `<b>`\n{ROUGH}")
    page = show("other.ptx", name, "<img>.ptx", "--rules", "mine.rules", "--allow-approx", "--ignore", "fold", status=2)
    expect(page.locator(".failures li")).to_contain_text("<img>.ptx: cannot read")
    expect(page.locator(".notice.approximate")).to_contain_text("1 approximate rule fired")
    page.select_option("#order", "approximate")
    expect(names(page)).to_have_text(["field", "exact", "idle"])
    page.select_option("#show", label="Unchanged (1)")
    expect(names(page)).to_have_text(["idle"])
    page.select_option("#show", label="With approximate rules (1)")
    page.locator(".permalink").click()
    page.reload()
    expect(page.locator(".change .before .comment")).to_have_text(f"// {MARKUP}")
    expect(page.locator("article .name small")).to_have_text(name)
    expect(page.locator("article .tag")).to_have_text(["approximate", "approximate"])
    page.locator(".change .rule").click()
    expect(page.locator("dialog p")).to_have_text(f"{MARKUP} <b>")
    expect(page.locator("dialog p code")).to_have_text("<b>")
    assert page.locator("img").count() == 0
    assert page.title() == "ptx-opt report"


def test_failures_a_new_target_and_the_notes_of_tuning_come_first(show, write, tmp_path):
    write("in/good.ptx", good=BFE)
    (tmp_path / "in/cut.ptx").write_text((tmp_path / "in/good.ptx").read_text()[:-20])
    ptxas = tmp_path / "ptxas"
    ptxas.write_text('#!/bin/sh\nfor a; do grep -qs shr.u32 -- "$a" && exit 1; done\nexec ptxas "$@"\n')
    ptxas.chmod(0o755)
    page = show("in", "--tune", "--target", "sm_100", "--select", "bfe", "--ptxas", ptxas, status=2)
    expect(page.locator(".failures li")).to_contain_text("in/cut.ptx:")
    expect(page.locator("#verdicts")).to_contain_text("Without the 1 input that failed")
    expect(page.locator(".retargeted li")).to_have_text("in/good.ptx: sm_80 (PTX 8.0) → sm_100 (PTX 8.6)")
    expect(page.locator(".tuning li").first).to_contain_text("in/good.ptx: ")


def test_a_comparison_tells_of_a_missing_file_and_of_another_target(show, write, tmp_path):
    for path in "old/a.ptx", "old/b.ptx", "new/a.ptx":
        write(path, k=BFE)
    raised = tmp_path / "new/a.ptx"
    raised.write_text(re.sub(r"sm_\d+", "sm_89", raised.read_text()))
    page = show("compare", "old", "new", status=2)
    expect(page.locator(".failures li")).to_contain_text("new/b.ptx")
    expect(page.locator(".retargeted li")).to_contain_text("→ sm_89")


def test_a_report_of_nothing_but_failures_says_so(show):
    page = show("a.ptx", "b.ptx", status=2)
    expect(page.locator(".failures summary")).to_contain_text("2 inputs failed")


def test_the_summary_counts_kernels_and_each_count_leads_to_them(compared, tmp_path):
    page, report = compared, json.loads((tmp_path / "report.json").read_text())
    figures = [function["sass"] for file in report["files"] for function in file["functions"]]
    ratios = sorted(sass["after"]["executed"] / sass["before"]["executed"] for sass in figures)
    mean = math.prod(ratios) ** (1 / len(ratios))
    expect(page.locator("#executed strong")).to_have_text(f"{MINUS}{100 - 100 * mean:.1f}%")
    expect(page.locator("#executed")).to_contain_text("Geometric mean of 5 kernels; median")
    expect(page.locator("#verdicts .tally a")).to_have_text(["1 better", "1 same", "3 worse"])
    expect(page.locator("article").first).to_contain_text(
        re.compile(rf"gain.*better.*{MINUS}{100 - 100 * ratios[0]:.1f}%")
    )
    for label, kernels in (
        ("1 same", ["level"]),
        ("More registers 1", ["crowded"]),
        ("Fewer warps 1", ["crowded"]),
        ("Longer loops 1", ["looped"]),
    ):
        page.get_by_role("link", name=label).click()
        expect(names(page)).to_have_text(kernels)
    page.click("#clear")
    for column, first in ("Registers", "crowded"), ("In loops", "looped"), ("Size", "longer"):
        page.locator("#columns").get_by_text(column).click()
        expect(names(page).first).to_have_text(first)
    page.click("#glossary summary")
    assert {"Verdict", "Executed", "Size", "Warps"} < set(page.locator("dt").all_inner_texts())


def test_launches_stand_beside_their_kernels_and_guesses_are_marked(show, write, tmp_path):
    write("old.ptx", launched=work(20), guessed=work(20))
    write("new.ptx", launched=work(10), guessed=work(10))
    launch = "[[launch]]\nname = 'decode'\nkernel = 'launched'\ngrid = [1]\nblock = [32]\nargs = ['u32[2]']\n"
    (tmp_path / "l.toml").write_text(launch)
    page = show("compare", "old.ptx", "new.ptx", "--launches", "l.toml")
    expect(page.locator("#executed")).to_contain_text("1 from launches, 1 guessed")
    expect(page.locator("article", has_text="~").locator("h3")).to_have_text(["guessed"])
    page.click("h3:text-is('launched')")
    expect(page.locator(".notes")).to_contain_text(re.compile(r"Launch decode: \d+ → \d+ instructions"))


def test_a_bar_leads_to_its_kernel_by_keyboard_and_in_a_narrow_window(compared):
    page = compared
    page.keyboard.press("Tab")
    while not page.evaluate("document.activeElement.id === 'bars'"):
        assert page.evaluate("document.activeElement !== document.body")
        page.keyboard.press("Tab")
    page.keyboard.press("End")
    expect(page.locator("#bars")).to_have_attribute("aria-valuetext", re.compile(r"\+.*worse"))
    page.keyboard.press("Home")
    page.keyboard.press("Enter")
    expect(names(page)).to_have_text(["gain"])
    expect(page.locator("article summary")).to_be_focused()

    page.set_viewport_size({"width": 360, "height": 640})
    page.click("#clear")
    page.locator("#bars").click(position={"x": 2, "y": 20})
    expect(names(page)).to_have_text(["gain"])
    expect(names(page)).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_filters_start_at_the_top_and_follow_the_history(many):
    page = many
    expect(page.locator("article")).to_have_count(MANY)
    page.mouse.wheel(0, 5000)
    expect(names(page).first).not_to_be_in_viewport()
    page.locator("#kernel").press_sequentially("K1")
    expect(page.locator("#matches")).to_have_text(f"111 of {MANY} kernels")
    expect(names(page).first).to_have_text("k1")
    expect(names(page).first).to_be_in_viewport()
    page.select_option("#file", "in/b.ptx")
    expect(page.locator("#empty")).to_be_visible()

    page.go_back()
    expect(page.locator("#file")).to_have_value("")
    expect(page.locator("#kernel")).to_have_value("K1")
    expect(names(page).first).to_have_text("k1")
    page.go_back()
    expect(page.locator("#kernel")).to_have_value("")
    expect(page.locator("#matches")).to_have_text(f"{MANY} kernels")
    page.go_forward()
    page.go_forward()
    page.click("#clear")
    for control in "#kernel", "#file":
        expect(page.locator(control)).to_have_value("")
    expect(page.locator("article")).to_have_count(MANY)


@pytest.mark.parametrize("opener", ["#expand", "h3:text-is('k250')"])
def test_a_reload_and_back_keep_the_place(many, opener):
    page = many
    page.click(opener)
    change = page.locator(".change", has_text="mark250z")
    page.locator("h3:text-is('k250')").evaluate("element => element.scrollIntoView({block: 'center'})")
    expect(change).to_be_in_viewport()
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    before = top(change)
    page.reload()
    expect(change).to_be_in_viewport()
    assert top(change) == pytest.approx(before, abs=2)
    page.select_option("#file", "in/a.ptx")
    page.go_back()
    expect(change).to_be_in_viewport()
    assert top(change) == pytest.approx(before, abs=2)


def test_a_link_leads_to_a_change_deep_in_a_kernel(show, write):
    step = "\tbfe.u32 %r2, %r1, 4, 4; // step{}z\n\tmad.lo.u32 %r1, %r2, %r1, %r1;\n"
    write("k.ptx", long_one=BFE, long="".join(map(step.format, range(100))))
    page = show("k.ptx", "--select", "bfe")
    change = page.locator(".change", has_text="step90z")
    expect(change).to_have_count(0)
    page.get_by_role("button", name=re.compile("more changes")).click()
    address = change.locator(".number a").evaluate("anchor => anchor.href")
    page.goto("about:blank")
    page.goto(address)
    expect(names(page)).to_have_text(["long", "long_one"])
    expect(change).to_be_in_viewport()
    expect(change).to_have_class(re.compile("linked"))


def test_a_long_insertion_shows_its_first_lines(show, write, tmp_path):
    steps = "".join(f"xor.b32 %t{n + 1}, %t{n}, {n + 1000}; " for n in range(30))
    rule = f"approximate rule long {{ bfe.u32 %d, %x, 4, 4; => not.b32 %t0, %x; {steps} not.b32 %d, %t30; }}"
    (tmp_path / "mine.rules").write_text(rule)
    write("k.ptx", k=BFE)
    page = show("k.ptx", "--rules", "mine.rules", "--allow-approx", "--select", "mine")
    after = page.locator(".change", has_text="bfe.u32").locator(".after")
    expect(after.locator(".opcode")).to_have_count(12)
    after.get_by_text("20 more lines").click()
    expect(after.locator(".opcode")).to_have_count(32)
    expect(after.locator(".opcode").last).to_be_visible()


def test_each_copy_shows_its_facts_and_its_difference_from_the_general_code(show, root, tmp_path):
    launch = (root / "tests/data/rows.toml").read_text()
    (tmp_path / "app.toml").write_text(launch + launch.replace("100", "24"))
    rules = "specialize,bfe,divide/constant"
    page = show(root / "tests/data/rows.ptx", "--tune", "--launches", "app.toml", "--select", rules)
    page.get_by_role("link", name="With guarded copies 1").click()
    expect(page.locator("article .name .tag")).to_have_text("2 guarded copies")
    facts = [f"Copy {number} is for launches in which parameter 1 is {value}." for number, value in [(1, 100), (2, 24)]]
    expect(page.locator(".notes .facts")).to_have_text(facts)
    expect(page.locator(".headings .after")).to_have_text(["After (the general code)", "Copy 1", "Copy 2"])
    # All three versions expand the bfe, each with a register of another name.
    expect(page.locator(".change", has_text="and.b32")).to_have_attribute("data-copy", "0")
    division = page.locator(".change[data-copy='2']", has_text="div.u32")
    expect(division.locator(".after")).to_contain_text("mul.hi.u32")

    page.set_viewport_size({"width": 1200, "height": 300})
    page.get_by_role("link", name="Copy 2").click()
    expect(page.locator(".copy.linked")).to_contain_text("Copy 2, for launches in which parameter 1 is 24")
    expect(page.locator(".copy.linked")).to_be_in_viewport()
    address = division.locator(".number a").evaluate("anchor => anchor.href")
    page.goto("about:blank")
    page.goto(address)
    expect(division).to_have_class(re.compile("linked"))
    page.select_option("#rule", "specialize/launch")
    expect(page.locator(".headings .after")).to_have_text(["Copy 1", "Copy 2"])


def test_the_browsers_search_reaches_changes_that_are_not_drawn(many):
    page = many
    expect(page.locator("article")).to_have_count(MANY)
    expect(page.locator(".change")).to_have_count(0)
    # A text fragment reveals its match as find-in-page does, which a headless browser has no bar for.
    page.goto(f"{page.url}#:~:text=mark201z")
    expect(page.locator(".change", has_text="mark201z")).to_be_visible()


def test_printing_draws_every_open_card(many):
    page = many
    page.click("#expand")
    assert page.locator(".headings").count() < MANY / 4
    page.pdf(page_ranges="1")
    expect(page.locator(".headings")).to_have_count(MANY)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_context_lines_are_legible(show, write, scheme):
    write("k.ptx", k=BFE)
    page = show("k.ptx", "--select", "bfe")
    page.emulate_media(color_scheme=scheme)

    def luminance(selector, name):
        style = page.locator(selector).first.evaluate(
            f"it => [getComputedStyle(it).{name}, getComputedStyle(it).opacity]"
        )
        assert style[1] == "1"
        channels = (((int(value) / 255 + 0.055) / 1.055) ** 2.4 for value in re.findall(r"\d+", style[0]))
        return sum(weight * channel for weight, channel in zip((0.2126, 0.7152, 0.0722), channels, strict=True))

    low, high = sorted([luminance(".context pre", "color"), luminance("article", "backgroundColor")])
    assert (high + 0.05) / (low + 0.05) >= 4.5
