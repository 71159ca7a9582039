// Elements are only ever built from nodes and text, so nothing that a user wrote can become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes a function is a listener, as in `onclick`
 * @param {...Child} children
 */
export const h = (tag, attributes = {}, ...children) => fill(set(document.createElement(tag), attributes), ...children);

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  fill(set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes false or undefined removes one
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value === false || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

/** @param {Child[]} children */
const nodes = (children) => children.flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));

/**
 * Is fill for what is drawn again and again: nodes that stay keep their focus, selection and scroll position.
 * They also keep their listeners, so those must not depend on what is drawn.
 * @param {Element} element
 * @param {...Child} children
 */
export function patch(element, ...children) {
  const wanted = nodes(children);
  for (const [i, node] of wanted.entries()) {
    const old = element.childNodes[i];
    if (old instanceof HTMLDetailsElement && node instanceof HTMLDetailsElement) node.open = old.open;
    if (!old) element.append(node);
    else if (old.isEqualNode(node)) continue;
    else if (old instanceof Element && old.cloneNode().isEqualNode(node.cloneNode())) patch(old, ...node.childNodes);
    else old.replaceWith(node);
  }
  while (element.childNodes.length > wanted.length) element.lastChild?.remove();
}

/**
 * The policy forbids style attributes, but not this.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {Record<string, number>} variables
 */
export function vary(element, variables) {
  for (const [name, value] of Object.entries(variables)) element.style.setProperty(`--${name}`, String(value));
  return element;
}

const icons = {
  chevron: "m6 4 4 4-4 4",
  back: "m10 3-5 5 5 5",
  plus: "M8 3v10M3 8h10",
  document: "M4 2h5l3 3v9H4zM9 2v3h3",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5 14 14",
};

/** @param {keyof typeof icons} name */
export const icon = (name) =>
  svg("svg", { class: `icon ${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: icons[name] }));
