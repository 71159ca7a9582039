/** @import { Screen } from "../main.js" */
import { ask, failedWith } from "../api.js";
import { fill, h, icon } from "../lib/dom.js";
import { button, dialog, field, textInput } from "../lib/parts.js";
import { link } from "../links.js";
import { ids } from "../live.js";
import { documentPane } from "./pane.js";
import { Tree } from "./tree.js";
import { welcome } from "./welcome.js";

/** @returns {Screen} */
export function documentsScreen() {
  const tree = new Tree();
  const search = searchBox(tree);
  let selected = "";
  const create = () => createDocument(selected.slice(0, selected.lastIndexOf("/") + 1));
  const add = button("New", create);
  add.prepend(icon("plus"));
  add.ariaLabel = "New document";
  const detail = h("div", { class: "detail" });
  const tools = h("div", { class: "tools" }, h("div", { class: "search-box" }, icon("search"), search), add);
  const element = h("div", { class: "split" }, h("aside", { "aria-label": "All documents" }, tools, tree.element, tree.summary), detail);

  ids.follow((update) => {
    element.classList.toggle("empty", update.tree.root.size === 0);
    tree.update(update);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || element.hidden || (event.target instanceof Element && event.target.closest("input, select, .editor"))) return;
    event.preventDefault();
    search.select();
  });
  return {
    title: "Documents",
    element,
    show({ id, flag }, signal) {
      element.classList.toggle("opened", id !== "");
      fill(detail, id ? documentPane(id, flag, signal) : welcome(create, signal));
      tree.select((selected = id));
    },
  };
}

/** @param {Tree} tree */
function searchBox(tree) {
  const input = textInput({ type: "search", placeholder: "Search, or a/+/b", "aria-label": "Search ids by text or MQTT wildcard" });
  input.oninput = () => tree.search(input.value);
  input.onkeydown = (event) => {
    if (event.key === "Enter") tree.activate();
    if (event.key === "ArrowDown") {
      event.preventDefault();
      tree.element.focus();
    }
  };
  return input;
}

/** @param {string} prefix */
async function createDocument(prefix) {
  const id = textInput({ class: "code", required: true, placeholder: "kitchen/lamp", value: prefix });
  const checkId = () => ask({ op: "get", id: id.value }).catch((error) => failedWith(error, "not_found") || Promise.reject(error));
  const asked = dialog({
    title: "New document",
    body: [field("Id", id, "Slashes make levels, as in a topic")],
    action: "Continue",
    submit: checkId,
  });
  id.setSelectionRange(prefix.length, prefix.length);
  if (await asked) location.hash = link("docs", id.value);
}
