import { h } from "./dom.js";
import { count } from "./format.js";

const context = 4;
const maxCells = 4_000_000; // beyond that, all between the first and the last change counts as changed
const maxShown = 2000;

/** @typedef {{ kind: "same" | "del" | "ins", text: string }} Line */

/**
 * Counts the items that two lists share at their start, and then at their end.
 * @type {(a: ArrayLike<string>, b: ArrayLike<string>) => [number, number]}
 */
export function sharedEnds(a, b) {
  const shorter = Math.min(a.length, b.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a[a.length - 1 - tail] === b[b.length - 1 - tail]) tail++;
  return [head, tail];
}

/** @type {(before: string[], after: string[]) => Line[]} */
function compare(before, after) {
  // A line that only gained or lost its comma has not changed.
  const [a, b] = [before, after].map((lines) => lines.map((line) => line.replace(/,$/, "")));
  const [head, tail] = sharedEnds(a, b);
  const [rows, columns] = [a.length - head - tail, b.length - head - tail];
  const longest = new Uint16Array(rows * columns <= maxCells ? (rows + 1) * (columns + 1) : 0);
  /** @type {(i: number, j: number) => number} */
  const cell = (i, j) => (i - head) * (columns + 1) + j - head;
  for (let i = head + rows - 1; longest.length && i >= head; i--) {
    for (let j = head + columns - 1; j >= head; j--) {
      longest[cell(i, j)] = a[i] === b[j] ? longest[cell(i + 1, j + 1)] + 1 : Math.max(longest[cell(i + 1, j)], longest[cell(i, j + 1)]);
    }
  }
  /** @type {Line[]} */
  const lines = [];
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    const [leftDone, rightDone] = [i >= head + rows, j >= head + columns];
    if (leftDone === rightDone && a[i] === b[j]) {
      lines.push({ kind: "same", text: after[j++] });
      i++;
    } else if (rightDone || (!leftDone && !(longest[cell(i + 1, j)] < longest[cell(i, j + 1)]))) {
      lines.push({ kind: "del", text: before[i++] });
    } else {
      lines.push({ kind: "ins", text: after[j++] });
    }
  }
  return lines;
}

/**
 * Shows the lines that differ between two texts, with a few around them.
 * @type {(before: string | null, after: string | null) => HTMLElement}
 */
export function diff(before, after) {
  const lines = compare(before?.split("\n") ?? [], after?.split("\n") ?? []);
  const differs = lines.some((line) => line.kind !== "same");
  const element = h("div", { class: "diff" });
  let skipped = 0;
  const gap = () => skipped > 0 && element.append(h("div", { class: "gap" }, `${count(skipped, "line")} not shown`));
  for (const [i, { kind, text }] of lines.entries()) {
    const near = !differs || lines.slice(Math.max(0, i - context), i + context + 1).some((line) => line.kind !== "same");
    if (!near || element.childNodes.length > maxShown) {
      skipped++;
      continue;
    }
    gap();
    skipped = 0;
    element.append(h(kind === "same" ? "div" : kind, {}, text));
  }
  gap();
  return element;
}
