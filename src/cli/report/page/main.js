// Keeps the address, the controls and the list in step, and the reader's place in the browser's history.

const SAVE_DELAY = 200;
let list;

function showControls() {
  const options = (id, entries) => {
    byId(id).append(...entries.map(([value, label]) => new Option(label, value)));
    byId(id).hidden = !entries.length;
  };
  options(
    "file",
    report.files.map((file) => [file.path, file.path]),
  );
  options(
    "rule",
    report.rules.map((rule) => [rule.name, rule.name]),
  );
  options(
    "show",
    [...KINDS.values()].map(({ key, label, count }) => [key, `${label} (${number(count)})`]),
  );
  options(
    "order",
    [...ORDERS.values()].map(({ key, label }) => [key === DEFAULT_ORDER ? "" : key, label]),
  );
  byId("show").options[0].text = `All ${NOUN}s`;
  byId("expand").hidden = !hasChanges;
}

function showList(view, opened) {
  list?.stop();
  list = new CardList(view, opened);
  const shown = list.functions.length;
  for (const id of CONTROLS) {
    // Assigning an input its own value would move the caret.
    if (byId(id).value !== view[id]) byId(id).value = view[id];
    byId(id).classList.toggle("active", Boolean(view[id]) && id !== "order");
  }
  const isFiltered = FILTERS.some((key) => view[key]);
  const sortedBy = ["best", "worst"].includes(view.order || DEFAULT_ORDER) ? "verdict" : view.order;
  byId("columns")
    .querySelectorAll("button")
    .forEach((button) => (button.ariaPressed = button.value === sortedBy));
  fill("matches", isFiltered && `${number(shown)} of `, count(functions.length, NOUN));
  fill(
    "filtered",
    FILTERS.filter((key) => view[key]).map(
      (key) => ` · ${key}: ${key === "show" ? KINDS.get(view.show)?.label : view[key]}`,
    ),
  );
  fill("expand", list.isAllOpen ? "Collapse all" : "Expand all");
  byId("clear").disabled = !isFiltered;
  byId("empty").hidden = shown > 0 || !isFiltered;
}

const topOf = (element) => element.getBoundingClientRect().top;

// Cards are drawn on demand, so a place is a card and an offset from it. Above the list it is the window's offset.
function savePlace() {
  const isBelowTop = (element) => element.getBoundingClientRect().bottom > 0;
  const group = topOf(byId("list")) < 0 && [...byId("functions").children].find(isBelowTop);
  const card = group && [...group.children].find(isBelowTop)?.card;
  const place = card ? { index: list.cards.indexOf(card), offset: -topOf(card.element) } : { offset: scrollY };
  history.replaceState({ ...place, opened: list.state() }, "");
}

// Lays the card out, and those that may share the window with it, so that nothing moves afterwards.
function settle(index) {
  const cards = present([index, index + 1].map((at) => list.cardAt(at)));
  for (const card of cards) {
    card.draw();
    card.element.parentElement.style.contentVisibility = "visible";
  }
  return cards[0];
}

function restorePlace({ index, offset }) {
  const card = settle(index ?? 0);
  if (index !== undefined) list.addUpTo(index + GROUP);
  scrollTo(0, index === undefined || !card ? offset : scrollY + topOf(card.element) + offset);
}

function scrollToList({ copy, line }) {
  const changed = settle(0)?.list.rowAt(Number(copy), Number(line));
  byId("list").scrollIntoView();
  changed?.classList.add("linked");
  changed?.scrollIntoView({ block: "center" });
}

// After a load, Back or Forward, or an edit of the address.
function showAddress() {
  const view = currentView();
  // A link to some text leaves the view as it is, and the browser scrolls to the text.
  if (list && !history.state && addressOf(view) === addressOf(list.view)) return;
  showList(view, history.state?.opened);
  if (history.state) restorePlace(history.state);
  else if (CONTROLS.some((key) => view[key])) scrollToList(view);
  explain(view.explain);
}

function go(view, { replaces = false, scrolls = true } = {}) {
  if (!replaces) savePlace();
  const isInList = topOf(byId("list")) < 0;
  history[replaces ? "replaceState" : "pushState"](null, "", addressOf(view));
  explain("");
  showList(currentView());
  if (scrolls || isInList) scrollToList(currentView());
  savePlace();
}

// The keyboard follows a link to the list.
function goToList(view) {
  go(view);
  (list.cards[0]?.details.firstChild ?? byId("clear")).focus({ preventScroll: true });
}

const adjust = (changes, options) => go({ ...currentView(), copy: "", line: "", ...changes }, { scrolls: false, ...options });
const setExplained = (name) => history.replaceState(history.state, "", addressOf({ ...currentView(), explain: name }));

function followLink(event) {
  const anchor = event.target.closest("a");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const view = Object.fromEntries(new URLSearchParams(anchor.hash.slice(1)));
  if (!view.explain) return goToList(view);
  setExplained(view.explain);
  explain(view.explain);
}

function listen() {
  let timer;
  const saveSoon = () => {
    clearTimeout(timer);
    timer = setTimeout(savePlace, SAVE_DELAY);
  };
  history.scrollRestoration = "manual";
  addEventListener("scroll", saveSoon);
  addEventListener("click", saveSoon);
  addEventListener("beforeunload", savePlace);
  addEventListener("popstate", showAddress);
  addEventListener("click", followLink);
  addEventListener("beforeprint", () => {
    list.drawAll();
    const folded = [...document.querySelectorAll(".notice:not([open]), #glossary:not([open])")];
    folded.forEach((details) => (details.open = true));
    addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
  });

  // A name that is being typed is one step in the history.
  byId("kernel").oninput = ({ target }) =>
    adjust({ kernel: target.value }, { replaces: Boolean(currentView().kernel && target.value) });
  CONTROLS.filter((id) => id !== "kernel").forEach(
    (id) => (byId(id).onchange = () => adjust({ [id]: byId(id).value })),
  );
  byId("clear").onclick = () => go({ order: currentView().order }, { scrolls: false });
  byId("expand").onclick = () => adjust({ changes: list.isAllOpen ? "closed" : "open" });
  byId("columns").onclick = ({ target: { value } }) =>
    value && adjust({ order: value !== "verdict" ? value : currentView().order === "worst" ? "" : "worst" });
  byId("explanation").onclose = ({ target }) => target.open || setExplained("");
  new ResizeObserver(([{ target }]) =>
    document.documentElement.style.setProperty("--toolbar", `${target.offsetHeight}px`),
  ).observe(byId("toolbar"));
}

showNotices();
showSummary();
showGlossary();
showChart((fn) => goToList(viewOf(fn)));
showRules();
showControls();
showColumns();
listen();
showAddress();
