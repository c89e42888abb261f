/**
 * Keeps `explorer.run` current while the run is active.
 * It polls because a browser opens at most six HTTP/1.1 connections to a host, across all tabs, and an event stream
 * would hold one of them for as long as the run lasts.
 */

import { ApiError, getJson } from "../api.js";
import { getErrorMessage } from "../dom.js";
import { createPoller } from "../scheduling.js";
import { isActive } from "../views/run-status.js";

const INTERVAL_MS = { initial: 100, active: 300, hidden: 5000, retry: 2000 };
const INITIAL_POLL_COUNT = 10; // small tasks finish within a second

/** @param {Explorer} explorer @param {(message: string) => void} showError Called with "" after a successful poll. */
export function pollRun(explorer, showError) {
  const { signal } = explorer;
  let isPolling = false;
  let pollCount = 0;

  const poll = createPoller(signal, async () => {
    const previous = explorer.run;
    try {
      const run = await getJson(explorer.runPath);
      if (signal.aborted) return;
      showError("");
      // If the user renamed or continued the run meanwhile, this response may be stale.
      if (explorer.run === previous && JSON.stringify(run) !== JSON.stringify(previous)) {
        explorer.run = run;
        explorer.emit("run");
      }
    } catch (error) {
      const isDeleted = error instanceof ApiError && error.status === 404;
      showError(isDeleted ? "This run has been deleted." : `${getErrorMessage(error)} The page is not up to date.`);
      return isDeleted ? undefined : INTERVAL_MS.retry;
    }
    isPolling = isActive(explorer.run);
    if (!isPolling) return;
    if (document.hidden) return INTERVAL_MS.hidden;
    return ++pollCount < INITIAL_POLL_COUNT ? INTERVAL_MS.initial : INTERVAL_MS.active;
  });

  explorer.on(["run"], () => {
    if (isPolling || !isActive(explorer.run)) return;
    isPolling = true;
    poll();
  });
  document.addEventListener("visibilitychange", () => isPolling && !document.hidden && poll(), { signal });
}
