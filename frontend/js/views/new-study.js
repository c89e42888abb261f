import { postJson } from "../api.js";
import { openDialog } from "../dialog.js";
import { createElement, readNumber } from "../dom.js";
import { createTaskForm, groupByFamily } from "./task-form.js";

/** @param {RequestBody<"POST", "/studies">} request */
export async function startStudy(request) {
  location.hash = `#/studies/${(await postJson("/studies", request)).id}`;
}

export async function openNewStudyDialog() {
  const { root, refs, algorithms, readTask } = await createTaskForm();
  const checkboxes = new Map(
    algorithms.map((algorithm) => [
      algorithm,
      createElement("input", { type: "checkbox", checked: ["auto", "ppo"].includes(algorithm.id) }),
    ]),
  );
  const getSelectedAlgorithms = () => algorithms.filter((algorithm) => checkboxes.get(algorithm)?.checked);
  const createAlgorithmField = (/** @type {AlgorithmSpec} */ algorithm) =>
    createElement(
      "label",
      { className: "checkbox-field", title: algorithm.description },
      checkboxes.get(algorithm) ?? "",
      algorithm.title,
    );
  const seedCountInput = createElement("input", { type: "number", min: 1, value: 3, required: true });
  refs.algorithms.append(
    ...groupByFamily(algorithms).map(([title, members]) =>
      createElement(
        "fieldset",
        { className: "row" },
        createElement("legend", {}, title),
        ...members.map(createAlgorithmField),
      ),
    ),
    createElement(
      "label",
      {},
      "Seeds",
      seedCountInput,
      createElement("small", {}, "Each algorithm trains once for each seed, with the limits below."),
    ),
  );
  refs.algorithms.addEventListener("change", () => {
    refs.weightsField.hidden = !getSelectedAlgorithms().some(({ baseline }) => baseline);
  });

  function submit() {
    if (!getSelectedAlgorithms().length) throw new Error("Tick at least one algorithm.");
    return startStudy({
      ...readTask(),
      algorithms: getSelectedAlgorithms().map(({ id }) => id),
      seeds: readNumber(seedCountInput),
    });
  }

  openDialog({ title: "New study", body: [root], action: "Train and compare", submit });
}
