// The changes of one function, side by side: from the input to the general code, and from that to each guarded copy.

const FIRST_CHANGES = 40;
const MORE_CHANGES = 400;

const approximateTag = (name) => rules.get(name).approximate && span("tag approximate", "approximate");
const row = (className, line, ...cells) =>
  make("div", { className: `row ${className}` }, make("div", { className: "number" }, line), cells);
const plainText = (changes) => changes.map((change) => change.before + change.after).join("");
// 0 stands for the general code.
const copyNumber = (change) => change.copy?.number ?? 0;
const rulesOf = (fn, change) => (change.copy ? fn.copies[change.copy.number - 1] : change).rules;

function headings(fn, number) {
  const columns = (before, after, why) =>
    row("headings", "Line", span("before", before), span("after", after), span("why", why));
  if (!number) return [columns("Before", fn.copies.length ? "After (the general code)" : "After", "Rule and source")];
  const { facts, rules } = fn.copies[number - 1];
  const used = rules.map((name) => [ruleLink(name), approximateTag(name)]);
  const title = make(
    "p",
    { className: "copy" },
    make("b", {}, `Copy ${number}`),
    `, for launches in which ${facts}`,
    make(
      "small",
      {},
      used.map((rule, index) => [index > 0 && ", ", rule]),
    ),
  );
  title.dataset.copy = number;
  return [title, columns("The general code", `Copy ${number}`, "Source")];
}

// The rows of one change. `last` holds the copy, the source position and the line after the last one drawn.
function changeRows(fn, change, last) {
  const { copy } = change;
  const opening = copyNumber(change) === last.copy ? [] : headings(fn, copyNumber(change));
  // The lines of the general code are not those of the input, so around a copy's change they have no number.
  const context = (text, own, line) =>
    text && row("context", !copy && `${line}`, code(text, "before"), code(own ?? text, "after"));
  const source = change.source && `${change.source.file}:${change.source.line}`;
  const why = make(
    "div",
    { className: "why" },
    change.rules.map((name) => make("div", {}, ruleLink(name), approximateTag(name))),
    (opening.length > 0 || source !== last.source) && source && make("small", { title: source }, source.split(/[/\\]/).at(-1)),
  );
  const anchor = link(
    { ...viewOf(fn), copy: copy?.number, line: change.line },
    { tabIndex: -1, title: "Link to this change" },
    change.before ? `${change.line}` : "+",
  );
  const changed = row("change", anchor, code(change.before, "before"), code(change.after, "after"), why);
  Object.assign(changed.dataset, { copy: copyNumber(change), line: change.line });
  const [first, end] = [change.line - lineCount(change.above), change.line + lineCount(change.before)];
  const rows = present([context(change.above, copy?.above, first), changed, context(change.below, copy?.below, end)]);
  rows[0].classList.toggle("gap", copy ? copy.follows_gap : first !== last.line);
  Object.assign(last, { copy: copyNumber(change), line: end + lineCount(change.below), source });
  return [...opening, ...rows];
}

// Draws the changes a few at a time. Until then they are one piece of text, which costs little and can be found.
class ChangeList {
  drawn = 0;
  #last = {};

  constructor(fn, rule) {
    this.fn = fn;
    this.changes = changesOf(fn).filter((change) => !rule || rulesOf(fn, change).includes(rule));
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
    const rows = make("div", {});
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
    if (hadFocus) (rows.querySelector(".rule") ?? rows.querySelector("a"))?.focus({ preventScroll: true });
  }

  // The row of the change at `line` of the input. Without a line, the title of the copy.
  rowAt(copy, line) {
    const index = this.changes.findIndex((change) => copyNumber(change) === copy && (!line || change.line === line));
    if (index < 0 || !(copy || line)) return null;
    this.drawUpTo(index + FIRST_CHANGES);
    return this.element.querySelector(`[data-copy="${copy}"]${line ? `[data-line="${line}"]` : ""}`);
  }
}
