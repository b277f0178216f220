// The cards of all functions that pass the filters.

// The browser lays out only the groups near the window, and one group is made for each turn of the event loop.
const GROUP = 50;
// Longer lists start with their cards closed. Without figures, the changes are all that there is to read.
const MOST_OPEN = hasFigures ? 5 : 300;

class CardList {
  cards = [];

  // `opened` is what `state` gave on an earlier visit.
  constructor(view, opened = {}) {
    this.view = view;
    this.opened = opened;
    this.functions = select(view);
    this.isAllOpen = view.changes ? view.changes === "open" : Boolean(view.rule) || this.functions.length <= MOST_OPEN;
    nearWindow.disconnect();
    fill("functions");
    this.#addGroups();
  }

  #addGroups() {
    this.addUpTo(this.cards.length + 1);
    if (this.cards.length < this.functions.length) this.timer = setTimeout(() => this.#addGroups());
  }

  stop = () => clearTimeout(this.timer);

  addUpTo(end) {
    while (this.cards.length < Math.min(end, this.functions.length)) {
      const cards = this.functions
        .slice(this.cards.length, this.cards.length + GROUP)
        .map(
          (fn) =>
            new Card(fn, this.view.rule, fn.id in this.opened ? this.opened[fn.id] !== null : this.#startsOpen(fn)),
        );
      const height = cards.reduce((sum, card) => sum + card.likelyHeight, 0);
      this.cards.push(...cards);
      byId("functions").append(
        make(
          "div",
          { className: "group", style: `contain-intrinsic-height: auto ${height}px` },
          cards.map((card) => card.element),
        ),
      );
      cards.filter((card) => this.opened[card.fn.id]).forEach((card) => card.draw(this.opened[card.fn.id]));
    }
  }

  #startsOpen(fn) {
    const isAskedFor = fn === this.functions[0] && !this.view.changes && exactness(fn, this.view.kernel.trim()) > 0;
    return isAskedFor || (this.isAllOpen && fn.is_changed);
  }

  cardAt(index) {
    this.addUpTo(index + 1);
    return this.cards[index];
  }

  // The cards that the reader has opened, extended or closed: how many changes each shows, or null if it is closed.
  state() {
    const opened = { ...this.opened };
    for (const { fn, details, list } of this.cards) {
      if (details.open !== this.#startsOpen(fn) || list.drawn > FIRST_CHANGES)
        opened[fn.id] = details.open ? list.drawn : null;
      else delete opened[fn.id];
    }
    return opened;
  }

  drawAll() {
    this.addUpTo(Infinity);
    this.cards.forEach((card) => card.draw());
  }
}

function showColumns() {
  const heading = (key, label, title) =>
    make("button", { className: key === "verdict" ? key : `figure ${key}`, value: key, title }, label);
  fill(
    "columns",
    span("name", NOUN === "kernel" ? "Kernel" : "Function"),
    hasFigures ? heading("verdict", "Verdict", "Sort by verdict") : span("used", "Rules"),
    COLUMNS.map((key) =>
      heading(key, key === "executed" ? "Executed (est.)" : FIGURES[key].label, FIGURES[key].help.replaceAll("`", "")),
    ),
    hasChanges && heading("rewrites", "Rewrites", "How often a rule fired"),
  );
}
