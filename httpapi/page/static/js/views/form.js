/** @import { ScriptError } from "../api.js" */
/** @import { Query } from "../live.js" */
import { h } from "../lib/dom.js";
import { Editor } from "../lib/editor.js";
import { caption, field, textInput } from "../lib/parts.js";

const builtIn = ["_count", "_sum", "_stats"];
const reducers = [
  ["", "None: list what is emitted"],
  ["_count", "Count"],
  ["_sum", "Sum"],
  ["_stats", "Count, sum, min, max and mean"],
  ["script", "A script"],
];

/**
 * Returns a query as the form would give it back.
 * @param {Query} query
 */
export function tidy({ filter, map, reduce }) {
  const lines = (/** @type {string} */ text) => text.replace(/\r\n?/g, "\n");
  const name = reduce?.trim() ?? "";
  return { filter: filter ?? "", map: lines(map), reduce: builtIn.includes(name) ? name : lines(reduce ?? "") };
}

/** @type {(a: Query, b: Query) => boolean} */
export const sameQuery = (a, b) => JSON.stringify(tidy(a)) === JSON.stringify(tidy(b));

/** The filter, map and reduce of a view. */
export class QueryForm {
  #filter = textInput({ class: "code", placeholder: "#", name: "filter" });
  #reducer = h("select", { name: "reducer" }, ...reducers.map(([value, text]) => new Option(text, value)));
  #editors;

  /** @param {() => void} onInput @param {AbortSignal} signal */
  constructor(onInput, signal) {
    /** @type {(label: string, placeholder: string) => Editor} */
    const editor = (label, placeholder) => new Editor({ language: "script", label, placeholder, onInput, signal });
    this.#editors = { map: editor("Map", "emit(this._id);"), reduce: editor("Reduce", "return result.length;") };
    this.#filter.oninput = onInput;
    this.#reducer.onchange = () => {
      this.#showScript();
      onInput();
    };
    this.#showScript();
    this.element = h(
      "div",
      { class: "stack" },
      field("Filter", this.#filter, "Which ids, as an MQTT wildcard"),
      h("div", { class: "field" }, caption("Map", "Runs with each document as `this`, and calls `emit`"), this.#editors.map.element),
      h(
        "div",
        { class: "field" },
        field("Reduce", this.#reducer, "`emit(key, value)` makes groups; a script gets `result`"),
        this.#editors.reduce.element,
      ),
    );
  }

  #showScript() {
    this.#editors.reduce.element.hidden = this.#reducer.value !== "script";
  }

  /** @returns {Query} */
  get query() {
    const reduce = this.#reducer.value === "script" ? this.#editors.reduce.value : this.#reducer.value;
    return { filter: this.#filter.value || undefined, map: this.#editors.map.value, reduce: reduce || undefined };
  }

  set query(query) {
    const { filter, map, reduce } = tidy(query);
    const isScript = reduce !== "" && !builtIn.includes(reduce);
    this.#filter.value = filter;
    this.#editors.map.value = map;
    this.#reducer.value = isScript ? "script" : reduce;
    this.#editors.reduce.value = isScript ? reduce : "";
    this.#showScript();
  }

  /** @param {ScriptError | undefined} error */
  mark(error) {
    for (const [script, editor] of Object.entries(this.#editors)) editor.mark(error?.script === script ? (error.line ?? 0) : 0);
  }
}
