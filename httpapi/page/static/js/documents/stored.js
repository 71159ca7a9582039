import { ask, failedWith } from "../api.js";
import { coalesce, Feed } from "../lib/feed.js";
import { editable, member } from "../lib/json.js";
import { ids } from "../live.js";

/**
 * @typedef {object} Version
 * @property {string | null} text as it is edited, or null if the document does not exist
 * @property {number} rev of the database when it was read
 * @property {number} [revision] its _rev
 * @property {string} [expires] a time
 */

const [soonest, latest] = [2000, 60_000]; // ms

/** One document as the server has it. Its requests take turns, so an older state never follows a newer one. */
export class Stored {
  /** @type {Feed<Version>} */
  versions = new Feed();
  /** @type {Feed<unknown>} why it cannot be read, or null */
  failures = new Feed();
  /** @type {Promise<unknown>} */
  #turn = Promise.resolve();

  /** @param {string} id @param {AbortSignal} signal */
  constructor(id, signal) {
    this.id = id;
    const refresh = coalesce(() => this.#inTurn(() => this.#read()));
    const known = ids.latest;
    ids.follow((update) => update !== known && (update.more || update.touched.has(id)) && refresh(), signal);
    // A heartbeat moves the expiry without a change, so ask again when the time has come.
    let timer = 0;
    signal.addEventListener("abort", () => clearTimeout(timer));
    this.versions.follow(({ expires }) => {
      clearTimeout(timer);
      if (expires) timer = setTimeout(refresh, Math.min(Math.max(Date.parse(expires) - Date.now(), soonest), latest));
    }, signal);
    refresh();
  }

  /** @param {() => Promise<void>} task */
  #inTurn(task) {
    const outcome = this.#turn.then(task);
    this.#turn = outcome.catch(() => {});
    return outcome;
  }

  async #read() {
    try {
      this.versions.publish(versionOf(await ask({ op: "get", id: this.id })));
    } catch (error) {
      if (!failedWith(error, "not_found")) return this.failures.publish(error);
      this.versions.publish({ text: null, rev: 0 });
    }
    this.failures.publish(null);
  }

  /**
   * Replaces a version but not its expiry, and fails with a conflict if that is no longer the stored one.
   * @param {Version} base
   * @param {string} text valid JSON
   * @param {(version: Version) => void} [onStored] is called before the followers of versions
   */
  write(base, text, onStored) {
    const condition = base.text === null ? { ifRev: -1 } : { ifUnchangedSince: base.rev };
    return this.#inTurn(async () => {
      try {
        const reply = await ask({ op: "set", id: this.id, ttl: "keep", ...condition }, { doc: text });
        const version = { ...versionOf(reply), expires: base.expires };
        onStored?.(version);
        this.versions.publish(version);
      } catch (error) {
        if (failedWith(error, "conflict")) await this.#read();
        throw error;
      }
    });
  }
}

/** @type {(reply: { value: any, text: string }) => Version} */
const versionOf = ({ value, text }) => ({
  text: editable(member(text, "doc")),
  rev: value.rev,
  revision: value.doc._rev,
  expires: value.expires,
});
