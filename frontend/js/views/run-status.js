import { createElement } from "../dom.js";
import { formatDuration } from "../format.js";

const STATUS_LABELS = {
  queued: "◷ Queued",
  running: "Training",
  succeeded: "✓ Finished",
  failed: "✕ Failed",
  cancelled: "■ Stopped",
};

/** @param {Run} run */
export const isActive = (run) => run.status === "queued" || run.status === "running";

/** @param {Run} run */
export function createRunStatus(run) {
  const element = createElement(
    "span",
    { className: `status ${run.status}`, title: run.error ?? "" },
    STATUS_LABELS[run.status],
  );
  if (run.queue_position)
    element.append(createElement("small", {}, run.queue_position === 1 ? "next" : `place ${run.queue_position}`));
  if (run.status === "running") {
    const remainingText = run.seconds_left === null ? "" : `up to ${formatDuration(Math.ceil(run.seconds_left))} left`;
    const progressBar = createElement("progress", { value: run.progress, ariaLabel: "Progress" });
    element.append(progressBar, createElement("small", {}, run.stop_requested ? "stopping…" : remainingText));
  }
  return element;
}
