// The editor of a document. It follows the stored one until there are edits, and then never overwrites a change unasked.
/** @import { Stored, Version } from "./stored.js" */
import { failedWith } from "../api.js";
import { keepDrafts } from "../drafts.js";
import { diff } from "../lib/diff.js";
import { fill, h, patch } from "../lib/dom.js";
import { Editor } from "../lib/editor.js";
import { compact, findMistake, merge, pretty } from "../lib/json.js";
import { button, messageOf, notice, onSaveKey, toast } from "../lib/parts.js";

/** @type {Map<string, { base: Version, text: string }>} */
const drafts = keepDrafts();

/** @param {Version} version */
const textOf = (version) => version.text ?? "{\n  \n}";

/** @type {(stored: Stored, signal: AbortSignal) => HTMLElement} */
export const editTab = (stored, signal) => new EditTab(stored, signal).element;

class EditTab {
  #stored;
  #editor;
  /** @type {Version} what the edits started from */
  #base = { text: null, rev: 0 };
  /** @type {Version | undefined} what is stored now, if that is something else */
  #theirs;
  #saving = false;

  #state = h("p", { class: "state", role: "status" });
  #saveButton = button("Save", () => this.#save(), "primary");
  #revertButton = button("Revert", () => this.#discard());
  #formatButton = button("Format", () => this.#put(pretty(this.#editor.value)));
  #mergeButton = button("Keep both and save", () => this.#resolve(this.#merged()), "primary");
  #changes = h("div");
  #conflict = notice(
    "warn",
    "Somebody else changed this document while you were editing it",
    h(
      "div",
      { class: "actions" },
      this.#mergeButton,
      button("Discard my edits", () => this.#discard()),
      button("Overwrite with mine", () => this.#resolve(this.#editor.value), "danger"),
    ),
    h("p", {}, "Nothing has been overwritten. This is what they changed:"),
    this.#changes,
  );

  /** @param {Stored} stored @param {AbortSignal} signal */
  constructor(stored, signal) {
    this.#stored = stored;
    this.#editor = new Editor({ language: "json", label: "Document", signal, onInput: () => this.#show() });
    const bar = h(
      "div",
      { class: "save-bar" },
      this.#state,
      h("div", { class: "actions" }, this.#formatButton, this.#revertButton, this.#saveButton),
    );
    // Above the editor, a conflict would push the text away while it is being typed.
    this.element = h("div", { class: "stack", hidden: true }, this.#editor.element, this.#conflict, bar);

    const draft = drafts.get(stored.id);
    this.#base = draft?.base ?? this.#base;
    this.#editor.value = draft?.text ?? textOf(this.#base);
    stored.versions.follow((version) => this.#receive(version), signal);
    onSaveKey(() => this.#saveButton.click(), signal);
  }

  get #edited() {
    return this.#editor.value !== textOf(this.#base);
  }

  /** @param {Version} version */
  #receive(version) {
    const first = this.element.hidden;
    // The edits may have been saved by the editor before this one, if the user changed tabs meanwhile.
    const text = this.#editor.value;
    const follows = !this.#edited || (!findMistake(text) && version.text !== null && compact(text) === compact(version.text));
    this.#theirs = follows || version.text === this.#base.text ? undefined : version;
    if (this.#theirs) patch(this.#changes, diff(this.#base.text, version.text));
    else this.#base = version;
    this.element.hidden = false;
    this.#put(follows ? textOf(version) : text);
    if (first && version.text === null) this.#editor.focus();
  }

  /** @param {string} text */
  #put(text) {
    this.#editor.value = text;
    this.#show();
  }

  #show() {
    const [text, edited, isNew] = [this.#editor.value, this.#edited, this.#base.text === null];
    const mistake = edited ? findMistake(text) : undefined;
    if (edited) drafts.set(this.#stored.id, { base: this.#base, text });
    else drafts.delete(this.#stored.id);

    this.#editor.mark(mistake?.line ?? 0);
    this.#state.classList.toggle("problem", Boolean(mistake || this.#theirs));
    if (mistake) patch(this.#state, `Line ${mistake.line}: ${mistake.message}`);
    else if (this.#theirs) patch(this.#state, "Not saved: the stored document has changed");
    else patch(this.#state, edited ? "Unsaved changes" : isNew ? "This document does not exist yet" : "Up to date");
    fill(this.#saveButton, isNew ? "Create" : "Save");
    this.#saveButton.disabled = Boolean(mistake) || !(edited || isNew);
    this.#formatButton.disabled = Boolean(mistake) || !edited;
    this.#revertButton.disabled = !edited;
    this.#conflict.hidden = !this.#theirs;
    this.#mergeButton.hidden = Boolean(mistake) || !this.#merged();
  }

  /** Returns both sets of changes in one text, unless they touch the same property. */
  #merged() {
    if (!this.#theirs?.text || findMistake(this.#editor.value)) return undefined;
    const both = merge(compact(textOf(this.#base)), compact(this.#editor.value), compact(this.#theirs.text));
    return both ? pretty(both) : undefined;
  }

  #discard() {
    this.#rebase(textOf(this.#theirs ?? this.#base));
  }

  /** @param {string} text which counts from now on as an edit of their version */
  #rebase(text) {
    this.#base = this.#theirs ?? this.#base;
    this.#theirs = undefined;
    this.#put(text);
  }

  /** @param {string | undefined} text to replace their version with */
  #resolve(text) {
    if (!text) return;
    this.#rebase(text);
    return this.#save();
  }

  async #save() {
    const text = this.#editor.value;
    if (this.#saving || findMistake(text)) return;
    this.#saving = true;
    try {
      await this.#stored.write(this.#base, text, (version) => {
        this.#base = version;
        this.#put(this.#editor.value === text ? textOf(version) : this.#editor.value);
      });
      toast("Saved");
    } catch (error) {
      if (failedWith(error, "conflict") && this.#theirs) return this.#conflict.scrollIntoView({ block: "center" });
      this.#state.classList.add("problem");
      patch(this.#state, `Not saved: ${messageOf(error)}`);
    } finally {
      this.#saving = false;
    }
  }
}
