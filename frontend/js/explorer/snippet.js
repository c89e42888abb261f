/** A request that runs the chosen policy, ready to paste. */

import { createElement, createSelect } from "../dom.js";
import { debounce } from "../scheduling.js";
import { showToast } from "../toast.js";
import { onDecision } from "./decision.js";
import { createPanel } from "./panel.js";
import { quoteJson, quotePython, quoteShell } from "./quoting.js";

/** @param {string} policyId @param {unknown} observation */
function formatCurl(policyId, observation) {
  return `curl ${quoteShell(`${location.origin}/api/policies/${encodeURIComponent(policyId)}/act`)} \\
  -H 'content-type: application/json' \\
  -d ${observation === null ? "@observation.json" : quoteShell(quoteJson({ observation }))}`;
}

/** @param {string} policyId @param {Run} run */
function formatPython(policyId, { environment, environment_args: environmentArgs }) {
  const keywordArguments = Object.keys(environmentArgs).length ? `, **${quotePython(environmentArgs)}` : "";
  return `import mo_gymnasium, paretoboard.environments  # for an environment of your own, import its plugin too

env = mo_gymnasium.make(${quotePython(environment)}${keywordArguments})
client = paretoboard.Client(${quotePython(location.origin)})
observation, _ = env.reset()
state, reward, over = None, None, False
while not over:
    action, state = client.act(${quotePython(policyId)}, observation, state, reward)
    observation, reward, terminated, truncated, _ = env.step(action)
    over = terminated or truncated
    print(reward)`;
}

/** @param {Explorer} explorer */
export function createSnippetPanel(explorer) {
  const { root, refs } = createPanel("Run this policy");
  const codeBlock = createElement("pre", { tabIndex: 0 });
  const isTabular = explorer.run.on_table; // there is no environment to make
  const languageSelect = createSelect(
    ["curl: one action", ...(isTabular ? [] : ["Python: a whole episode"])],
    0,
    "Language",
    renderSnippet,
  );
  const copyButton = createElement("button", { type: "button" }, "Copy");
  onDecision(copyButton, explorer, async () => {
    renderSnippet(); // the debounced update may not have run yet
    getSelection()?.selectAllChildren(codeBlock);
    await navigator.clipboard?.writeText(codeBlock.textContent ?? "");
    showToast(navigator.clipboard ? "Copied." : "Selected: press Ctrl-C to copy.");
  });

  function renderSnippet() {
    const { choice, run, exampleObservation: example } = explorer;
    if (!choice) return;
    root.hidden = !explorer.isRunnable(choice);
    codeBlock.textContent = languageSelect.selectedIndex
      ? formatPython(choice.policy_id, run)
      : formatCurl(choice.policy_id, example);
  }

  refs.hint.textContent =
    "Send an observation and get an action. Hand the answer's state back with the next observation.";
  refs.tools.append(languageSelect, copyButton);
  refs.content.append(codeBlock);
  root.classList.add("full-width");
  explorer.on(["choice", "example"], debounce(100, explorer.signal, renderSnippet));
  return root;
}
