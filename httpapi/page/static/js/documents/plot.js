/** @import { Change } from "./history.js" */
import { LineChart } from "../lib/chart.js";
import { h, patch } from "../lib/dom.js";
import { card } from "../lib/parts.js";

const maxProperties = 300;

/** @type {WeakMap<Change, Map<string, number>>} */
const numbersByChange = new WeakMap();

/**
 * Returns the numeric properties of a version, by their path.
 * @param {Change} change
 */
function numbersOf(change) {
  let numbers = numbersByChange.get(change);
  if (!numbers) {
    numbersByChange.set(change, (numbers = new Map()));
    collect(change.doc, "", numbers);
    numbers.delete("_rev");
  }
  return numbers;
}

/** @type {(value: unknown, path: string, numbers: Map<string, number>) => void} */
function collect(value, path, numbers) {
  if (typeof value === "number" && Number.isFinite(value)) numbers.set(path, value);
  if (typeof value !== "object" || value === null) return;
  for (const [key, item] of Object.entries(value)) {
    if (numbers.size < maxProperties) collect(item, `${path && `${path}.`}${key.replaceAll(".", "\\.")}`, numbers);
  }
}

/** One numeric property of a document over its history. */
export class Plot {
  /** @type {Change[]} oldest first */
  #changes = [];
  #chart;
  #property = h("select", { "aria-label": "Property to plot", onchange: () => this.#draw() });

  /** @param {(change: Change) => void} onPick @param {AbortSignal} signal */
  constructor(onPick, signal) {
    this.#chart = new LineChart({ signal, onPick: (index) => onPick(this.#changes[index]) });
    this.element = card("Over time", this.#property, this.#chart.element);
    this.element.hidden = true;
  }

  /** @param {Change[]} changes newest first */
  show(changes) {
    this.#changes = changes.toReversed();
    /** @type {Map<string, number>} */
    const newest = new Map();
    const varying = new Set();
    for (const change of changes) {
      for (const [path, value] of numbersOf(change)) {
        if (!newest.has(path)) newest.set(path, value);
        else if (newest.get(path) !== value) varying.add(path);
      }
    }
    const paths = [...newest.keys()].slice(0, maxProperties);
    const chosen = paths.includes(this.#property.value) ? this.#property.value : (paths.find((path) => varying.has(path)) ?? paths[0]);
    patch(this.#property, ...paths.map((path) => new Option(path, path)));
    this.#property.value = chosen;
    this.element.hidden = paths.length === 0;
    this.#draw();
  }

  #draw() {
    const path = this.#property.value;
    this.#chart.show(
      path,
      this.#changes.map((change) => ({ time: change.time, value: numbersOf(change).get(path) })),
    );
  }
}
