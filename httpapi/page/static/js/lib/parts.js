// The small parts that every screen is made of.
/** @import { Child } from "./dom.js" */
import { h, icon } from "./dom.js";

/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

/** @type {(tone: Tone, text: string) => HTMLElement} */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/** @type {(tone: Tone, title: string, ...body: Child[]) => HTMLElement} */
export const notice = (tone, title, ...body) => h("div", { class: `notice ${tone}` }, h("strong", {}, title), ...body);

/** @type {(title: string, aside: Child, ...body: Child[]) => HTMLElement} */
export const card = (title, aside, ...body) => h("section", { class: "card" }, h("header", {}, h("h2", {}, title), aside), ...body);

/** @type {(...text: Child[]) => HTMLElement} */
export const nothing = (...text) => h("p", { class: "nothing" }, ...text);

/** @type {(href: string, label: string) => HTMLElement} */
export const backLink = (href, label) => h("a", { class: "back-link", href }, icon("back"), label);

/**
 * A button that shows the failure of its action.
 * @param {string} label
 * @param {() => unknown} action
 * @param {"primary" | "danger" | ""} kind
 */
export const button = (label, action, kind = "") => h("button", { type: "button", class: kind, onclick: () => attempt(action) }, label);

/** @param {() => unknown} action */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    toast(messageOf(error), "bad");
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {{ title: string, numeric?: boolean }[]} columns
 * @param {Child[][]} rows
 */
export function table(columns, rows) {
  const kind = (/** @type {number} */ i) => columns[i].numeric && "numeric";
  const head = h("tr", {}, ...columns.map(({ title }, i) => h("th", { scope: "col", class: kind(i) }, title)));
  const body = rows.map((cells) => h("tr", {}, ...cells.map((cell, i) => h("td", { class: kind(i) }, cell))));
  return h("div", { class: "table" }, h("table", {}, h("thead", {}, head), h("tbody", {}, ...body)));
}

export const toasts = h("div", { class: "toasts", role: "status" });

/** @type {(text: string, tone?: Tone) => void} */
export function toast(text, tone = "plain") {
  const element = h("div", { class: `toast ${tone}` }, text);
  toasts.replaceChildren(element);
  setTimeout(() => element.remove(), tone === "bad" ? 10_000 : 3000);
}

/** @type {(label: string, control: HTMLElement, hint?: string) => HTMLElement} */
export const field = (label, control, hint) => h("label", { class: "field" }, caption(label, hint), control);

/** @type {(label: string, hint?: string) => HTMLElement} the hint has its code in backticks */
export function caption(label, hint) {
  const parts = hint?.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));
  return h("span", { class: "caption" }, label, parts && h("small", {}, ...parts));
}

/** @param {import("./dom.js").Attributes} attributes */
export const textInput = (attributes) => h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/**
 * Shows a form until `submit` succeeds, or until it is cancelled.
 * @param {{ title: string, body: Child[], action: string, danger?: boolean, required?: boolean, submit?: () => unknown }} form
 * @returns {Promise<boolean>} whether it was submitted
 */
export function dialog({ title, body, action, danger, required, submit }) {
  const problem = h("p", { class: "problem", role: "alert" });
  const confirm = h("button", { class: danger ? "primary danger" : "primary" }, action);
  const actions = h("div", { class: "actions" }, !required && button("Cancel", () => element.close()), confirm);
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { "aria-label": title }, h("form", { onsubmit }, h("h2", {}, title), ...body, problem, actions));

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await submit?.();
      element.close("submitted");
    } catch (error) {
      problem.textContent = messageOf(error);
    }
    confirm.disabled = false;
  }

  if (!required) addEventListener("hashchange", () => element.close(), { once: true });
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.onclose = () => {
      if (required && !element.returnValue) return element.showModal();
      element.remove();
      resolve(element.returnValue !== "");
    };
  });
}

/**
 * Runs `save` on Ctrl+S or ⌘S.
 * @param {() => unknown} save
 * @param {AbortSignal} signal
 */
export function onSaveKey(save, signal) {
  const listener = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    attempt(save);
  };
  document.addEventListener("keydown", listener, { signal });
}
