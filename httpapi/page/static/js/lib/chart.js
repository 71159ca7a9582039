import { fill, h, svg, vary } from "./dom.js";
import { moment, number } from "./format.js";

/** @typedef {{ time: number, value: number | undefined }} Point a point without a value breaks the line */

const margin = { top: 12, right: 14, bottom: 26 };
const day = 86_400_000;

/**
 * Returns about four round values that span a range.
 * @type {(least: number, most: number) => number[]}
 */
function ticks(least, most) {
  const rough = Math.max((most - least) / 4, Math.abs(most) * 1e-12) * Number(most > least) || Math.abs(most) / 4 || 1;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((factor) => factor * unit >= rough) ?? 10);
  const first = Math.floor(least / step);
  const length = Math.max(2, Math.ceil(most / step) - first + 1);
  return Array.from({ length }, (_, i) => Number(((first + i) * step).toPrecision(15)));
}

/** A line over time. It reads out the point under the pointer. */
export class LineChart {
  /** @type {Point[]} */
  #points = [];
  #label = "";
  #fromZero;
  /** @type {{ point: Point, x: number, y: number }[]} */
  #placed = [];
  #canvas = svg("svg", { role: "img" });
  #cursor = h("div", { class: "cursor", hidden: true });
  element = h("div", { class: "line-chart" }, this.#canvas, this.#cursor);

  /** @param {{ signal: AbortSignal, fromZero?: boolean, onPick?: (index: number) => void }} options */
  constructor({ signal, fromZero = false, onPick }) {
    this.#fromZero = fromZero;
    const sizes = new ResizeObserver(() => this.#draw());
    sizes.observe(this.element);
    signal.addEventListener("abort", () => sizes.disconnect());
    this.element.onpointermove = (event) => this.#point(event);
    this.element.onpointerleave = () => (this.#cursor.hidden = true);
    this.element.onclick = (event) => this.#placed.length && onPick?.(this.#points.indexOf(this.#nearest(event).point));
  }

  /** @type {(label: string, points: Point[]) => void} oldest first */
  show(label, points) {
    [this.#label, this.#points] = [label, points];
    this.#draw();
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.element;
    const values = this.#points.flatMap((point) => point.value ?? []);
    if (!width || !values.length) return;
    const [least, most] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
    const levels = ticks(this.#fromZero ? 0 : least, most);
    const labels = levels.map((level) => level.toLocaleString(undefined, { maximumSignificantDigits: 15 }));
    const left = 16 + 7 * Math.max(...labels.map((label) => label.length));
    const [right, bottom] = [width - margin.right, height - margin.bottom];
    const start = this.#points[0].time;
    const span = this.#points[this.#points.length - 1].time - start;
    const x = (/** @type {number} */ time) => left + (right - left) * (span ? (time - start) / span : 0.5);
    const y = (/** @type {number} */ value) =>
      bottom - ((bottom - margin.top) * (value - levels[0])) / (levels[levels.length - 1] - levels[0]);

    this.#placed = [];
    /** @type {string[][]} */
    const runs = [[]];
    for (const point of this.#points) {
      if (point.value === undefined) runs.push([]);
      else runs[runs.length - 1].push(`${x(point.time)},${y(point.value)}`);
      if (point.value !== undefined) this.#placed.push({ point, x: x(point.time), y: y(point.value) });
    }
    const below = (/** @type {string} */ place) => `${parseFloat(place)},${bottom}`;
    this.#canvas.ariaLabel = `${this.#label}: ${values.length} values from ${number(least)} to ${number(most)}`;
    fill(
      this.#canvas,
      ...levels.flatMap((level, i) => [
        svg("line", { x1: left, x2: right, y1: y(level), y2: y(level) }),
        svg("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, labels[i]),
      ]),
      ...timeLabels(start, span, width).map(({ time, text, anchor }) =>
        svg("text", { x: x(time), y: height - 6, "text-anchor": anchor }, text),
      ),
      ...runs
        .filter((run) => run.length)
        .flatMap((run) => [
          svg("polygon", { points: [below(run[0]), ...run, below(run[run.length - 1])].join(" ") }),
          svg("polyline", { points: run.join(" ") }),
        ]),
      ...(values.length <= 40 ? this.#placed.map((at) => svg("circle", { cx: at.x, cy: at.y, r: 2.5 })) : []),
    );
  }

  /** @param {MouseEvent} event */
  #nearest(event) {
    const x = event.clientX - this.element.getBoundingClientRect().left;
    return this.#placed.reduce((a, b) => (Math.abs(b.x - x) < Math.abs(a.x - x) ? b : a));
  }

  /** @param {MouseEvent} event */
  #point(event) {
    if (!this.#placed.length) return;
    const { point, x, y } = this.#nearest(event);
    fill(vary(this.#cursor, { x, y }), h("span", {}, h("strong", {}, number(point.value ?? 0)), moment(point.time)));
    this.#cursor.classList.toggle("flipped", x > this.element.clientWidth / 2);
    this.#cursor.hidden = false;
  }
}

/** @type {(start: number, span: number, width: number) => { time: number, text: string, anchor: string }[]} */
function timeLabels(start, span, width) {
  const format = new Intl.DateTimeFormat(undefined, span > day ? { dateStyle: "short", timeStyle: "short" } : { timeStyle: "medium" });
  const steps = span ? Math.max(1, Math.floor(Math.min(width / 220, span / 1000))) : 0;
  return Array.from({ length: steps + 1 }, (_, i) => {
    const time = start + (span * i) / (steps || 1);
    return { time, text: format.format(time), anchor: !steps ? "middle" : i === 0 ? "start" : i === steps ? "end" : "middle" };
  });
}

/** @type {(title: string, bars: { label: string, value: number }[]) => HTMLElement} */
export function barChart(title, bars) {
  const least = Math.min(0, ...bars.map((bar) => bar.value));
  const range = Math.max(0, ...bars.map((bar) => bar.value)) - least || 1;
  const rows = bars.flatMap(({ label, value }) => [
    h("span", { title: label }, label),
    h("div", {}, vary(h("i"), { from: (Math.min(0, value) - least) / range, size: Math.abs(value) / range })),
    h("b", {}, number(value)),
  ]);
  return h(
    "div",
    { class: "bar-chart", role: "img", "aria-label": `A bar chart of ${title}, as in the table below` },
    h("small", {}, title),
    ...rows,
  );
}
