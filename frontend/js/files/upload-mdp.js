import { uploadForm } from "../api.js";
import { openDialog } from "../dialog.js";
import { createElement } from "../dom.js";
import { startRun } from "../views/new-run.js";

/** Uploads a tabular MDP as an environment, and starts a run on it. @param {File} file */
export function openMdpUploadDialog(file) {
  const inputs = {
    name: createElement("input", { value: file.name, maxLength: 200 }),
    start: createElement("input", { placeholder: "the first row's state" }),
    terminal: createElement("input", { placeholder: "none" }),
    gamma: createElement("input", { type: "number", min: 0, max: 1, step: "any", placeholder: "0.99" }),
    time_limit: createElement("input", { type: "number", min: 1, placeholder: "1000" }),
    decimal: createElement("select", {}, new Option("as the file shows", ""), new Option("point"), new Option("comma")),
  };
  const titles = [
    "Name",
    "Start states, with commas",
    "Terminal states, with commas",
    "Discount (gamma); 1 for none",
    "Most steps in an episode",
    "Decimal mark",
  ];
  const description =
    "One row for each outcome: state, action, next state, probability, then a reward for each objective. More of each must be better.";
  const labels = Object.values(inputs).map((input, index) => createElement("label", {}, titles[index], input));

  async function submit() {
    const fields = Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value.trim()]));
    await startRun({ environment: (await uploadForm("/environments", { file, ...fields })).id });
  }

  const body = [createElement("p", {}, description), createElement("div", { className: "fields" }, ...labels)];
  openDialog({ title: "Solve a table of transitions", body, action: "Solve", submit });
}
