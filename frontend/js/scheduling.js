/** Coalescing, debouncing and polling of asynchronous calls. */

/**
 * Runs `callback` at once if it is idle, and otherwise once more when it is done.
 * Each call's promise resolves when no run is in progress or requested.
 * @param {() => Promise<unknown>} callback
 */
export function coalesceCalls(callback) {
  let isRunning = false;
  let isRequested = false;
  let completion = Promise.resolve();
  async function runRequested() {
    isRunning = true;
    try {
      while (isRequested) {
        isRequested = false;
        await callback();
      }
    } finally {
      isRunning = false;
    }
  }
  return () => {
    isRequested = true;
    if (!isRunning) completion = runRequested();
    return completion;
  };
}

/**
 * Runs `callback` `delayMs` after the last call, unless `signal` has been aborted.
 * @param {number} delayMs @param {AbortSignal} signal @param {() => unknown} callback
 */
export function debounce(delayMs, signal, callback) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || callback(), delayMs);
  };
}

/**
 * Like `coalesceCalls`, and runs again after the milliseconds that `callback` returns, if it returns any.
 * @param {AbortSignal} signal @param {() => Promise<number | undefined>} callback
 */
export function createPoller(signal, callback) {
  let timer = 0;
  signal.addEventListener("abort", () => clearTimeout(timer));
  const poll = coalesceCalls(async () => {
    clearTimeout(timer);
    const delayMs = await callback();
    if (delayMs && !signal.aborted) timer = setTimeout(poll, delayMs);
  });
  return poll;
}
