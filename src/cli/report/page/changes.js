// The changes of one function, side by side.

const FIRST_CHANGES = 40;
const MORE_CHANGES = 400;

const approximateTag = (name) => rules.get(name).approximate && span("tag approximate", "approximate");
const row = (className, line, ...cells) =>
  make("div", { className: `row ${className}` }, make("div", { className: "number" }, line), cells);
const plainText = (changes) => changes.map((change) => change.before + change.after).join("");

// The rows of one change. `last` holds the line after the last one drawn, and the last source position.
function changeRows(fn, change, last) {
  const context = (text, line) => text && row("context", `${line}`, code(text, "before"), code(text, "after"));
  const source = change.source && `${change.source.file}:${change.source.line}`;
  const why = make(
    "div",
    { className: "why" },
    change.rules.map((name) => make("div", {}, ruleLink(name), approximateTag(name))),
    source !== last.source && source && make("small", { title: source }, source.split(/[/\\]/).at(-1)),
  );
  const anchor = link(
    { ...viewOf(fn), line: change.line },
    { tabIndex: -1, title: "Link to this change" },
    change.before ? `${change.line}` : "+",
  );
  const changed = row("change", anchor, code(change.before, "before"), code(change.after, "after"), why);
  changed.dataset.line = change.line;
  const [first, end] = [change.line - lineCount(change.above), change.line + lineCount(change.before)];
  const rows = present([context(change.above, first), changed, context(change.below, end)]);
  rows[0].classList.toggle("gap", first !== last.line);
  Object.assign(last, { line: end + lineCount(change.below), source });
  return rows;
}

// Draws the changes a few at a time. Until then they are one piece of text, which costs little and can be found.
class ChangeList {
  drawn = 0;
  #last = {};

  constructor(fn, rule) {
    this.fn = fn;
    this.changes = changesOf(fn).filter((change) => !rule || change.rules.includes(rule));
    this.pending = this.#standIn();
    this.element = make("div", { className: "changes" }, this.pending);
  }

  #standIn() {
    const rest = this.changes.slice(this.drawn);
    return standIn(plainText(rest), () => this.drawUpTo(this.drawn + MORE_CHANGES));
  }

  // About how many lines the first changes take.
  firstLines() {
    const lines = ({ above, before, after, below }) =>
      lineCount(above + below) + Math.min(Math.max(lineCount(before), lineCount(after)), 2 * LINES_UNFOLDED);
    return this.changes.slice(0, FIRST_CHANGES).reduce((sum, change) => sum + lines(change), 0);
  }

  drawUpTo(end) {
    const next = this.changes.slice(this.drawn, end);
    if (!next.length) return;
    const headings =
      !this.drawn &&
      row("headings", "Line", span("before", "Before"), span("after", "After"), span("why", "Rule and source"));
    const rows = make("div", {}, headings);
    next.forEach((change) => rows.append(...changeRows(this.fn, change, this.#last)));
    this.drawn += next.length;
    // The rows go after the stand-in, since that is where find-in-page goes on once its match is gone.
    const old = this.pending;
    const left = this.changes.length - this.drawn;
    const more = make(
      "button",
      { onclick: () => this.drawUpTo(this.drawn + MORE_CHANGES) },
      `${count(left, "more change")}`,
    );
    this.pending = make("div", { className: "more" }, left > 0 && [more, this.#standIn()]);
    old.after(rows, this.pending);
    const hadFocus = old.contains(document.activeElement);
    old.remove();
    if (hadFocus) rows.querySelector(".rule")?.focus({ preventScroll: true });
  }

  // The row of the change at `line` of the input.
  rowAt(line) {
    const index = this.changes.findIndex((change) => change.line === line);
    this.drawUpTo(index < 0 ? 0 : index + FIRST_CHANGES);
    return this.element.querySelector(`[data-line="${line}"]`);
  }
}
