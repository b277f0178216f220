// A bar for each measured function, from best to worst. The pointer and the arrow keys move one cursor over them.

const LEAST_SLOTS = 16;
const MOST_SPACED_BARS = 150;

function showChart(open) {
  if (!hasFigures) return;
  const slots = Math.max(measured.length, LEAST_SLOTS);
  const [lowest, highest] = [Math.min(measured[0].ratio, 0.99), Math.max(measured.at(-1).ratio, 1)];
  const step = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5].find((size) => highest - lowest <= 5 * size) ?? Math.ceil(highest / 5);
  const [top, bottom] = [Math.ceil((highest - 1) / step), Math.floor((lowest - 1) / step)];
  const depth = (ratio) => (100 * (top - (ratio - 1) / step)) / (top - bottom);
  const [bars, cursor] = [byId("bars"), byId("cursor")];
  for (let tick = top; tick >= bottom; tick--) {
    const style = `top: ${depth(1 + tick * step)}%`;
    byId("axis").append(make("small", { style }, percent(1 + tick * step, 0)));
    bars.prepend(make("hr", { style }));
  }

  const gap = slots > MOST_SPACED_BARS ? 0 : 0.3;
  bars.querySelector("svg").setAttribute("viewBox", `0 0 ${slots} 100`);
  for (const path of bars.querySelectorAll("path")) {
    const outline = (fn, index) =>
      path.classList.contains(fn.sass.verdict)
        ? `M${index + gap / 2} ${depth(1)}V${depth(fn.ratio)}h${1 - gap}V${depth(1)}z`
        : "";
    path.setAttribute("d", measured.map(outline).join(""));
  }

  let at = 0;
  const pointAt = (index) => {
    at = Math.max(0, Math.min(index, measured.length - 1));
    const { ratio, sass, title, file } = measured[at];
    cursor.style = `left: ${(100 * at) / slots}%; width: ${100 / slots}%`;
    fill(
      "pointed",
      make("b", { className: sass.verdict }, `${percent(ratio)} ${sass.verdict}`),
      ` · ${title} · ${file.path}`,
    );
    Object.assign(bars, { ariaValueNow: at + 1, ariaValueText: byId("pointed").textContent });
  };
  const follow = ({ clientX }) => {
    const { left, width } = bars.getBoundingClientRect();
    pointAt(Math.floor(((clientX - left) / width) * slots));
  };
  const leap = Math.ceil(measured.length / 10);
  const moves = {
    ArrowLeft: -1,
    ArrowDown: -1,
    ArrowRight: 1,
    ArrowUp: 1,
    PageDown: -leap,
    PageUp: leap,
    Home: -Infinity,
    End: Infinity,
  };
  Object.assign(bars, {
    ariaValueMin: 1,
    ariaValueMax: measured.length,
    ariaValueNow: 1,
    onfocus: () => pointAt(at),
    onpointermove: follow,
    onclick(event) {
      follow(event);
      open(measured[at]);
    },
    onkeydown(event) {
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      if (event.key in moves) pointAt(at + moves[event.key]);
      else if (event.key === "Enter" || event.key === " ") open(measured[at]);
      else return;
      event.preventDefault();
    },
  });
  byId("chart").hidden = false;
}
