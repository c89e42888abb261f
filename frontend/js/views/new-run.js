import { postJson } from "../api.js";
import { openDialog } from "../dialog.js";
import { createElement, readNumber } from "../dom.js";
import { renderSchemaForm } from "./schema-form.js";
import { createTaskForm, groupByFamily } from "./task-form.js";

/** @param {RequestBody<"POST", "/runs">} request */
export async function startRun(request) {
  location.hash = `#/runs/${(await postJson("/runs", request)).id}`;
}

/** @param {Run} [sourceRun] The run to clone. */
export async function openNewRunDialog(sourceRun) {
  const { root, refs, algorithms, readTask } = await createTaskForm(sourceRun);
  const optionGroups = groupByFamily(algorithms).map(([label, members]) =>
    createElement("optgroup", { label }, ...members.map(({ title, id }) => new Option(title, id))),
  );
  const select = createElement("select", {}, ...optionGroups);
  const description = createElement("p", { className: "hint" });
  const seedInput = createElement("input", { type: "number", min: 0, placeholder: "0", value: sourceRun?.seed ?? "" });
  refs.algorithms.append(createElement("label", {}, "Algorithm", select), description);
  refs.advancedFields.append(createElement("label", {}, "Seed", seedInput));
  let readSettings = () => ({});

  /** @param {Record<string, unknown>} [initialValues] */
  function renderAlgorithm(initialValues) {
    const algorithm = algorithms.find(({ id }) => id === select.value);
    if (!algorithm) throw new Error(`The server does not have the algorithm “${sourceRun?.requested_algorithm}”.`);
    description.textContent = algorithm.description;
    refs.weightsField.hidden = !(algorithm.baseline || algorithm.optional_weights);
    refs.weightsTitle.textContent = algorithm.baseline ? "Weights" : "Fixed weights, to make it a baseline";
    refs.defaultWeightsHelp.textContent = algorithm.baseline ? "each objective alone" : "it learns all weights at once";
    readSettings = renderSchemaForm(refs.settings, algorithm.settings_schema, initialValues);
  }

  select.value = sourceRun?.requested_algorithm ?? "auto";
  select.addEventListener("change", () => renderAlgorithm());
  renderAlgorithm(sourceRun?.settings);
  refs.details.toggleAttribute("open", Boolean(sourceRun));
  const submit = () =>
    startRun({ ...readTask(), algorithm: select.value, settings: readSettings(), seed: readNumber(seedInput) });
  openDialog({ title: sourceRun ? "Clone the run" : "New run", body: [root], action: "Train", submit });
}
