// The card with the result of a stored view, or with the preview of a query.
/** @import { ScriptError } from "../api.js" */
/** @import { Query, ViewStatus } from "../live.js" */
import { ask, Failure } from "../api.js";
import { h, patch } from "../lib/dom.js";
import { duration, shorten } from "../lib/format.js";
import { member, pretty } from "../lib/json.js";
import { badge, messageOf, nothing, notice } from "../lib/parts.js";
import { link } from "../links.js";
import { maxRows, showResult } from "./result.js";

const typingPause = 250;

export class Outcome {
  #kind = h("span");
  #size = h("small");
  #problem = h("div", { role: "status" });
  #body = h("div", { class: "result" });
  element = h(
    "section",
    { class: "card outcome" },
    h("header", {}, h("h2", {}, "Result"), this.#kind, this.#size),
    this.#problem,
    this.#body,
  );

  #onError;
  #run = new AbortController();
  /** What is shown or on its way, so that it is not fetched twice. */
  #wanted = "";
  #busy = false;

  /** @param {(error: ScriptError | undefined) => void} onError @param {AbortSignal} signal */
  constructor(onError, signal) {
    this.#onError = onError;
    signal.addEventListener("abort", () => this.#run.abort());
  }

  /** @param {Query} query to run once typing pauses */
  preview(query) {
    this.#load(JSON.stringify(query), badge("warn", "Preview, not stored"), async (signal) => {
      if (!query.map.trim()) return () => this.#show("", [nothing("Write a map or choose a recipe. The result shows here as you type.")]);
      await new Promise((resolve) => setTimeout(resolve, typingPause));
      const started = performance.now();
      const { value, text } = await ask({ op: "query", ...query, locate: true, limit: maxRows }, { signal });
      const took = duration(performance.now() - started);
      const { size, nodes } = showResult(member(text, "result"), value.length);
      return () => this.#show(`${size} in ${took}`, nodes);
    });
  }

  /** @param {ViewStatus} view */
  follow({ id, _rev, error, building, bytes }) {
    if (this.#busy && this.#wanted.startsWith("[")) return; // or a view that changes often would never show
    this.#load(JSON.stringify([_rev, error, building, bytes]), badge("good", "Live"), async (signal) => {
      const { value, text } = await ask({ op: "view", id, limit: maxRows }, { signal });
      if (value.view.error) throw new Failure({ error: "script", message: value.view.error, at: error });
      const { size, nodes } = showResult(member(member(text, "view"), "result"), value.view.length);
      return () => this.#show(size, nodes);
    });
  }

  /** @type {(wanted: string, kind: HTMLElement, fetch: (signal: AbortSignal) => Promise<() => void>) => Promise<void>} */
  async #load(wanted, kind, fetch) {
    if (wanted === this.#wanted) return;
    this.#run.abort();
    const { signal } = (this.#run = new AbortController());
    this.#wanted = wanted;
    this.element.ariaBusy = String((this.#busy = true));
    const show = await fetch(signal).catch((error) => () => this.#fail(error, signal));
    if (signal.aborted) return;
    this.element.ariaBusy = String((this.#busy = false));
    patch(this.#kind, kind);
    show();
  }

  /** @type {(size: string, nodes: Node[]) => void} */
  #show(size, nodes) {
    this.#onError(undefined);
    this.#body.classList.remove("stale");
    patch(this.#size, size);
    patch(this.#problem);
    patch(this.#body, ...nodes);
  }

  /** @type {(error: unknown, signal: AbortSignal) => Promise<void>} */
  async #fail(error, signal) {
    const { at, code } = error instanceof Failure ? error : {};
    if (code === "offline" || code === "unavailable") this.#wanted = ""; // the next status tries again
    const place = at?.script && `In ${at.script}${at.line ? `, line ${at.line}, column ${at.column}` : ""}`;
    const id = at?.document;
    const where = place && h("p", {}, place, id && ", on ", id && h("a", { href: link("docs", id) }, id));
    const box = notice("bad", (at?.message ?? messageOf(error)).replace(/^script \w+: /, ""), where);
    this.#onError(at);
    this.#body.classList.add("stale");
    patch(this.#size);
    this.#problem.replaceChildren(box);
    const reply = id && (await ask({ op: "get", id }, { signal }).catch(() => undefined));
    if (reply) box.append(h("pre", { tabindex: 0 }, shorten(pretty(member(reply.text, "doc")), 5000)));
  }
}
