/** @import { Stored } from "./stored.js" */
import { ask } from "../api.js";
import { diff } from "../lib/diff.js";
import { h, patch } from "../lib/dom.js";
import { coalesce } from "../lib/feed.js";
import { count, moment } from "../lib/format.js";
import { editable, items, member } from "../lib/json.js";
import { attempt, button, card, nothing, toast } from "../lib/parts.js";
import { Plot } from "./plot.js";

const pageSize = 500;
const freshSize = 50; // asked for after a write
const maxKept = 5000;

/** @typedef {{ rev: number, time: number, doc: any, text: string | null }} Change doc is parsed, and text exact */

/** @param {Change | undefined} change */
const bodyOf = (change) => (change?.text ? editable(change.text) : null);

/** @type {(stored: Stored, signal: AbortSignal) => HTMLElement} */
export const historyTab = (stored, signal) => new HistoryTab(stored, signal).element;

class HistoryTab {
  #stored;
  #plot;
  /** @type {Change[]} newest first */
  #changes = [];
  /** @type {number | undefined} where older changes start */
  #next;
  /** @type {number | undefined} a rev; until one is chosen, the newest shows */
  #chosen;

  /** @type {HTMLSelectElement} */
  #list = h("select", { size: 12, class: "versions", "aria-label": "Versions", onchange: () => this.#choose(Number(this.#list.value)) });
  #total = h("small");
  #olderButton = button("Load older versions", () => this.#loadOlder());
  #restoreButton = button("Restore this version", () => this.#restore(), "primary");
  #against = h(
    "select",
    { "aria-label": "Compare with", onchange: () => this.#showChosen() },
    h("option", { value: "previous" }, "What this version changed"),
    h("option", { value: "current" }, "What restoring would change"),
  );
  #difference = h("div");
  #columns = h(
    "div",
    { class: "history", hidden: true },
    card("History", this.#total, this.#list, this.#olderButton),
    h("section", { class: "card" }, h("header", {}, this.#against, this.#restoreButton), this.#difference),
  );
  #empty = nothing("The change log holds no version of this document.");

  /** @param {Stored} stored @param {AbortSignal} signal */
  constructor(stored, signal) {
    this.#stored = stored;
    this.#plot = new Plot((change) => this.#choose(change.rev), signal);
    this.#empty.hidden = true;
    this.element = h("div", { class: "stack" }, this.#plot.element, this.#columns, this.#empty);
    stored.versions.follow(
      coalesce(() => attempt(() => this.#loadNewer())),
      signal,
    );
  }

  /** @param {{ limit: number, from?: number }} range */
  async #fetch(range) {
    const { value, text } = await ask({ op: "history", id: this.#stored.id, ...range });
    /** @type {Change[]} */
    const changes = items(member(text, "changes")).map((exact, i) => {
      const { rev, time, doc } = value.changes[i];
      return { rev, time: Date.parse(time), doc, text: doc && member(exact, "doc") };
    });
    return { changes, next: value.next };
  }

  async #loadNewer() {
    const newest = this.#changes[0]?.rev;
    const { changes, next } = await this.#fetch({ limit: newest ? freshSize : pageSize });
    const known = changes.findIndex((change) => change.rev === newest);
    if (known === 0) return;
    if (known > 0) this.#changes.unshift(...changes.slice(0, known));
    else [this.#changes, this.#next] = [changes, next];
    if (this.#changes.length > maxKept) this.#next = this.#changes.splice(maxKept)[0].rev;
    this.#show();
  }

  async #loadOlder() {
    const from = this.#next;
    const { changes, next } = await this.#fetch({ limit: pageSize, from });
    if (from !== this.#next) return;
    this.#changes.push(...changes);
    this.#next = next;
    this.#show();
  }

  #show() {
    this.#empty.hidden = this.#changes.length > 0;
    this.#columns.hidden = !this.#empty.hidden;
    this.#olderButton.hidden = this.#next === undefined || this.#changes.length >= maxKept;
    patch(this.#total, `${this.#next ? "the last " : ""}${count(this.#changes.length, "version")}`);
    // Options that stay keep the list's scroll position.
    const options = new Map([...this.#list.options].map((option) => [Number(option.value), option]));
    let place = this.#list.firstChild;
    for (const { rev, time, doc } of this.#changes) {
      const option =
        options.get(rev) ??
        this.#list.insertBefore(new Option(`${doc ? `#${doc._rev}` : "Deleted"} · ${moment(time)}`, String(rev)), place);
      options.delete(rev);
      place = option.nextSibling;
    }
    for (const option of options.values()) option.remove();
    this.#plot.show(this.#changes);
    if (this.#changes.length) this.#showChosen();
  }

  /** @param {number} rev */
  #choose(rev) {
    this.#chosen = rev;
    this.#showChosen();
  }

  get #index() {
    return Math.max(
      0,
      this.#changes.findIndex((change) => change.rev === this.#chosen),
    );
  }

  #showChosen() {
    const at = this.#index;
    const [text, current] = [bodyOf(this.#changes[at]), bodyOf(this.#changes[0])];
    const older = this.#changes[at + 1];
    // What came before the oldest version is unknown, unless that created the document.
    const previous = older || this.#changes[at].doc?._rev === 0 ? bodyOf(older) : text;
    if (this.#list.selectedIndex !== at) this.#list.selectedIndex = at;
    this.#restoreButton.disabled = text === null || text === current;
    patch(this.#difference, diff(this.#against.value === "current" ? current : previous, text));
  }

  async #restore() {
    const [change, current] = [this.#changes[this.#index], this.#stored.versions.latest];
    if (!current || !change.text) return;
    await this.#stored.write(current, editable(change.text), () => (this.#chosen = undefined));
    toast(`Restored revision ${change.doc._rev}`);
  }
}
