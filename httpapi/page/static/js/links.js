// Every screen has a link: #/docs/<id>, #/docs/<id>?history, #/views/<id>, #/views?new and #/status.

/** @typedef {{ section: string, id: string, flag: string }} Route */

/** @type {(section: string, id?: string, flag?: string) => string} */
export const link = (section, id, flag) =>
  `#/${section}${id ? `/${encodeURIComponent(id).replaceAll("%2F", "/")}` : ""}${flag ? `?${flag}` : ""}`;

/** @returns {Route} */
export function currentRoute() {
  const [, section = "docs", id = "", flag = ""] = location.hash.match(/^#\/(docs|views|status)(?:\/([^?]*))?(?:\?(.*))?$/) ?? [];
  try {
    return { section, id: decodeURIComponent(id), flag };
  } catch {
    return { section, id, flag }; // typed with a bare %
  }
}
