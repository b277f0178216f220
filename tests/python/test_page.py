"""The HTML report, in headless Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><!--<img src=x onerror=\"document.title='ran'\">"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "`scripts/with-tools pytest tests/python` installs Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, run, command, tmp_path):
    """Runs ptx-opt and opens its report. A script error or a request for anything else fails the test."""
    page, faults = browser.new_page(), []
    report = tmp_path / "report.html"
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.on("request", lambda request: request.url == report.as_uri() or faults.append(request.url))

    def show(*args):
        run(command, *args, "--html", report, cwd=tmp_path)
        page.goto(report.as_uri())
        return page

    yield show
    page.close()
    assert faults == []


def test_a_change_shows_both_sides_its_source_and_its_rule(show, kernel, tmp_path):
    located = kernel.replace("field", "_Z5fieldILi4EEvPj").replace("\tbfe", "\t.loc 1 41 7\n\tbfe")
    (tmp_path / "k.ptx").write_text(located + '.file 1 "src/k.cu"\n')
    page = show("k.ptx", "--select", "bfe")
    expect(page.locator("article h3")).to_have_text("field<4>")
    expect(page.locator("#chart")).to_be_hidden()
    change = page.locator(".change", has_text="bfe.u32")
    expect(change.locator(".number")).to_have_text("13")
    expect(change.locator(".before .opcode")).to_have_text("bfe.u32")
    expect(change.locator(".after .opcode")).to_have_text(["shr.u32", "and.b32"])
    expect(change.locator(".tag")).to_have_text("exact")
    expect(change.locator(".why")).to_contain_text("k.cu:41")
    change.get_by_role("link").click()
    expect(page.locator("dialog h2")).to_contain_text("bfe/")
    expect(page.locator("dialog .before")).to_contain_text("bfe.u")


def test_the_users_text_stays_text_and_approximate_rules_are_marked(show, kernel, tmp_path):
    name = "<img src=x onerror=alert(1)>&amp;.ptx"
    (tmp_path / name).write_text(kernel.replace("4, 4;", f"4, 4; // {MARKUP}"))
    (tmp_path / "mine.rules").write_text(
        f"/// {MARKUP}\napproximate rule rough {{ bfe.u32 %d, %x, 4, 4; => shr.u32 %d, %x, 4; }}"
    )
    page = show(name, "--rules", "mine.rules", "--allow-approx")
    expect(page.locator(".change .before .comment")).to_have_text(f"// {MARKUP}")
    expect(page.locator("article header small")).to_have_text(name)
    expect(page.locator(".change .tag")).to_have_text("approximate")
    page.locator(".change a").click()
    expect(page.locator("dialog p")).to_have_text(MARKUP)
    assert page.locator("img").count() == 0
    assert page.title() == "ptx-opt report"


def test_functions_are_drawn_on_demand_and_can_be_filtered(show, root, tmp_path):
    page = show(root / "corpus/ptx", "--json", "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    functions = [(file["path"], function) for file in report["files"] for function in file["functions"]]

    def expect_matches(count):
        assert 0 < count < len(functions)
        expect(page.locator("#matches")).to_have_text(f"{count} function{'s' * (count != 1)}")

    drawn = page.locator("article").count()
    assert 0 < drawn < len(functions) / 2
    page.locator("#end").scroll_into_view_if_needed()
    expect(page.locator("article").nth(drawn)).to_be_attached()

    page.fill("#kernel", "SoftMax")
    expect_matches(sum("softmax" in function["name"].lower() for _, function in functions))
    page.fill("#kernel", "")
    page.select_option("#file", label=functions[-1][0])
    expect_matches(sum(path == functions[-1][0] for path, _ in functions))
    page.select_option("#file", label="All files")
    rule = next(rule["name"] for rule in report["rules"] if rule["name"].startswith("bfe/"))
    page.select_option("#rule", rule)
    expect(page.locator(".change").first).to_be_visible()
    expect(page.locator(".change", has_not_text=rule)).to_have_count(0)


@pytest.mark.parametrize("args", [("in", "--tune"), ("compare", "in", "in")])
def test_figures_are_charted_and_a_bar_leads_to_its_kernel(show, kernel, tmp_path, args):
    (tmp_path / "in").mkdir()
    for name in "one", "two":
        (tmp_path / f"in/{name}.ptx").write_text(kernel.replace("field", name))
    page = show(*args)
    expect(page.locator(".bar")).to_have_count(2)
    page.locator(".bar").last.click()
    expect(page.locator("article h3")).to_have_text(["two"])
    expect(page.locator("article .figures")).to_contain_text("SASS instructions")
