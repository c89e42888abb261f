/** The study page, which polls while runs are active. */

import { getFront, getJson, postJson, requestJson } from "../api.js";
import { openDialog } from "../dialog.js";
import { cloneTemplate, createElement, getErrorMessage, onClick } from "../dom.js";
import { describeValue, summariseUnconfirmed } from "../evidence.js";
import { describeConstraints } from "../explorer/constraint-text.js";
import { formatCount } from "../format.js";
import { loadPlotly } from "../plotting.js";
import { createPoller } from "../scheduling.js";
import { RunTable } from "../views/run-table.js";
import { openStudyDeletionDialog } from "./deletion.js";
import { createFrontsPlot, createLearningCurvesPlot, createRegretPlot } from "./plots.js";
import { createMetricsTable, createWeightComparisonTable } from "./tables.js";

/** The policy that a check evaluates, as a link to it. @param {NonNullable<Study["check"]>} check @param {Front} front */
function describeCheck({ run_id: runId, policy_id: policyId, constraints }, front) {
  const point = front.points.find((candidate) => candidate.policy_id === policyId);
  const names = front.objectives.map(({ name }) => name);
  const query = new URLSearchParams({ picked: JSON.stringify(policyId), constraints: JSON.stringify(constraints) });
  const link = createElement(
    "a",
    { href: `#/runs/${runId}?${query}` },
    point ? describeValue(names, point) : "your choice",
  );
  const constraintsText = constraints.length ? ` Your limits: ${describeConstraints(constraints)}.` : "";
  return createElement("p", {}, "The checked policy: ", link, `.${constraintsText}`);
}

/** @param {HTMLElement} view @param {string} studyId @param {AbortSignal} signal */
export async function showStudy(view, studyId, signal) {
  const path = /** @type {const} */ (`/studies/${studyId}`);
  const { root, refs } = cloneTemplate("study");
  view.replaceChildren(root);
  const loadResults = () => Promise.all([getFront(path), getJson(`${path}/comparison`)]);
  const [study, [front, comparison]] = await Promise.all([getJson(path), loadResults(), loadPlotly()]);
  if (signal.aborted) return;
  /** @type {StudyState} */
  const state = { study, front, comparison, signal };
  const cards = [
    createMetricsTable,
    createFrontsPlot,
    createRegretPlot,
    createLearningCurvesPlot,
    createWeightComparisonTable,
  ].map((createCard) => createCard(state));
  const runTable = new RunTable();
  refs.cards.append(...cards.map((card) => card.root));
  root.append(runTable.root);
  refs.mergedFrontLink.setAttribute("href", `#${path}/merged`);

  function renderStatus() {
    const { name, environment, run_count: runCount, active_count: activeCount } = state.study;
    document.title = `${name} · Paretoboard`;
    refs.name.textContent = name;
    const failedRuns = state.study.runs.filter((run) => run.status === "failed");
    refs.metadata.textContent = `${environment} · ${formatCount(runCount, "run")}${activeCount ? ` · ${activeCount} still to finish` : ""}`;
    refs.error.textContent = failedRuns.length
      ? `${formatCount(failedRuns.length, "run")} failed: ${failedRuns[0].error}`
      : "";
    refs.cancel.hidden = !activeCount;
    refs.placeholder.textContent = activeCount
      ? "The first policies will appear here in a moment."
      : "These runs found no policies.";
    runTable.renderRuns(state.study.runs);
  }

  function renderResults() {
    const isEmpty = state.front.points.length === 0;
    [refs.placeholder.hidden, refs.cards.hidden, refs.mergedFrontLink.hidden] = [!isEmpty, isEmpty, isEmpty];
    const sentences = [...state.comparison.verdicts, ...state.comparison.caveats];
    refs.summaries.replaceChildren(...sentences.map((sentence) => createElement("p", {}, sentence)));
    if (state.study.check) refs.summaries.prepend(describeCheck(state.study.check, state.front));
    refs.unconfirmed.textContent = summariseUnconfirmed(state.front.points);
    refs.summaries.hidden = !refs.summaries.childElementCount;
    if (!isEmpty && !signal.aborted) for (const card of cards) card.render();
  }

  let renderedKey = `${study.revision} ${study.active_count}`;
  const pollStudy = createPoller(signal, async () => {
    try {
      state.study = await getJson(path);
      const latestKey = `${state.study.revision} ${state.study.active_count}`;
      if (latestKey !== renderedKey) {
        [state.front, state.comparison] = await loadResults();
        renderedKey = latestKey;
        renderResults();
      }
      if (!signal.aborted) renderStatus();
    } catch (error) {
      refs.error.textContent = getErrorMessage(error);
    }
    return state.study.active_count ? 1000 : undefined;
  });

  onClick(refs.cancel, () => postJson(`${path}/cancel`));
  onClick(refs.rename, () => {
    const nameInput = createElement("input", { value: state.study.name, required: true, maxLength: 200 });
    const submit = () => requestJson("PATCH", path, { name: nameInput.value }).then(pollStudy);
    openDialog({
      title: "Rename the study",
      body: [createElement("label", {}, "Name", nameInput)],
      action: "Rename",
      submit,
    });
  });
  onClick(refs.delete, () => openStudyDeletionDialog(state.study));
  addEventListener("themechange", renderResults, { signal });
  if (study.active_count === 0) renderedKey = ""; // its last run may have ended between the three requests
  renderStatus();
  renderResults();
  pollStudy();
}
