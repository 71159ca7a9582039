// A view's result as a table, with a bar chart where it is keys and numbers.
import { barChart } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { count, number, shorten } from "../lib/format.js";
import { items, members, pretty } from "../lib/json.js";
import { nothing, table } from "../lib/parts.js";
import { link } from "../links.js";
import { ids } from "../live.js";

export const maxRows = 200;
const maxColumns = 20;
const maxBars = 40;

/** @typedef {Map<string, string>} Row cells as JSON, by column */

/** @param {string | undefined} cell */
const isNumber = (cell) => /^-?\d/.test(cell ?? "");

/** @param {string} cell */
const plain = (cell) => (cell[0] === '"' ? JSON.parse(cell) : cell);

/** @type {(item: string) => Row} */
function rowOf(item) {
  if (item[0] === "[")
    return new Map(
      items(item)
        .slice(0, maxColumns)
        .map((cell, i) => [String(i), cell]),
    );
  if (item[0] !== "{") return new Map([["value", item]]);
  const row = members(item);
  const value = row.get("value") ?? "";
  // A group with several figures, as _stats gives.
  if (row.size === 2 && row.has("key") && value[0] === "{" && !members(value).has("key")) {
    row.delete("value");
    for (const [name, cell] of members(value)) row.set(name, cell);
  }
  return row;
}

/** @type {(columns: string[], rows: Row[]) => HTMLElement | undefined} */
function chartOf([key, ...others], rows) {
  const column = others.length === 1 ? others[0] : key === "key" && others.find((name) => name === "mean");
  if (!column || !rows.every((row) => row.has(key) && isNumber(row.get(column)))) return undefined;
  const title = `${column} by ${key}${rows.length > maxBars ? `, the first ${maxBars}` : ""}`;
  return barChart(
    title,
    rows.slice(0, maxBars).map((row) => ({ label: plain(row.get(key) ?? ""), value: Number(row.get(column)) })),
  );
}

/** @param {string | undefined} cell */
function showCell(cell) {
  if (cell === undefined) return "";
  const text = shorten(plain(cell), 300);
  if (cell[0] !== '"') return h("code", {}, text);
  return ids.latest?.tree.find(text)?.isDocument ? h("a", { href: link("docs", text) }, text) : text;
}

/**
 * @param {string} result compact JSON
 * @param {number | undefined} length of the whole result, if it is an array
 */
export function showResult(result, length) {
  if (result[0] !== "[" && result[0] !== "{")
    return { size: "1 value", nodes: [h("p", { class: "figure" }, shorten(plain(result), 2000))] };
  const all =
    result[0] === "[" ? items(result) : [...members(result)].map(([key, value]) => `{"key":${JSON.stringify(key)},"value":${value}}`);
  const total = (result[0] === "[" && length) || all.length;
  const rows = all.slice(0, maxRows).map(rowOf);
  const size = rows.length < total ? `the first ${number(rows.length)} of ${count(total, "row")}` : count(total, "row");
  if (!rows.length) return { size, nodes: [nothing("The result is empty.")] };
  const columns = [...new Set(rows.flatMap((row) => [...row.keys()]))].slice(0, maxColumns);
  const heads = columns.map((title) => ({ title, numeric: rows.every((row) => isNumber(row.get(title) ?? "0")) }));
  const json = h("details", {}, h("summary", {}, "JSON"), h("pre", {}, pretty(result.slice(0, 50_000)), result.length > 50_000 && "…"));
  return {
    size,
    nodes: [
      h("div", {}, chartOf(columns, rows)),
      table(
        heads,
        rows.map((row) => columns.map((name) => showCell(row.get(name)))),
      ),
      json,
    ],
  };
}
