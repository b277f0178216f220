// The data that html.rs embeds, and the questions that the page asks of it.

const embedded = (id) => JSON.parse(byId(id).textContent);
const report = embedded("report");
const rules = new Map(report.rules.map((rule) => [rule.name, rule]));

const ratioOf = ({ before, after }, key) => (before[key] > 0 ? after[key] / before[key] : 1);

const functions = report.files.flatMap((file, fileIndex) =>
  file.functions.map((fn, index) => ({
    ...fn,
    file,
    fileIndex,
    index,
    id: `${fileIndex}-${index}`,
    title: fn.demangled ?? fn.name,
    ratio: fn.sass ? ratioOf(fn.sass, "executed") : 1,
  })),
);
const measured = functions.filter((fn) => fn.sass).sort((a, b) => a.ratio - b.ratio);
const hasFigures = measured.length > 0;
const launched = measured.filter((fn) => fn.sass.after.is_launched).length;
const hasChanges = !report.is_comparison;
const nounFor = (some) => (some.every((fn) => fn.is_kernel) ? "kernel" : "function");
const NOUN = nounFor(functions);

// A file's changes are parsed when they are first needed.
function changesOf(fn) {
  fn.file.changes ??= embedded(`changes-${fn.fileIndex}`);
  return fn.file.changes[fn.index];
}

// In the order of the columns. Of all but warps, less is better.
const FIGURES = {
  executed: {
    label: "Executed",
    growth: "More executed",
    help: "An estimate of the SASS instructions that one warp executes, and not a time. How often each block runs comes from the kernel's launches if `--launches` gives any, and is otherwise a guess.",
  },
  instructions: {
    label: "Size",
    growth: "Larger code",
    help: "The SASS instructions in the machine code, whether they run or not.",
  },
  in_loops: {
    label: "In loops",
    growth: "Longer loops",
    help: "Those that lie in a loop. Unrolling raises this, and may still execute less.",
  },
  slow: {
    label: "Slow pipes",
    growth: "More on slow pipes",
    help: "Those that run at a fraction of the full rate: special functions, most conversions and FP64.",
  },
  registers: {
    label: "Registers",
    growth: "More registers",
    help: "For each thread. More of them matter once fewer warps fit.",
  },
  spills: { label: "Spills", growth: "More spills", help: "Bytes of spill stores and loads." },
  warps: {
    label: "Warps",
    growth: "Fewer warps",
    help: "How many the registers allow on one multiprocessor. Shared memory or the block size may allow fewer.",
  },
};

// Positive if the figure moved the wrong way.
const loss = (sass, key) => (sass ? (sass.after[key] - sass.before[key]) * (key === "warps" ? -1 : 1) : 0);
const isApproximate = (fn) => fn.rules.some((name) => rules.get(name).approximate);

// The kinds of function that can be counted and shown alone.
const KINDS = new Map(
  present([
    hasFigures &&
      ["better", "same", "worse"].map((key) => ({
        key,
        label: key[0].toUpperCase() + key.slice(1),
        test: (fn) => fn.sass?.verdict === key,
      })),
    hasFigures &&
      Object.entries(FIGURES).map(([key, { growth }]) => ({
        key,
        label: growth,
        test: (fn) => loss(fn.sass, key) > 0,
      })),
    hasChanges && [
      { key: "rewritten", label: "Rewritten", test: (fn) => fn.is_changed },
      { key: "unchanged", label: "Unchanged", test: (fn) => !fn.is_changed },
      { key: "approximate", label: "With approximate rules", test: isApproximate },
      hasFigures && { key: "copies", label: "With guarded copies", test: (fn) => fn.copies.length > 0 },
    ],
  ]).map((kind) => [kind.key, { ...kind, count: functions.filter(kind.test).length }]),
);

// Each order lists the functions by a falling score.
const ORDERS = new Map(
  present([
    hasFigures && [
      { key: "best", label: "Best first", score: (fn) => (fn.sass?.verdict === "worse" ? -1e9 : 0) - fn.ratio },
      { key: "worst", label: "Worst first", score: (fn) => (fn.sass?.verdict === "worse" ? 1e9 : 0) + fn.ratio },
      { key: "heaviest", label: "Heaviest first", score: (fn) => fn.sass?.before.executed ?? 0 },
      Object.entries(FIGURES).map(([key, { growth }]) => ({
        key,
        label: `${growth} first`,
        score: (fn) => loss(fn.sass, key),
      })),
    ],
    { key: "file", label: "In file order", score: () => 0 },
    hasChanges && [
      { key: "rewrites", label: "Most rewrites first", score: (fn) => fn.rewrites },
      { key: "approximate", label: "Approximate rules first", score: (fn) => Number(isApproximate(fn)) },
      { key: "unchanged", label: "Unchanged first", score: (fn) => Number(!fn.is_changed) },
    ],
  ]).map((order) => [order.key, order]),
);
const [DEFAULT_ORDER] = ORDERS.keys();

// 2 for the name that the linker knows, 1 for the demangled one, and 0 for neither.
const exactness = (fn, name) => (fn.name === name ? 2 : Number(fn.title.toLowerCase() === name.toLowerCase()));

function select({ file, kernel, rule, show, order }) {
  const name = kernel.trim();
  const part = name.toLowerCase();
  const { score } = ORDERS.get(order) ?? ORDERS.get(DEFAULT_ORDER);
  return functions
    .filter(
      (fn) =>
        (!file || fn.file.path === file) && (!rule || fn.rules.includes(rule)) && (!show || KINDS.get(show)?.test(fn)),
    )
    .filter((fn) => fn.name.toLowerCase().includes(part) || fn.title.toLowerCase().includes(part))
    .map((fn) => ({ fn, exact: exactness(fn, name), score: score(fn) }))
    .sort((a, b) => b.exact - a.exact || b.score - a.score)
    .map(({ fn }) => fn);
}
