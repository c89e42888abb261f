/** The explorer page, for a run (polled while it trains) or for a study's merged front. */

import { getFront, getJson } from "../api.js";
import { cloneTemplate, createElement, getErrorMessage } from "../dom.js";
import { formatCount } from "../format.js";
import { loadPlotly } from "../plotting.js";
import { coalesceCalls } from "../scheduling.js";
import { isActive } from "../views/run-status.js";
import { createVotingBoard } from "../voting/board.js";
import { createChosenPolicyCard } from "./chosen-policy.js";
import { createFrontPlotCard } from "./front-plot.js";
import { createIndicatorsPanel } from "./indicators.js";
import { Explorer } from "./model.js";
import { createPolicyTablePanel } from "./policy-table.js";
import { createPreferenceCard } from "./preference.js";
import { createRegionsPanel } from "./regions.js";
import { createReturnDistributionPanel } from "./return-distribution.js";
import { createRunHeader } from "./run-header.js";
import { pollRun } from "./run-polling.js";
import { createSnippetPanel } from "./snippet.js";
import { createSweepPanel } from "./sweep.js";

/** @param {Explorer} explorer @param {TemplateRefs} refs */
function mountPanels(explorer, refs) {
  const panelFactories = [
    createSweepPanel,
    createRegionsPanel,
    createPolicyTablePanel,
    ...(explorer.run.origin ? [] : [createSnippetPanel, createReturnDistributionPanel]),
  ];
  if (!explorer.study) panelFactories.push(createIndicatorsPanel);
  const cardFactories = [createPreferenceCard, createFrontPlotCard, createChosenPolicyCard];
  // Two containers: a sticky card moves as far as its parent reaches, and so would cover panels that shared it.
  refs.body.append(
    createElement("div", { className: "primary-panels" }, ...cardFactories.map((createCard) => createCard(explorer))),
    createElement(
      "div",
      { className: "secondary-panels" },
      ...panelFactories.map((createPanel) => createPanel(explorer)),
    ),
  );
  refs.body.hidden = false;
  refs.placeholder.hidden = true;
}

/** @template Resource @param {HTMLElement} view @param {FrontPath} path @param {Promise<Resource>} request For the run or the study at `path`. */
async function loadExplorerData(view, path, request) {
  const { root, refs } = cloneTemplate("explorer");
  view.replaceChildren(root);
  const [resource, front] = await Promise.all([request, getFront(path), loadPlotly()]);
  return { refs, resource, front };
}

/** @param {HTMLElement} view @param {string} studyId @param {URLSearchParams} query @param {AbortSignal} signal */
export async function showMergedFront(view, studyId, query, signal) {
  const path = /** @type {const} */ (`/studies/${studyId}`);
  const { refs, resource: study, front } = await loadExplorerData(view, path, getJson(path));
  if (signal.aborted) return;
  document.title = `${study.name} · Paretoboard`;
  const backLink = createElement("a", { href: `#/studies/${studyId}` }, "Back to the comparison");
  const metadata = `${study.environment} · the merged front of ${formatCount(study.run_count, "run")} · `;
  refs.header.append(
    createElement("h1", {}, study.name),
    createElement("p", { className: "hint" }, metadata, backLink),
  );
  refs.placeholder.textContent = "These runs have no policies, or none yet.";
  if (!front.points.length) return;
  const explorer = new Explorer(study.runs[0], front, query, signal, study);
  mountPanels(explorer, refs);
  explorer.setFront(front);
}

/** @param {HTMLElement} view @param {string} runId @param {URLSearchParams} query @param {AbortSignal} signal @param {boolean} showsFront Whether to show a voting run's front instead of its votes. */
export async function showExplorer(view, runId, query, signal, showsFront) {
  const path = /** @type {const} */ (`/runs/${runId}`);
  const { refs, resource: run, front } = await loadExplorerData(view, path, getJson(path));
  if (signal.aborted) return;
  const explorer = new Explorer(run, front, query, signal);

  const board = run.algorithm === "voting" && !showsFront ? createVotingBoard(explorer, query) : null;
  if (board) refs.body.append(board.root);

  const syncFront = coalesceCalls(async () => {
    const { revision, policy_count: policyCount } = explorer.run;
    if (policyCount === 0 || signal.aborted) return;
    if (board) {
      await board.solveEquilibrium();
      [refs.body.hidden, refs.placeholder.hidden] = [false, true];
      return;
    }
    try {
      const latestFront = revision > explorer.front.revision ? await getFront(explorer.path) : explorer.front;
      if (!latestFront.points.length || signal.aborted) return;
      const isFirstRender = refs.body.hidden;
      if (isFirstRender) mountPanels(explorer, refs);
      if (isFirstRender || latestFront !== explorer.front) explorer.setFront(latestFront);
    } catch (error) {
      refs.placeholder.textContent = getErrorMessage(error);
    }
  });

  function onRunChange() {
    const isRunActive = isActive(explorer.run);
    document.title = `${explorer.run.name} · Paretoboard`;
    const queuedMessage = ["It waits for a free ", createElement("a", { href: "#/workers" }, "worker"), "."];
    const statusMessage = isRunActive
      ? "The first policies will appear here in a moment."
      : "This run found no policies.";
    refs.placeholder.replaceChildren(...(explorer.run.status === "queued" ? queuedMessage : [statusMessage]));
    syncFront();
  }

  pollRun(explorer, (message) => {
    refs.connectionError.textContent = message;
  });
  refs.header.append(createRunHeader(explorer));
  explorer.on(["run"], onRunChange);
  explorer.emit("run");
}
