// What the page knows of the server without asking: the ids, from a stream, and the status, each second.
/** @import { ScriptError } from "./api.js" */
import { ask, send } from "./api.js";
import { IdTree } from "./documents/idtree.js";
import { Feed } from "./lib/feed.js";

/**
 * @typedef {{ map: string, reduce?: string | null, filter?: string | null }} Query
 * @typedef {{ id: string, query?: Query, building?: boolean, _rev: number, lag: number, bytes: number, buildMs: number,
 *   incremental: boolean, limitation?: string, error?: ScriptError }} ViewStatus
 * @typedef {{ name: string, state: string, archived: number, skipped: number, dead: number, lag: number, lastError: string }} Archiver
 * @typedef {{ node: string, leader: string, quorum?: boolean, bytes?: number, quota?: number,
 *   nodes: { name: string, rev: number, lag: number, leader: boolean }[] | null }} Cluster
 *
 * Only an administrator gets more than rev and views.
 * @typedef {{ rev: number, views: ViewStatus[], documents?: number, bytes?: number, log?: { bytes: number }, diskFree?: number,
 *   commits?: number, commitSeconds?: number, ready?: boolean, version?: string, uptime?: number,
 *   broker?: { urls: string[], embedded?: boolean, clients?: number }, archivers?: Archiver[], cluster?: Cluster }} Status
 *
 * @typedef {object} IdsUpdate
 * @property {IdTree} tree
 * @property {boolean} reshaped ids have come or gone
 * @property {Set<string>} touched ids that were written or deleted
 * @property {boolean} more any other may have been too
 */

const silence = 40_000; // the server sends something every 15 s
const keptRates = 120;

/** @type {Feed<IdsUpdate>} */
export const ids = new Feed();
/** @type {Feed<Status>} */
export const status = new Feed();
/** @type {Feed<boolean>} */
export const online = new Feed();
/** @type {{ time: number, value: number }[]} writes a second */
export const writeRates = [];

export function goLive() {
  whileVisible(followIds);
  whileVisible(async () => noteRate(await refreshStatus()));
}

export async function refreshStatus() {
  /** @type {Status} */
  const value = (await ask({ op: "status" })).value;
  status.publish(value);
  return value;
}

/** @type {{ time: number, rev: number } | undefined} */
let lastSeen;

/** @param {Status} status */
function noteRate({ rev }) {
  const time = Date.now();
  if (lastSeen && rev >= lastSeen.rev) writeRates.push({ time, value: ((rev - lastSeen.rev) * 1000) / Math.max(1, time - lastSeen.time) });
  if (writeRates.length > keptRates) writeRates.shift();
  lastSeen = { time, rev };
}

/**
 * Repeats a task with a pause of a second. A hidden tab rests, as a browser has only six connections to a server.
 * @param {(hidden: AbortController) => Promise<void>} task
 */
async function whileVisible(task) {
  for (;;) {
    while (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    const hidden = new AbortController();
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    await task(hidden).catch(() => {}); // `online` tells
    hidden.abort();
    if (!document.hidden) await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

/** @param {AbortController} connection */
async function followIds(connection) {
  const tree = new IdTree();
  let update = { tree, reshaped: true, touched: new Set(), more: true };
  try {
    for await (const { removed = [], added = [], changed = [], more, rev } of events("api/ids", connection)) {
      for (const id of removed) tree.remove(id);
      for (const id of added) tree.add(id);
      if (ids.latest?.tree === tree) for (const id of [...removed, ...added, ...changed]) update.touched.add(id);
      update.reshaped ||= removed.length + added.length > 0;
      update.more ||= more;
      if (rev === undefined) continue;
      if (!online.latest) online.publish(true);
      ids.publish(update);
      update = { tree, reshaped: false, touched: new Set(), more: false };
    }
  } catch {
    if (!document.hidden) online.publish(false);
  }
}

/**
 * Yields the data of server-sent events. EventSource cannot send a login.
 * @param {string} path
 * @param {AbortController} connection
 */
async function* events(path, connection) {
  const response = await send(path, { signal: connection.signal });
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const watchdog = setTimeout(() => connection.abort(), silence);
    const { value, done } = await reader.read().finally(() => clearTimeout(watchdog));
    if (done) return;
    const blocks = (rest + value).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) if (block.startsWith("data: ")) yield JSON.parse(block.slice("data: ".length));
  }
}
