// One function: a line of figures, which opens to its notes and changes.

const ROW_HEIGHT = 19;
const HEADER_HEIGHT = 57;
const NOTES_HEIGHT = 55;
const MOST_RULES_NAMED = 4;

// A figure that is zero everywhere has no column.
const COLUMNS = hasFigures
  ? Object.keys(FIGURES).filter((key) => measured.some(({ sass }) => sass.before[key] || sass.after[key]))
  : [];

function figure(sass, key) {
  const [before, after] = [sass.before[key], sass.after[key]];
  const isSame = before === after;
  const guess = key === "executed" && launched > 0 && !sass.after.is_launched && "~";
  const difference = `${after > before ? "+" : "−"}${number(Math.abs(after - before))}`;
  const change =
    ["executed", "instructions", "in_loops"].includes(key) && before > 0 ? percent(after / before) : difference;
  // Red is for what decides the verdict.
  const className =
    loss(sass, key) < 0 ? "better" : ["executed", "spills", "warps"].includes(key) ? "worse" : "caution";
  return span(
    `figure ${key}`,
    span("label", FIGURES[key].label),
    isSame
      ? span("same", guess, number(after))
      : [make("b", { className }, change), make("small", {}, guess, fromTo(before, after))],
  );
}

function cardHeader(fn) {
  const others = fn.rules.length - MOST_RULES_NAMED;
  const name = make(
    "div",
    { className: "name" },
    make("h3", { title: fn.name }, fn.title),
    make("small", {}, joined([fn.file.path, fn.file.arch, !fn.is_kernel && ".func"], " · ")),
    fn.copies.length > 0 && span("tag", fn.copies.length > 1 ? `${fn.copies.length} guarded copies` : "guarded copy"),
    isApproximate(fn) && span("tag approximate", "approximate"),
  );
  return make(
    "summary",
    {},
    name,
    hasFigures &&
      (fn.sass
        ? [span("verdict", span(`tag ${fn.sass.verdict}`, fn.sass.verdict)), COLUMNS.map((key) => figure(fn.sass, key))]
        : make("small", { className: "inlined" }, "Counted within the kernels that call it")),
    !hasFigures &&
      make(
        "small",
        { className: "used" },
        fn.rules.slice(0, MOST_RULES_NAMED).join(", "),
        others > 0 && ` and ${others} more`,
      ),
    hasChanges &&
      span("figure rewrites", span("label", "Rewrites"), span(fn.is_changed ? "" : "same", number(fn.rewrites))),
  );
}

function cardNotes(fn) {
  const note = (...children) => make("p", {}, children);
  return make(
    "div",
    { className: "notes" },
    note(
      link(viewOf(fn), { className: "permalink" }, `Link to this ${fn.is_kernel ? "kernel" : "function"}`),
      fn.demangled && make("code", {}, fn.name),
    ),
    !hasChanges &&
      note(
        prose("`compare` measures two versions, and does not know their rewrites. `ptx-opt PATH --html` shows those."),
      ),
    hasChanges && !fn.is_changed && note("Its PTX is unchanged."),
    report.launches
      .filter((launch) => launch.file === fn.file.path && launch.kernel === fn.name)
      .map(({ name, executed }) =>
        note(
          "Launch ",
          make("b", {}, name),
          ": ",
          executed
            ? `${fromTo(executed.before, executed.after)} instructions for each warp (${percent(executed.after / executed.before)})`
            : "no estimate",
        ),
      ),
    fn.left_out.length > 0 &&
      note(
        "These rules apply, and did not pay here: ",
        joined(
          fn.left_out.map((name) => make("code", {}, name)),
          ", ",
        ),
      ),
    fn.copies.map(({ facts }, index) =>
      make(
        "p",
        { className: "facts" },
        link({ ...viewOf(fn), copy: index + 1 }, {}, `Copy ${index + 1}`),
        ` is for launches in which ${facts}.`,
      ),
    ),
  );
}

// An open card is drawn when it nears the window.
const nearWindow = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && entry.target.card.draw()),
  { rootMargin: "100% 0px" },
);

class Card {
  constructor(fn, rule, isOpen) {
    this.fn = fn;
    this.list = new ChangeList(fn, rule);
    this.details = make("details", { ontoggle: () => this.#watch() }, cardHeader(fn), this.list.element);
    this.element = make("article", { card: this }, this.details);
    this.details.open = isOpen;
    // A guess, which keeps the page from jumping when the card is drawn.
    const bodyHeight = NOTES_HEIGHT + ROW_HEIGHT * this.list.firstLines();
    this.list.element.style.minHeight = `${bodyHeight}px`;
    this.likelyHeight = HEADER_HEIGHT + (isOpen ? bodyHeight : 0);
  }

  #watch() {
    nearWindow.unobserve(this.element);
    if (this.details.open && !this.notes && this.element.isConnected) nearWindow.observe(this.element);
  }

  draw(changes = FIRST_CHANGES) {
    if (!this.details.open) return;
    this.notes ??= this.details.insertBefore(cardNotes(this.fn), this.list.element);
    this.list.drawUpTo(changes);
    this.list.element.style.minHeight = "";
    this.#watch();
  }
}
