// Shows the data that html.rs embeds. Users' text enters the page only as text nodes, through `make`.
"use strict";

const CARDS_AT_ONCE = 8;
const CHANGES_AT_ONCE = 40;
const MOST_BARS = 1200;
const LONGEST_CODE = 4000;
const FIGURES = {
  executed: "executed (estimate)", instructions: "SASS instructions", in_loops: "in loops", slow: "on slow pipes", cold: "cold",
  registers: "registers", spills: "bytes spilled", warps: "warps",
};
const TOKENS = new RegExp([
  /(?<comment>\/\/.*|\/\*[^]*?\*\/)/,
  /(?<register>%[\w$.]+|[\w$]+:(?!:))/,
  /(?<directive>\.[a-z]\w*)/,
  /(?<opcode>(?<=(?:^|[{;]|@!?[%\w$]+\s)\s{0,40})[a-z][\w.:]*)/,
  /(?<literal>-?\b\d[\w.]*)/,
  /(?<name>[\w$]+)/,
].map((token) => token.source).join("|"), "gm");

const byId = (id) => document.getElementById(id);
const embedded = (id) => JSON.parse(byId(id).textContent);
const number = (value) => value.toLocaleString("en-US");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (ratio, digits = 1) => `${ratio > 1 ? "+" : ratio < 1 ? "−" : ""}${Math.abs(100 * ratio - 100).toFixed(digits)}%`;
const trend = (before, after) => (after < before ? "better" : after > before ? "worse" : "same");

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const report = embedded("report");
const rules = new Map(report.rules.map((rule) => [rule.name, rule]));
const functions = report.files.flatMap((file, fileIndex) =>
  file.functions.map((fn, index) => ({
    ...fn, file, fileIndex, index,
    title: fn.demangled ?? fn.name,
    ratio: fn.sass ? fn.sass.after.executed / fn.sass.before.executed : 1,
  })));

// A file's changes are parsed when the first of them scrolls into view.
function changesOf(fn) {
  fn.file.changes ??= embedded(`changes-${fn.fileIndex}`);
  return fn.file.changes[fn.index];
}

function showSummary() {
  const { totals } = report;
  const tile = (label, value, detail, className = "") =>
    make("div", { className: "tile" }, make("small", {}, label), make("strong", { className }, value), make("small", {}, detail));
  const changeTile = (key) => {
    const [before, after] = [totals.sass.before[key], totals.sass.after[key]];
    const label = FIGURES[key][0].toUpperCase() + FIGURES[key].slice(1);
    return tile(label, before ? percent(after / before) : number(after), `${number(before)} → ${number(after)}`, trend(before, after));
  };
  const approximate = report.rules.reduce((sum, rule) => sum + rule.approximate * rule.rewrites, 0);
  byId("scope").textContent = `${count(totals.files, "file")} · ${count(totals.functions, "function")} · ptx-opt ${report.version}`;
  byId("summary").append(...[
    totals.sass && [
      ["executed", "instructions", "slow"].map(changeTile),
      tile("Kernels better", number(totals.sass.better), `of ${number(totals.sass.functions)}; mean ${percent(totals.sass.ratio)}`),
      tile("Kernels worse", number(totals.sass.worse), "executed, spills or warps", totals.sass.worse ? "worse" : ""),
    ],
    (totals.rewrites > 0 || !totals.sass) && [
      tile("Rewrites", number(totals.rewrites), `by ${count(rules.size, "rule")}; ${approximate ? `${number(approximate)} approximate` : "all exact"}`),
    ],
    !totals.sass && tile("Functions changed", number(functions.length), `of ${number(totals.functions)}`),
  ].flat(2).filter(Boolean));
}

function showChart() {
  const sorted = functions.filter((fn) => fn.sass).sort((a, b) => a.ratio - b.ratio);
  if (!sorted.length) return;
  const stride = Math.ceil(sorted.length / MOST_BARS);
  const [lowest, highest] = [Math.min(sorted[0].ratio, 0.99), Math.max(sorted.at(-1).ratio, 1)];
  const step = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5].find((size) => highest - lowest <= 5 * size) ?? Math.ceil(highest / 5);
  const [top, bottom] = [Math.ceil((highest - 1) / step), Math.floor((lowest - 1) / step)];
  const depth = (ratio) => (100 * (top - (ratio - 1) / step)) / (top - bottom);
  for (let tick = top; tick >= bottom; tick--) {
    const style = `top: ${depth(1 + tick * step)}%`;
    byId("axis").append(make("small", { style }, percent(1 + tick * step, 0)));
    byId("bars").append(make("hr", { style }));
  }
  for (const fn of sorted.filter((_, index) => index % stride === 0 || index === sorted.length - 1)) {
    const [from, to] = [depth(Math.max(fn.ratio, 1)), depth(Math.min(fn.ratio, 1))];
    byId("bars").append(make("div", {
      className: `bar ${fn.sass.verdict}`,
      onmouseenter: () => (byId("pointed").textContent = `${percent(fn.ratio)} · ${fn.title} · ${fn.file.path}`),
      onclick: () => filterBy({ file: fn.fileIndex, kernel: fn.name }),
    }, make("i", { style: `top: ${from}%; height: ${to - from}%` })));
  }
  byId("chart").hidden = false;
}

const ruleLink = (name) => make("a", { href: `#${name}`, onclick: (event) => (event.preventDefault(), explain(name)) }, name);

function exactness(name) {
  const kind = rules.get(name).approximate ? "approximate" : "exact";
  return make("span", { className: `tag ${kind}` }, kind);
}

