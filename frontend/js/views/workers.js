/** The workers, what each is training, and the queue. */

import { getJson } from "../api.js";
import { createElement, createTable, getErrorMessage } from "../dom.js";
import { formatCount, formatPercent } from "../format.js";
import { createPoller } from "../scheduling.js";

const STALE_HEARTBEAT_SECONDS = 5;

/** @param {HTMLElement} view @param {AbortSignal} signal */
export function showWorkers(view, signal) {
  const [summary, errorElement] = [
    createElement("p", { role: "status" }, "Loading workers…"),
    createElement("p", { className: "error", role: "alert" }),
  ];
  const tableContainer = createElement("div", { className: "card scroll", hidden: true });
  const queueLink = createElement("a", { href: "#/?status=queued" }, "See the queue");
  view.replaceChildren(
    createElement(
      "div",
      { className: "page" },
      createElement("h1", {}, "Workers"),
      summary,
      errorElement,
      tableContainer,
      queueLink,
    ),
  );

  /** @param {WorkerStatus} worker */
  function createWorkerRow({ id, host, slots, runs, silent_seconds: heartbeatAgeSeconds }) {
    const runLinks = runs.map((run) =>
      createElement(
        "div",
        {},
        createElement("a", { href: `#/runs/${run.id}` }, run.name),
        ` ${formatPercent(run.progress)}`,
      ),
    );
    const healthText =
      heartbeatAgeSeconds < STALE_HEARTBEAT_SECONDS ? "✓ Alive" : `Silent for ${Math.round(heartbeatAgeSeconds)} s`;
    return [
      createElement("span", {}, host, createElement("small", {}, ` ${id}`)),
      healthText,
      slots ? `${runs.length} of ${slots}` : "command line",
      createElement("div", {}, ...(runLinks.length ? runLinks : ["Idle"])),
    ];
  }

  return createPoller(signal, async () => {
    try {
      const { items, queued } = await getJson("/workers");
      const emptyMessage = "No worker is running, so nothing trains. Start one with: paretoboard worker.";
      const text = `${items.length ? `${formatCount(items.length, "worker")}.` : emptyMessage} ${formatCount(queued, "run")} waiting.`;
      if (summary.textContent !== text) summary.textContent = text;
      if (!tableContainer.contains(document.activeElement))
        tableContainer.replaceChildren(
          createTable(["Machine", "State", "Busy", "Training"], items.map(createWorkerRow)),
        );
      [tableContainer.hidden, queueLink.hidden, errorElement.textContent] = [!items.length, !queued, ""];
    } catch (error) {
      errorElement.textContent = getErrorMessage(error);
    }
    return 1000;
  })();
}
