/** The run list, with filters, pagination and bulk actions. */

import { getJson, postJson } from "../api.js";
import { openDialog } from "../dialog.js";
import { cloneTemplate, createElement, getErrorMessage, onClick } from "../dom.js";
import { formatCount } from "../format.js";
import { loadPlotly } from "../plotting.js";
import { createPoller } from "../scheduling.js";
import { startRun } from "./new-run.js";
import { startStudy } from "./new-study.js";
import { isActive } from "./run-status.js";
import { RunTable } from "./run-table.js";
import { parseTags } from "./task-form.js";

const PAGE_SIZE = 50;
const FILTERS = ["q", "status", "environment", "algorithm", "tag"];

/** @param {HTMLElement} view @param {URLSearchParams} query @param {AbortSignal} signal */
export async function showRunList(view, query, signal) {
  const { root, refs } = cloneTemplate("run-list");
  view.replaceChildren(root);
  let [offset, total] = [0, 0];
  let isAllMatchesSelected = false;
  const runTable = new RunTable(() => {
    isAllMatchesSelected &&= runTable.selectedIds.length === Math.min(PAGE_SIZE, total - offset);
    const count = isAllMatchesSelected ? total : runTable.selectedIds.length;
    refs.bulkActions.hidden = count === 0;
    refs.count.textContent = `${formatCount(count, "run")} selected`;
    refs.selectAllMatches.hidden = runTable.selectedIds.length < PAGE_SIZE || count >= total;
    refs.selectAllMatches.textContent = `Select all ${total.toLocaleString("en")}`;
  });
  refs.table.append(runTable.root);

  const getFilterQuery = () =>
    new URLSearchParams(FILTERS.flatMap((name) => (refs[name].value ? [[name, refs[name].value]] : [])));

  async function loadFilterOptions() {
    const filterValues = await getJson("/runs/filters");
    for (const name of /** @type {const} */ (["environment", "algorithm", "tag"])) {
      const selectedValue = refs[name].value;
      const options = [...new Set([...filterValues[`${name}s`], selectedValue || []].flat())].map(
        (value) => new Option(value),
      );
      refs[name].replaceChildren(new Option(`Any ${name}`, ""), ...options);
      refs[name].value = selectedValue;
    }
  }

  const refreshRuns = createPoller(signal, async () => {
    try {
      const runPage = await getJson(`/runs?limit=${PAGE_SIZE}&offset=${offset}&${getFilterQuery()}`);
      total = runPage.total;
      if (offset && !runPage.items.length) return goToOffset(0);
      runTable.renderRuns(runPage.items);
      const hasNoRuns = total === 0 && getFilterQuery().size === 0;
      [refs.emptyState.hidden, refs.list.hidden] = [!hasNoRuns, hasNoRuns];
      [refs.noMatch.hidden, refs.pager.hidden] = [total > 0, total <= PAGE_SIZE];
      [refs.previous.disabled, refs.next.disabled] = [offset === 0, offset + PAGE_SIZE >= total];
      refs.range.textContent = `${offset + 1}–${offset + runPage.items.length} of ${total.toLocaleString("en")}`;
      refs.error.textContent = "";
      return runPage.items.some(isActive) ? 500 : 3000;
    } catch (error) {
      refs.error.textContent = getErrorMessage(error);
      return 3000;
    } finally {
      refs.loading.hidden = true;
    }
  });

  /** @param {number} newOffset */
  function goToOffset(newOffset) {
    offset = newOffset;
    runTable.setAllSelected(false);
    refreshRuns();
    return 3000;
  }

  async function getSelectedRunIds() {
    if (!isAllMatchesSelected) return runTable.selectedIds;
    return (await getJson(`/runs/ids?${getFilterQuery()}`)).items;
  }

  async function refreshAfterBulkAction() {
    runTable.setAllSelected(false);
    await Promise.all([refreshRuns(), loadFilterOptions()]);
  }

  for (const name of FILTERS) {
    const value = query.get(name) ?? "";
    if (value && name !== "q" && name !== "status") refs[name].append(new Option(value));
    refs[name].value = value;
    refs[name].addEventListener("input", () => {
      history.replaceState(null, "", `#/?${getFilterQuery()}`);
      goToOffset(0);
    });
  }
  onClick(refs.startExample, () => startRun({ environment: "deep-sea-treasure-v0" }));
  onClick(refs.previous, () => goToOffset(offset - PAGE_SIZE));
  onClick(refs.next, () => goToOffset(offset + PAGE_SIZE));
  onClick(refs.selectAllMatches, () => {
    isAllMatchesSelected = true;
    runTable.setAllSelected(true);
  });
  onClick(refs.compare, async () => startStudy({ run_ids: await getSelectedRunIds() }));
  onClick(refs.editTags, async () => {
    const [runIds, addInput, removeInput] = [await getSelectedRunIds(), createElement("input"), createElement("input")];
    const body = [
      createElement("label", {}, "Tags to add, with commas", addInput),
      createElement("label", {}, "Tags to remove", removeInput),
    ];
    const submit = () =>
      postJson("/runs/tag", {
        run_ids: runIds,
        add: parseTags(addInput.value),
        remove: parseTags(removeInput.value),
      }).then(refreshAfterBulkAction);
    openDialog({ title: `Tag ${formatCount(runIds.length, "run")}`, body, action: "Apply", submit });
  });
  onClick(refs.delete, async () => {
    const runIds = await getSelectedRunIds();
    const body = [createElement("p", {}, "Their policies will be lost for good.")];
    const submit = () => postJson("/runs/delete", { run_ids: runIds }).then(refreshAfterBulkAction);
    openDialog({ title: `Delete ${formatCount(runIds.length, "run")}?`, body, action: "Delete", submit });
  });
  await Promise.all([refreshRuns(), loadFilterOptions().catch(() => {})]); // `refreshRuns` reports a server that is down
  loadPlotly().catch(() => {}); // preload; the first plot reports any failure
}
