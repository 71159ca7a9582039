// The ids of all documents, by level. A level is sorted only when it is shown.

const maxDepth = 24; // the rest of a deeper id is one level

export class Branch {
  /** @type {Map<string, Branch> | undefined} */
  children;
  /** @type {Branch[] | undefined} */
  #sorted;
  #stale = false;
  #sortKey = "";
  isDocument = false;
  depth = 0;
  /** Documents here and below. */
  size = 0;

  /** @param {Branch | undefined} parent @param {string} name @param {string} id */
  constructor(parent, name, id) {
    this.parent = parent;
    this.name = name;
    this.id = id;
    this.depth = parent ? parent.depth + 1 : -1;
  }

  /** @param {string} name @param {string} id */
  grow(name, id) {
    const child = new Branch(this, name, id);
    (this.children ??= new Map()).set(name, child);
    this.#sorted?.push(child);
    this.#stale = true;
    return child;
  }

  /** @param {Branch} child */
  drop(child) {
    this.children?.delete(child.name);
    if (!this.children?.size) this.children = this.#sorted = undefined;
    this.#stale = true;
  }

  /** The children as people count: dev2 before dev10. A list that was in order is quick to sort again. */
  sorted() {
    if (!this.#sorted || this.#stale) {
      this.#sorted = (this.#sorted ?? [...(this.children?.values() ?? [])]).filter((child) => child.size);
      this.#sorted.sort((a, b) => ((a.#sortKey ||= sortKey(a.name)) < (b.#sortKey ||= sortKey(b.name)) ? -1 : 1));
      this.#stale = false;
    }
    return this.#sorted;
  }
}

/** @param {string} name */
const sortKey = (name) => [name.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(16, "0")), name].join("\0");

/** @param {string} id */
function levelsOf(id) {
  const levels = id.split("/");
  if (levels.length > maxDepth) levels.push(levels.splice(maxDepth).join("/"));
  return levels;
}

export class IdTree {
  root = new Branch(undefined, "", "");

  /** @param {string} id one that it lacks */
  add(id) {
    let branch = this.root;
    let end = -1;
    branch.size++;
    for (const name of levelsOf(id)) {
      end += name.length + 1;
      branch = branch.children?.get(name) ?? branch.grow(name, id.slice(0, end));
      branch.size++;
    }
    branch.isDocument = true;
  }

  /** @param {string} id */
  remove(id) {
    let branch = this.find(id);
    if (!branch?.isDocument) return;
    for (branch.isDocument = false; branch; branch = branch.parent) if (--branch.size === 0) branch.parent?.drop(branch);
  }

  /** @param {string} id */
  find(id) {
    /** @type {Branch | undefined} */
    let branch = this.root;
    for (const name of levelsOf(id)) branch = branch?.children?.get(name);
    return branch;
  }

  /**
   * Lists branches from the top.
   * @param {(branch: Branch) => boolean} wanted
   * @param {(branch: Branch) => boolean} entered
   */
  list(wanted, entered) {
    /** @type {Branch[]} */
    const found = [];
    /** @param {Branch} parent */
    const visit = (parent) => {
      for (const branch of parent.sorted()) {
        if (wanted(branch)) found.push(branch);
        if (branch.children && entered(branch)) visit(branch);
      }
    };
    visit(this.root);
    return found;
  }
}

/**
 * Returns the test for a search: an MQTT wildcard if a level is + or #, and otherwise any part of an id, in any case.
 * @param {string} search
 * @returns {(id: string) => boolean}
 */
export function matcher(search) {
  const levels = search.split("/");
  if (!levels.includes("+") && !levels.includes("#")) {
    const part = search.toLowerCase();
    return (id) => id.toLowerCase().includes(part);
  }
  const rest = levels.at(-1) === "#" && levels.pop();
  const fixed = levels.map((level) => (level === "+" ? "[^/]*" : level.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))).join("/");
  const pattern = new RegExp(levels.length ? `^${fixed}${rest ? "(/|$)" : "$"}` : "");
  return (id) => pattern.test(id);
}
