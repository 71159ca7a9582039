/** @import { Query, ViewStatus } from "../live.js" */
import { ask, session } from "../api.js";
import { keepDrafts } from "../drafts.js";
import { h, patch } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { backLink, badge, button, caption, dialog, field, onSaveKey, textInput, toast } from "../lib/parts.js";
import { link } from "../links.js";
import { refreshStatus, status } from "../live.js";
import { upkeep, viewState } from "./facts.js";
import { QueryForm, sameQuery } from "./form.js";
import { Outcome } from "./outcome.js";
import { recipes } from "./recipes.js";

/** @type {Map<string, { base: Query, query: Query }>} a new view has the id "" */
const drafts = keepDrafts();
const blank = { map: "" };

/** One view, or a new one. Only an administrator sees its query. */
export class ViewPane {
  #id;
  #form;
  #outcome;
  /** @type {ViewStatus | undefined} */
  #stored;
  /** @type {Query} what the edits started from */
  #base = blank;

  #name = textInput({ class: "code", name: "id", placeholder: "power/by-room" });
  #facts = h("p", { class: "facts" });
  #state = h("p", { class: "state", role: "status" });
  #saveButton = button("Save view", () => this.#save(), "primary");
  #revertButton = button("Revert", () => this.#put((this.#base = this.#stored?.query ?? blank)));
  #deleteButton = button("Delete", () => this.#delete(), "danger");

  /** @param {string} id @param {AbortSignal} signal */
  constructor(id, signal) {
    this.#id = id;
    this.#form = new QueryForm(() => this.#show(), signal);
    this.#outcome = new Outcome((error) => this.#form.mark(error), signal);
    const head = h(
      "header",
      {},
      h("div", {}, h("h1", { class: id ? "id" : "" }, id || "New view"), this.#facts),
      h("div", { class: "actions" }, this.#deleteButton),
    );
    const bar = h("div", { class: "save-bar" }, this.#state, h("div", { class: "actions" }, this.#revertButton, this.#saveButton));
    const editing =
      session.admin &&
      h("div", { class: "stack" }, !id && this.#recipes(), this.#form.element, !id && field("Id", this.#name, "Names its topic"), bar);
    this.element = h(
      "div",
      { class: "pane wide", hidden: true },
      backLink(link("views"), "Views"),
      head,
      h("div", { class: "columns" }, editing, this.#outcome.element),
    );

    const draft = drafts.get(id);
    if (draft) [this.#base, this.#form.query] = [draft.base, draft.query];
    status.follow(({ views }) => this.#receive(views.find((view) => view.id === id)), signal);
    onSaveKey(() => this.#saveButton.click(), signal);
  }

  #recipes() {
    const buttons = recipes.map(({ title, ...query }) => button(title, () => this.#put(query)));
    return h(
      "div",
      { class: "field", role: "group", "aria-label": "Recipes" },
      caption("Start from a recipe"),
      h("div", { class: "chips" }, ...buttons),
    );
  }

  get #edited() {
    return !sameQuery(this.#form.query, this.#base);
  }

  /** @param {ViewStatus | undefined} view */
  #receive(view) {
    const query = view?.query ?? blank;
    if (!sameQuery(query, this.#base) && (!this.#edited || sameQuery(query, this.#form.query))) this.#form.query = this.#base = query;
    this.#stored = view;
    this.element.hidden = false;
    this.#deleteButton.hidden = !view?.query;
    patch(this.#facts, ...this.#describe());
    this.#show();
  }

  #describe() {
    const view = this.#stored;
    if (!this.#id) return ["A view is a query that the database keeps current, and publishes as a topic."];
    const topic = h("code", { title: "Its topic" }, `${session.database}/view/${this.#id}`);
    if (!view || view.building) return [view ? viewState(view) : badge("plain", "Not stored"), topic];
    const how = `${upkeep(view)}${view.limitation ? `: ${view.limitation}` : ""}`;
    return [viewState(view), h("span", {}, how), h("span", {}, `Built in ${duration(view.buildMs)}`), topic];
  }

  /** @param {Query} query */
  #put(query) {
    this.#form.query = query;
    this.#show();
  }

  #show() {
    const [query, edited] = [this.#form.query, this.#edited];
    if (edited) drafts.set(this.#id, { base: this.#base, query });
    else drafts.delete(this.#id);
    patch(this.#state, edited && "Unsaved changes");
    this.#saveButton.disabled = !edited || !query.map.trim();
    this.#revertButton.disabled = !edited;
    if (this.#stored && !edited) this.#outcome.follow(this.#stored);
    else if (session.admin) this.#outcome.preview(query);
    this.#outcome.element.hidden = !this.#stored && !session.admin;
  }

  async #save() {
    const [id, query] = [this.#id || this.#name.value, this.#form.query];
    if (!id) {
      this.#name.focus();
      throw new Error("Give the view an id.");
    }
    const theirs = (await refreshStatus()).views.find((view) => view.id === id)?.query;
    if (theirs && !sameQuery(theirs, this.#base)) {
      const body = [
        h("p", {}, h("code", {}, id), this.#id ? " was changed by somebody else while you were editing it." : " exists already."),
      ];
      if (!(await dialog({ title: "Replace the stored view?", body, action: "Replace", danger: true }))) return;
    }
    await ask({ op: "define", id, query: { ...theirs, ...query }, limit: 1 });
    this.#base = query;
    await refreshStatus();
    toast("Saved");
    location.hash = link("views", id);
  }

  async #delete() {
    const body = [h("p", {}, h("code", {}, this.#id), " and its topic are removed. The documents stay. This cannot be undone.")];
    const submit = () => ask({ op: "define", id: this.#id, query: null });
    if (!(await dialog({ title: "Delete this view?", body, action: "Delete", danger: true, submit }))) return;
    this.#put(this.#base);
    await refreshStatus();
    toast("Deleted");
    location.hash = link("views");
  }
}
