/** The fields that a new run and a new study share: the task, the budget and a baseline's weights. */

import { getJson } from "../api.js";
import { cloneTemplate, readNumber } from "../dom.js";
import { renderSchemaForm } from "./schema-form.js";

/** One weight vector per line. @param {string} text */
function parseWeights(text) {
  const lines = text.split(/[\n;]/).filter((line) => line.trim());
  const rows = lines.map((line) =>
    line
      .split(/[\s,]+/)
      .filter(Boolean)
      .map(Number),
  );
  const invalidIndex = rows.findIndex((row) => !row.every(Number.isFinite));
  if (invalidIndex >= 0) throw new Error(`Weights: “${lines[invalidIndex]}” is not a list of numbers.`);
  return rows.length ? rows : undefined;
}

/** @param {string} text */
export const parseTags = (text) => text.split(",").flatMap((tag) => tag.trim() || []);

/** @param {Run} [sourceRun] Provides the initial values. */
export async function createTaskForm(sourceRun) {
  const [{ items: environments }, { items: algorithms }] = await Promise.all([
    getJson("/environments"),
    getJson("/algorithms"),
  ]);
  const { root, refs } = cloneTemplate("task-form");
  refs.environment.append(
    ...environments.map(
      (environment) =>
        new Option(
          environment.available
            ? environment.title
            : `${environment.title} (${environment.fault ? "faulty" : "not installed"})`,
          environment.id,
        ),
    ),
  );
  let readArguments = () => ({});

  /** @param {Record<string, unknown>} [initialValues] */
  function renderEnvironment(initialValues) {
    const environment = environments.find(({ id }) => id === refs.environment.value) ?? environments[0];
    const names = environment.objectives.map(({ name }) => name);
    refs.description.textContent = `${environment.description} Objectives: ${names.join(", ")}. (${environment.id})`;
    refs.installNotice.textContent = environment.install
      ? `To use it, run this in the server's environment: ${environment.install}`
      : (environment.fault ?? "");
    refs.gamma.placeholder = String(environment.gamma);
    refs.name.placeholder = environment.title;
    refs.weightsHelp.textContent = `One training a line, in the order ${names.join(", ")}; they share the time.`;
    refs.weights.placeholder = names.map(() => 1).join(", ");
    readArguments = renderSchemaForm(refs.arguments, environment.arguments_schema, initialValues);
  }

  if (sourceRun && environments.some(({ id }) => id === sourceRun.environment)) {
    const { environment, name, gamma, max_seconds: seconds, max_steps: steps } = sourceRun;
    const initialFields = {
      environment,
      name,
      gamma,
      seconds,
      steps,
      tags: sourceRun.tags.join(", "),
      weights: sourceRun.weights?.join("\n"),
    };
    for (const [field, text] of Object.entries({
      ...initialFields,
      ...(sourceRun.measure === "average" && { gamma: null }),
    }))
      refs[field].value = String(text ?? "");
  }
  refs.environment.addEventListener("change", () => renderEnvironment());
  renderEnvironment(sourceRun?.environment_args);
  const readTask = () => ({
    environment: refs.environment.value,
    environment_args: readArguments(),
    name: refs.name.value.trim() || undefined,
    tags: parseTags(refs.tags.value),
    gamma: readNumber(refs.gamma),
    max_steps: readNumber(refs.steps),
    max_seconds: readNumber(refs.seconds),
    weights: refs.weightsField.hidden ? undefined : parseWeights(refs.weights.value),
  });
  return { root, refs, algorithms, readTask };
}

/** @param {AlgorithmSpec[]} algorithms @returns {[string, AlgorithmSpec[]][]} */
export const groupByFamily = (algorithms) => [
  ["All trade-offs at once", algorithms.filter(({ baseline }) => !baseline)],
  ["Baselines: one training for each weighting", algorithms.filter(({ baseline }) => baseline)],
];
