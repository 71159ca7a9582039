/** @import { ViewStatus } from "../live.js" */
import { count } from "../lib/format.js";
import { badge } from "../lib/parts.js";

/** @param {ViewStatus} view */
export function viewState({ building, error, lag }) {
  if (building) return badge("warn", "Building");
  if (error) return badge("bad", "Failing");
  return lag ? badge("plain", `${count(lag, "change")} behind`) : badge("good", "Current");
}

/** @param {ViewStatus} view */
export const upkeep = ({ incremental }) => (incremental ? "Incremental" : "Rebuilt in full");
