/**
 * Passes values on to its listeners.
 * @template Value
 */
export class Feed {
  /** @type {Set<(value: Value) => void>} */
  #listeners = new Set();
  /** @type {Value | undefined} */
  latest;

  /** @param {Value} value */
  publish(value) {
    this.latest = value;
    for (const listener of [...this.#listeners]) listener(value);
  }

  /**
   * Calls listener with the latest value, if there is one, and with each later one until signal ends.
   * @type {(listener: (value: Value) => void, signal?: AbortSignal) => void}
   */
  follow(listener, signal) {
    if (signal?.aborted) return;
    this.#listeners.add(listener);
    signal?.addEventListener("abort", () => this.#listeners.delete(listener));
    if (this.latest !== undefined) listener(this.latest);
  }
}

/**
 * Returns a function that runs task: never twice at once, and once more if it was called meanwhile.
 * @param {() => Promise<unknown>} task
 */
export function coalesce(task) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await task();
      }
    } finally {
      running = false;
    }
  };
}
