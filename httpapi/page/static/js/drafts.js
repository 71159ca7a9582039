// Edits that are not saved yet. They outlast a visit to another screen, and hold up closing the tab.

/** @type {Map<string, unknown>[]} */
const all = [];

/**
 * @template Draft
 * @returns {Map<string, Draft>} by id
 */
export function keepDrafts() {
  const drafts = new Map();
  all.push(drafts);
  return drafts;
}

addEventListener("beforeunload", (event) => all.some((drafts) => drafts.size) && event.preventDefault());
