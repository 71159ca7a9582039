// The tree of ids. Only the rows in sight exist as elements.
/** @import { Branch } from "./idtree.js" */
/** @import { IdsUpdate } from "../live.js" */
import { h, icon, patch, set, vary } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { link } from "../links.js";
import { IdTree, matcher } from "./idtree.js";

const rowHeight = matchMedia("(pointer: coarse)").matches ? 40 : 28;
const spareRows = 8;
const smallTree = 30; // documents; it starts out open

export class Tree {
  #tree = new IdTree();
  #loaded = false;
  #search = "";
  #selected = "";
  /** @type {Set<string>} */
  #open = new Set();
  /** @type {Branch[]} */
  #rows = [];
  /** The row that the keys act on. */
  #cursor = 0;
  /** @type {Map<Branch, HTMLElement>} */
  #shown = new Map();
  #sheet = h("div", { role: "none" });
  element = vary(h("div", { class: "tree", role: "tree", tabindex: 0, "aria-label": "Documents" }, this.#sheet), { row: rowHeight });
  summary = h("p", { class: "summary" }, "Loading…");

  constructor() {
    this.element.onscroll = () => this.#draw();
    this.element.onkeydown = (event) => this.#press(event);
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  /** @param {IdsUpdate} update */
  update({ tree, reshaped, touched }) {
    this.#tree = tree;
    if (!this.#loaded && tree.root.size) {
      this.#loaded = true;
      if (tree.root.size <= smallTree)
        for (const branch of tree.list(
          () => true,
          () => true,
        ))
          this.#open.add(branch.id);
      this.select(this.#selected);
    } else if (reshaped) {
      this.#list();
    }
    for (const [branch, row] of this.#shown) {
      if (touched.has(branch.id)) row.querySelector(".pulse")?.animate({ opacity: [1, 0] }, 1200);
    }
  }

  /** @param {string} text */
  search(text) {
    this.#search = text;
    this.#clear();
    this.#list();
    this.#move(0);
  }

  /** @param {string} id to bring into sight */
  select(id) {
    this.#selected = id;
    if (!this.#loaded) return;
    const branch = id ? this.#tree.find(id) : undefined;
    for (let above = branch?.parent; above?.parent; above = above.parent) this.#open.add(above.id);
    this.#list();
    if (branch && this.#rows.includes(branch)) this.#move(this.#rows.indexOf(branch));
  }

  #clear() {
    this.#shown.clear();
    this.#sheet.replaceChildren();
  }

  #list() {
    const [atCursor, total] = [this.#rows[this.#cursor], this.#tree.root.size];
    const matches = matcher(this.#search);
    this.#rows = this.#search
      ? this.#tree.list(
          (branch) => branch.isDocument && matches(branch.id),
          () => true,
        )
      : this.#tree.list(
          () => true,
          (branch) => this.#open.has(branch.id),
        );
    const moved = this.#rows.indexOf(atCursor);
    this.#cursor = moved >= 0 ? moved : Math.max(0, Math.min(this.#cursor, this.#rows.length - 1));
    this.summary.textContent = `${this.#search ? `${number(this.#rows.length)} of ` : ""}${count(total, "document")}`;
    vary(this.#sheet, { rows: this.#rows.length });
    this.#draw();
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.element.scrollTop / rowHeight) - spareRows);
    const branches = this.#rows.slice(first, first + Math.ceil(this.element.clientHeight / rowHeight) + 2 * spareRows);
    for (const [branch, row] of this.#shown) if (!branches.includes(branch) && this.#shown.delete(branch)) row.remove();
    for (const [i, branch] of branches.entries()) {
      const row =
        this.#shown.get(branch) ??
        h("a", { role: "treeitem", tabindex: -1, title: branch.id, onclick: (event) => this.#click(event, branch) });
      this.#shown.set(branch, row);
      this.#drawRow(row, branch, first + i);
      if (this.#sheet.children[i] !== row) this.#sheet.insertBefore(row, this.#sheet.children[i] ?? null);
    }
    set(this.element, { "aria-activedescendant": this.#shown.has(this.#rows[this.#cursor]) && `row-${this.#cursor}` });
  }

  /** @type {(row: HTMLElement, branch: Branch, index: number) => void} */
  #drawRow(row, branch, index) {
    const [isFolder, depth] = [this.#isFolder(branch), this.#search ? 0 : branch.depth];
    const name = this.#search ? branch.id : branch.name;
    set(vary(row, { index, depth: Math.min(depth, 10) }), {
      id: `row-${index}`,
      class: index === this.#cursor && "cursor",
      href: branch.isDocument && link("docs", branch.id),
      "aria-level": depth + 1,
      "aria-expanded": isFolder && String(this.#open.has(branch.id)),
      "aria-selected": String(branch.isDocument && branch.id === this.#selected),
    });
    patch(
      row,
      h("span", { class: "twist" }, icon(isFolder ? "chevron" : "document")),
      isFolder && branch.isDocument && icon("document"),
      name ? h("span", { class: "name" }, name) : h("i", { class: "name" }, "empty level"),
      h("span", { class: "pulse" }),
      isFolder && h("small", {}, number(branch.size)),
    );
  }

  /** @param {Branch} branch */
  #isFolder(branch) {
    return !this.#search && branch.children !== undefined;
  }

  /** @param {Branch} branch */
  #toggle(branch) {
    if (!this.#open.delete(branch.id)) this.#open.add(branch.id);
    this.#list();
  }

  /** @type {(event: MouseEvent, branch: Branch) => void} */
  #click(event, branch) {
    const onTwist = event.target instanceof Element && event.target.closest(".twist");
    this.#cursor = this.#rows.indexOf(branch);
    this.element.focus({ preventScroll: true });
    if (this.#isFolder(branch) && (onTwist || !branch.isDocument)) {
      event.preventDefault();
      this.#toggle(branch);
    }
  }

  /** @param {number} index */
  #move(index) {
    this.#cursor = Math.max(0, Math.min(index, this.#rows.length - 1));
    const { scrollTop, clientHeight } = this.element;
    const top = this.#cursor * rowHeight;
    this.element.scrollTop = Math.min(top, Math.max(scrollTop, top + rowHeight - clientHeight));
    this.#draw();
  }

  /** Opens the document at the cursor, or toggles the folder. */
  activate() {
    const branch = this.#rows[this.#cursor];
    if (branch?.isDocument) location.hash = link("docs", branch.id);
    else if (branch) this.#toggle(branch);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const [at, page] = [this.#cursor, Math.floor(this.element.clientHeight / rowHeight)];
    const branch = this.#rows[at];
    if (!branch || event.altKey || event.metaKey) return;
    const isOpen = this.#isFolder(branch) && this.#open.has(branch.id);
    /** @type {Record<string, () => unknown>} */
    const actions = {
      ArrowDown: () => this.#move(at + 1),
      ArrowUp: () => this.#move(at - 1),
      PageDown: () => this.#move(at + page),
      PageUp: () => this.#move(at - page),
      Home: () => this.#move(0),
      End: () => this.#move(Infinity),
      ArrowRight: () => (isOpen ? this.#move(at + 1) : this.#isFolder(branch) && this.#toggle(branch)),
      ArrowLeft: () =>
        isOpen ? this.#toggle(branch) : !this.#search && branch.parent?.parent && this.#move(this.#rows.indexOf(branch.parent)),
      Enter: () => this.activate(),
    };
    if (event.key in actions) {
      event.preventDefault();
      actions[event.key]();
    }
  }
}
