// PTX in colour.

const MOST_COLOURED = 100_000;
const LINES_UNFOLDED = 12;
const CHARACTERS_UNFOLDED = 2000;
const TOKENS = new RegExp(
  [
    /(?<comment>\/\/.*|\/\*[^]*?\*\/)/,
    /(?<plain>%[\w$.]+|[\w$]+:(?!:)|\.[a-z]\w*)/,
    /(?<opcode>(?<=(?:^|[{;]|@!?[%\w$]+\s)\s{0,40})[a-z][\w.:]*)/,
    /(?<literal>-?\b\d[\w.]*)/,
    /[\w$]+/,
  ]
    .map((token) => token.source)
    .join("|"),
  "gm",
);

const lineCount = (text) => text.match(/\n/g)?.length ?? 0;

function coloured(text) {
  const pre = make("pre", {});
  let copied = 0;
  for (const token of text.slice(0, MOST_COLOURED).matchAll(TOKENS)) {
    const kind = ["comment", "opcode", "literal"].find((name) => token.groups[name]);
    if (kind) {
      pre.append(text.slice(copied, token.index), span(kind, token[0]));
      copied = token.index + token[0].length;
    }
  }
  pre.append(text.slice(copied));
  return pre;
}

// Holds the place of rows that are not drawn yet. Find-in-page searches its text, and on a match `draw` replaces it.
function standIn(text, draw) {
  const pre = make("pre", { className: "stand-in", hidden: "until-found" }, text);
  pre.addEventListener("beforematch", () => {
    pre.closest("details").open = true;
    draw();
  });
  return pre;
}

// A long text shows its first lines, and folds the rest.
function code(lines, className) {
  const text = lines.trimEnd();
  const cell = make("div", { className: `code ${className}` });
  if (lineCount(text) < 2 * LINES_UNFOLDED && text.length < 2 * CHARACTERS_UNFOLDED) {
    cell.append(text && coloured(text));
    return cell;
  }
  const head = text.split("\n", LINES_UNFOLDED).join("\n").slice(0, CHARACTERS_UNFOLDED);
  const rest = text.slice(head.length).replace(/^\n/, "");
  const size =
    text[head.length] === "\n" ? count(lineCount(rest) + 1, "more line") : count(rest.length, "more character");
  const draw = () => pending.isConnected && pending.replaceWith(coloured(rest));
  const pending = standIn(rest, draw);
  cell.append(coloured(head), make("details", { ontoggle: draw }, make("summary", {}, size), pending));
  return cell;
}
