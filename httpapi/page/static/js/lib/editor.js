// A text area with line numbers, which gives way to CodeMirror where that has been bundled.
import { sharedEnds } from "./diff.js";
import { h, set, vary } from "./dom.js";

/**
 * @typedef {object} SurfaceOptions
 * @property {"json" | "script"} language
 * @property {string} label
 * @property {string} [placeholder]
 * @property {() => void} onInput called for the user's changes only
 * @property {AbortSignal} signal
 *
 * @typedef {object} Surface
 * @property {HTMLElement} element
 * @property {() => string} read
 * @property {(from: number, to: number, text: string) => void} replace
 * @property {(line: number) => void} mark 0 marks none
 * @property {() => void} focus
 */

/** @type {Promise<{ codeMirror?: typeof textArea }> | undefined} */
let bundle;

export class Editor {
  #surface;
  #marked = 0;

  /** @param {SurfaceOptions} options */
  constructor(options) {
    this.#surface = textArea(options, "");
    this.element = h("div", { class: `editor ${options.language}`, "data-name": options.label }, this.#surface.element);
    bundle ??= import(new URL("../../bundle/codemirror.js", import.meta.url).href).catch(() => ({}));
    bundle.then(({ codeMirror }) => codeMirror && !options.signal.aborted && this.#move(codeMirror(options, this.value)));
  }

  /** @param {Surface} surface */
  #move(surface) {
    const focused = this.element.contains(document.activeElement);
    this.#surface = surface;
    this.element.replaceChildren(surface.element);
    surface.mark(this.#marked);
    if (focused) surface.focus();
  }

  get value() {
    return this.#surface.read();
  }

  /** Replaces only what differs, so the cursor stays where it is. */
  set value(text) {
    const old = this.value;
    const [head, tail] = sharedEnds(old, text);
    if (old !== text) this.#surface.replace(head, old.length - tail, text.slice(head, text.length - tail));
  }

  /** @param {number} line from 1, or 0 for none */
  mark(line) {
    if (line === this.#marked) return;
    this.#surface.mark((this.#marked = line));
    this.element.classList.toggle("faulty", line > 0);
  }

  focus() {
    this.#surface.focus();
  }
}

/** @type {(options: SurfaceOptions, text: string) => Surface} */
function textArea({ label, placeholder, onInput }, text) {
  const numbers = h("pre", { "aria-hidden": "true" });
  const marker = h("div", { class: "marked", hidden: true });
  const area = h("textarea", { "aria-label": label, placeholder, wrap: "off", spellcheck: "false", autocapitalize: "off" }, text);
  const resize = () => {
    const lines = area.value.split("\n").length;
    if (lines === area.rows && numbers.textContent) return;
    area.rows = lines;
    numbers.textContent = Array.from({ length: lines }, (_, i) => i + 1).join("\n");
  };
  area.oninput = () => {
    resize();
    onInput();
  };
  area.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    const line = area.value.slice(area.value.lastIndexOf("\n", area.selectionStart - 1) + 1, area.selectionStart);
    // Unlike setRangeText, this can be undone.
    if (document.execCommand("insertText", false, `\n${line.match(/^[ \t]*/)?.[0]}`)) event.preventDefault();
  };
  resize();
  return {
    element: h("div", { class: "plain-editor" }, numbers, marker, area),
    read: () => area.value,
    focus: () => area.focus(),
    mark: (line) => set(vary(marker, { at: line }), { hidden: !line }),
    replace(from, to, text) {
      area.setRangeText(text, from, to);
      resize();
    },
  };
}
