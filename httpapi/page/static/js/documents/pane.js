import { ask, session } from "../api.js";
import { fill, h, patch } from "../lib/dom.js";
import { bytes, moment } from "../lib/format.js";
import { compact } from "../lib/json.js";
import { backLink, badge, button, dialog, messageOf, notice, toast } from "../lib/parts.js";
import { link } from "../links.js";
import { editTab } from "./edit.js";
import { historyTab } from "./history.js";
import { Stored } from "./stored.js";

/** @type {(id: string, tab: string, signal: AbortSignal) => HTMLElement} */
export function documentPane(id, tab, signal) {
  const stored = new Stored(id, signal);
  const facts = h("p", { class: "facts" });
  const problem = h("div", { role: "alert" });
  const remove = button("Delete", () => deleteDocument(id), "danger");
  remove.hidden = true;

  stored.versions.follow(({ text, revision, expires }) => {
    remove.hidden = text === null;
    const topic = h("code", { title: "Its topic" }, `${session.database}/doc/${id}`);
    const expiry = expires ? h("time", { datetime: expires }, `Expires ${moment(Date.parse(expires))}`) : null;
    if (text === null) patch(facts, badge("plain", "Not stored"), topic);
    else patch(facts, h("span", {}, `Revision ${revision}`), h("span", {}, bytes(new Blob([compact(text)]).size)), expiry, topic);
  });
  stored.failures.follow((error) => fill(problem, error ? notice("bad", messageOf(error)) : null));

  const cut = id.lastIndexOf("/") + 1;
  const title = h("h1", { class: "id" }, h("span", {}, id.slice(0, cut)), id.slice(cut));
  const isHistory = tab === "history";
  const tabs = h(
    "nav",
    { class: "tabs", "aria-label": "This document" },
    h("a", { href: link("docs", id), "aria-current": !isHistory && "page" }, "Edit"),
    h("a", { href: link("docs", id, "history"), "aria-current": isHistory && "page" }, "History"),
  );
  // The pane is made anew for each tab, and the keyboard should stay where it was.
  if (document.activeElement?.closest(".pane .tabs"))
    queueMicrotask(() => /** @type {HTMLElement} */ (tabs.children[Number(isHistory)]).focus());
  const head = h("header", {}, h("div", {}, title, facts), h("div", { class: "actions" }, remove));
  return h(
    "div",
    { class: "pane" },
    backLink(link("docs"), "Documents"),
    head,
    tabs,
    problem,
    (isHistory ? historyTab : editTab)(stored, signal),
  );
}

/** @param {string} id */
async function deleteDocument(id) {
  const body = [
    h("p", {}, h("code", {}, id), " is deleted for every client. Its history can bring it back, for as long as the change log reaches."),
  ];
  const submit = () => ask({ op: "delete", id });
  if (!(await dialog({ title: "Delete this document?", body, action: "Delete", danger: true, submit }))) return;
  toast("Deleted");
  location.hash = link("docs", id, "history");
}