function showRules() {
  const sorted = [...rules.values()].sort((a, b) => b.rewrites - a.rewrites);
  for (const { name, rewrites } of sorted) {
    const bar = make("i", { style: `width: ${(100 * rewrites) / sorted[0].rewrites}%` });
    byId("rule-list").append(ruleLink(name), bar, make("span", {}, number(rewrites)));
  }
  byId("rules").hidden = byId("rule").hidden = !sorted.length;
}

function explain(name) {
  const rule = rules.get(name);
  byId("explanation").replaceChildren(make("div", {},
    make("h2", {}, name, exactness(name), rule.speculative && make("span", { className: "tag" }, "only with --tune")),
    make("p", {}, rule.description),
    rule.example && make("div", { className: "example" }, code(rule.example.before, "before"), code(rule.example.after, "after")),
    make("form", { method: "dialog" },
      make("button", { onclick: () => filterBy({ rule: name }) }, `Show its ${count(rule.rewrites, "rewrite")}`),
      make("button", { autofocus: true }, "Close"))));
  byId("explanation").showModal();
}

function code(whole, className = "") {
  const text = whole.slice(0, LONGEST_CODE).trimEnd();
  const pre = make("pre", { className });
  let copied = 0;
  for (const token of text.matchAll(TOKENS)) {
    const kind = Object.keys(token.groups).find((name) => token.groups[name]);
    pre.append(text.slice(copied, token.index), make("span", { className: kind }, token[0]));
    copied = token.index + token[0].length;
  }
  const cut = whole.length > LONGEST_CODE ? ` … and ${count(whole.length - LONGEST_CODE, "more character")}` : "";
  pre.append(text.slice(copied) + cut);
  return pre;
}

const lineCount = (text) => text.split("\n").length - 1;
const row = (className, line, ...cells) => make("div", { className: `row ${className}` }, make("div", { className: "number" }, line), ...cells);

// The rows of one change. `shown` holds the line after the last one on the page, and the last source position.
function changeRows(change, shown) {
  const context = (text, line) => text && row("context", `${line}`, code(text), code(text));
  const source = change.source && `${change.source.file}:${change.source.line}`;
  const why = make("div", { className: "why" },
    change.rules.map((name) => make("div", {}, ruleLink(name), exactness(name))),
    source !== shown.source && source && make("small", { title: source }, source.split(/[/\\]/).at(-1)));
  const [first, end] = [change.line - lineCount(change.above), change.line + lineCount(change.before)];
  const rows = [
    context(change.above, first),
    row("change", change.before && `${change.line}`, code(change.before, "before"), code(change.after, "after"), why),
    context(change.below, end),
  ].filter(Boolean);
  rows[0].classList.toggle("gap", first !== shown.line);
  Object.assign(shown, { line: end + lineCount(change.below), source });
  return rows;
}

function figures({ before, after }) {
  return make("div", { className: "figures" }, Object.entries(FIGURES).filter(([key]) => before[key] || after[key]).map(([key, label]) => {
    const className = key === "warps" ? trend(after[key], before[key]) : trend(before[key], after[key]);
    const value = before[key] === after[key] ? number(after[key]) : `${number(before[key])} → ${number(after[key])}`;
    return make("span", {}, make("small", {}, label), make("b", { className }, value));
  }));
}

function card(fn, rule) {
  const pending = changesOf(fn).filter((change) => !rule || change.rules.includes(rule));
  const [rows, shown] = [make("div", {}), {}];
  const more = make("button", { onclick: () => extend(10 * CHANGES_AT_ONCE) });
  const extend = (size) => {
    rows.append(...pending.splice(0, size).flatMap((change) => changeRows(change, shown)));
    Object.assign(more, { hidden: !pending.length, textContent: `Show more (${count(pending.length, "change")} left)` });
  };
  extend(CHANGES_AT_ONCE);
  const place = [fn.file.path, fn.file.arch, fn.left_out?.length && `tuned without ${fn.left_out.join(", ")}`];
  const heading = make("div", {}, make("h3", { title: fn.name }, fn.title), make("small", {}, place.filter(Boolean).join(" · ")));
  return make("article", {}, make("header", {}, heading, fn.sass && figures(fn.sass)), rows, more);
}

let waiting = [];
const nearEnd = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && showMoreCards(), { rootMargin: "1200px" });

function showMoreCards() {
  byId("functions").append(...waiting.splice(0, CARDS_AT_ONCE).map((fn) => card(fn, byId("rule").value)));
  // Observing afresh reports again if the end is still near.
  nearEnd.disconnect();
  if (waiting.length) nearEnd.observe(byId("end"));
}

function showFunctions() {
  const [file, rule, order] = ["file", "rule", "order"].map((id) => byId(id).value);
  const kernel = byId("kernel").value.trim().toLowerCase();
  waiting = functions.filter((fn) =>
    (!file || fn.fileIndex === Number(file)) && (!rule || fn.rules.includes(rule)) &&
    (!kernel || [fn.name, fn.title].some((name) => name.toLowerCase().includes(kernel))));
  const badness = (fn) => fn.ratio + (fn.sass?.verdict === "worse");
  if (order) waiting.sort((a, b) => (order === "best" ? 1 : -1) * (badness(a) - badness(b)));
  byId("matches").textContent = count(waiting.length, "function");
  byId("functions").replaceChildren();
  showMoreCards();
}

function filterBy(filters) {
  for (const id of ["file", "kernel", "rule"]) byId(id).value = filters[id] ?? "";
  showFunctions();
}

report.files.forEach((file, index) => file.functions.length && byId("file").append(new Option(file.path, index)));
rules.forEach((_, name) => byId("rule").append(new Option(name)));
Object.assign(byId("order"), { hidden: !report.totals.sass, value: report.totals.sass ? "best" : "" });
document.querySelector("nav").addEventListener("input", showFunctions);
showSummary();
showChart();
showRules();
showFunctions();
