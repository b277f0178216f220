// Elements and numbers. Users' text enters the page only as text nodes and properties, through `make`.

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter(Boolean);
const fill = (id, ...children) => byId(id).replaceChildren(...present(children));

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children));
  return element;
}

const span = (className, ...children) => make("span", { className }, children);
const joined = (parts, separator) => present(parts).map((part, index) => [index > 0 && separator, part]);

// Text with `code` in backticks.
const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? make("code", {}, part) : part));

// An estimate keeps its tenths only while they matter.
const [whole, tenths] = [0, 1].map(
  (digits) => new Intl.NumberFormat("en-US", { maximumFractionDigits: digits }).format,
);
const number = (value) => (value < 100 ? tenths : whole)(value);
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const fromTo = (before, after) => `${number(before)} → ${number(after)}`;
const trend = (before, after) => (after < before ? "better" : after > before ? "worse" : "same");

// A ratio of after over before, as a change. One too small for the digits keeps its sign.
function percent(ratio, digits = 1) {
  return ratio === 1 ? "0%" : `${ratio > 1 ? "+" : "−"}${Math.abs(100 * ratio - 100).toFixed(digits)}%`;
}
