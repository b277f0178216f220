// The top of the page: what is missing or unusual about the run, and the totals.

const MOST_UNFOLDED = 5;

function notice(className, title, items) {
  return (
    items.length > 0 &&
    make(
      "details",
      { className: `notice ${className}`, open: items.length <= MOST_UNFOLDED },
      make("summary", {}, prose(title)),
      make(
        "ul",
        {},
        items.map((item) => make("li", {}, item)),
      ),
    )
  );
}

function showNotices() {
  const fileLink = (file) => link({ file: file.path }, {}, file.path);
  const retargeted = report.files.filter((file) => file.retargeted);
  const notes = report.files.flatMap((file) => file.notes.map((note) => [fileLink(file), ": ", prose(note)]));
  const approximate = report.rules.filter((rule) => rule.approximate);
  const directives = ({ target, version }) => `${target} (PTX ${version})`;
  const targets = [...new Set(retargeted.map((file) => file.retargeted.after.target))].join(", ");
  fill(
    "notices",
    notice(
      "failures",
      `${count(report.failures.length, "input")} failed. No figure on this page covers ${report.failures.length === 1 ? "it" : "them"}.`,
      report.failures.map(prose),
    ),
    notice(
      "retargeted",
      `The \`.target\` of ${count(retargeted.length, "file")} became ${targets}, which changes the GPUs that can run the code.` +
        (hasFigures ? " Both sides are measured for the new one." : ""),
      retargeted.map((file) => [
        fileLink(file),
        `: ${directives(file.retargeted.before)} → ${directives(file.retargeted.after)}`,
      ]),
    ),
    notice(
      "approximate",
      `Results may differ in their bits: ${count(approximate.length, "approximate rule")} fired.`,
      approximate.map((rule) => [
        ruleLink(rule.name),
        ": ",
        link({ rule: rule.name }, {}, count(rule.rewrites, "rewrite")),
      ]),
    ),
    notice(
      "tuning",
      `\`${report.is_comparison ? "compare" : "--tune"}\` left ${count(notes.length, "note")} on what it could not measure or keep.`,
      notes,
    ),
  );
}

function tile(id, label, value, ...details) {
  return make(
    "div",
    { className: "tile", id },
    make("h2", {}, label),
    value,
    details.map((detail) => detail && make("small", {}, detail)),
  );
}

const strong = (text, className = "") => make("strong", { className }, text);

function tally(keys) {
  return make(
    "div",
    { className: "tally" },
    keys.map((key) => {
      const { label, count } = KINDS.get(key);
      return kindLink(key, {}, strong(number(count), count ? key : "same"), ` ${label.toLowerCase()}`);
    }),
  );
}

function figureTiles(missing) {
  const middle = (measured.length - 1) / 2;
  const median = (measured[Math.floor(middle)].ratio + measured[Math.ceil(middle)].ratio) / 2;
  const mean = Math.exp(measured.reduce((sum, fn) => sum + Math.log(fn.ratio), 0) / measured.length);
  const [before, after] = ["before", "after"].map((side) =>
    measured.reduce((sum, fn) => sum + fn.sass[side].instructions, 0),
  );
  // A few large changes can pull the mean one way while most kernels went the other.
  const tone = (mean - 1) * (median - 1) < 0 ? "" : trend(1, mean);
  const guessed = measured.length - launched;
  const basis = !launched
    ? "Loop counts and branches are guessed."
    : `${number(launched)} from launches${guessed ? `, ${number(guessed)} guessed (~)` : ""}.`;
  return [
    tile(
      "executed",
      "Executed instructions, estimated",
      strong(percent(mean), tone),
      `Geometric mean of ${count(measured.length, nounFor(measured))}; median ${percent(median)}`,
      `Not a time. ${basis}`,
    ),
    tile(
      "verdicts",
      "Verdicts",
      tally(["better", "same", "worse"]),
      "Worse: executes more, spills more or fits fewer warps",
      missing,
    ),
    tile(
      "size",
      "Code size",
      strong(percent(after / before), trend(before, after)),
      "Sum of SASS instructions",
      fromTo(before, after),
    ),
  ];
}

function showSummary() {
  const { totals, failures } = report;
  const approximate = report.rules.reduce((sum, rule) => sum + rule.approximate * rule.rewrites, 0);
  const missing = failures.length > 0 && span("worse", `Without the ${count(failures.length, "input")} that failed`);
  const architectures = [...new Set(present(report.files.map((file) => file.arch)))].sort(
    new Intl.Collator("en", { numeric: true }).compare,
  );
  fill("mode", report.is_comparison ? "comparison" : hasFigures ? "tuning report" : "report");
  fill(
    "scope",
    joined(
      [
        count(totals.files, "file"),
        count(functions.length, NOUN),
        architectures.join(", "),
        `ptx-opt ${report.version}`,
      ],
      " · ",
    ),
  );
  fill(
    "summary",
    hasFigures && figureTiles(missing),
    hasChanges &&
      tile(
        "rewrites",
        "Rewrites",
        strong(number(totals.rewrites)),
        `By ${count(rules.size, "rule")}`,
        approximate ? span("caution", `${number(approximate)} approximate`) : totals.rewrites > 0 && "All exact",
      ),
    hasChanges &&
      !hasFigures && [
        tile("changed", `${NOUN[0].toUpperCase()}${NOUN.slice(1)}s`, tally(["rewritten", "unchanged"]), missing),
        tile(
          "unmeasured",
          "Machine code",
          strong("Not measured", "same"),
          prose("`--tune` and `compare` ask ptxas what the rewrites gain."),
        ),
      ],
  );
  const keys = ["registers", "in_loops", "instructions", "spills", "warps", "unchanged", "copies", "approximate"];
  const shortcuts = keys.filter((key) => hasFigures && KINDS.has(key));
  fill(
    "shortcuts",
    shortcuts.map((key) => {
      const { label, count } = KINDS.get(key);
      return kindLink(key, { className: count ? "" : "none" }, `${label} `, make("b", {}, number(count)));
    }),
  );
}

function showGlossary() {
  const terms = [
    hasFigures && [
      {
        label: "Verdict",
        help: "Worse if it executes more, spills more or fits fewer warps. Otherwise better if it executes less.",
      },
      Object.values(FIGURES),
      {
        label: "Geometric mean",
        help: `Of after over before. Each kernel weighs the same, however often it runs. The command's ratio weighs each file the same, and is ${report.totals.sass.ratio.toFixed(4)}.`,
      },
    ],
    hasChanges && [
      {
        label: "Rewrites",
        help: "How often a rule fired. One rewrite may change several lines, as when it leaves an instruction dead.",
      },
      hasFigures && {
        label: "Guarded copy",
        help: "A version of a kernel for some launches. It tests all that it assumes, and any other launch runs the general code. It is shown as its difference from that code, apart from declarations and the numbers of new registers and labels.",
      },
      {
        label: "Exact",
        help: "The rule keeps the results. Every rule is exact unless it is marked approximate, which takes `--allow-approx`.",
      },
    ],
  ];
  fill(
    "terms",
    present(terms).map(({ label, help }) => make("div", {}, make("dt", {}, label), make("dd", {}, prose(help)))),
  );
}
