// The part of the address after `#` says what the page shows, so every view can be linked to.

const FILTERS = ["kernel", "file", "rule", "show"];
const CONTROLS = [...FILTERS, "order"];
// `changes` is "open" or "closed", and `explain` the rule in the dialog.
// `line` is a change of the first function: of its general code, or of the guarded copy that `copy` numbers.
const KEYS = [...CONTROLS, "changes", "copy", "line", "explain"];

function currentView() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(KEYS.map((key) => [key, given.get(key) ?? ""]));
}

function addressOf(view) {
  const given = KEYS.filter((key) => view[key]).map((key) => [key, view[key]]);
  return `#${new URLSearchParams(given)}`.replaceAll("%2F", "/");
}

const viewOf = (fn) => ({ file: fn.file.path, kernel: fn.name });
const link = (view, properties, ...children) => make("a", { href: addressOf(view), ...properties }, children);
const ruleLink = (name) => link({ explain: name }, { className: "rule" }, name);
const kindLink = (key, properties, ...children) =>
  link({ show: key, order: hasFigures && ORDERS.has(key) && key }, properties, children);
