/** One-sentence definitions of technical terms, shown as tooltips. */

/** @type {Record<string, string>} */
const DEFINITIONS = {
  policy: "A way of acting: a rule that says what to do in each situation.",
  discounted:
    "The sum of an episode's rewards, in which each counts a little less than it would have one step earlier.",
  ccs: "Convex coverage set: the policies that are best for some setting of the weights.",
  hull: "It ties with its neighbours at one setting of the weights, and is never the single best.",
  pareto: "No other policy beats it on every objective, yet no weighted sum picks it. Click it to choose it anyway.",
  dominated: "Another policy is at least as good on every objective, and better on one.",
  knee: "A knee of the front: moving away from it gains little on one objective and costs much on another.",
  mixture: "A lottery that draws one of several policies at the start of each episode.",
  gamma: "The discount: what a reward is still worth one step later.",
  stderr: "Standard error: the true mean is within two of these about 95% of the time.",
  unconfirmed: "The value is an estimate that cannot be relied on. Point at the policy to see why.",
  regret: "How much utility you could lose by taking this policy instead of your true favourite.",
  ser: "Scalarised expected return: the utility of the average episode. Fits a policy that runs many times.",
  esr: "Expected scalarised return: the average utility of single episodes. Fits when each episode must be good.",
  share: "The part of all possible weights under which this policy is the best.",
  indifference: "Every point on one of these lines is equally good by your preference.",
  hypervolume: "The volume between the front and a fixed bad point. More is better.",
  expected_utility: "The best weighted sum that the front offers, averaged over all weights. More is better.",
  maximum_utility_loss: "The most that any weights lose against the best front known for this task. Less is better.",
  igd: "Inverted generational distance: how far the best known points are from the nearest found. Less is better.",
  sparsity: "The mean squared gap between neighbouring points. Less means finer choices.",
  influence: "How much a source's vote counts in one observation. It has 100% in all, to spend where it matters most.",
  equilibrium: "Votes that no source would change, given those of the others.",
  exploitability:
    "The most that one source could still gain by voting otherwise. Below 0.000001, the votes have settled.",
  cardinality: "How many different trade-offs the front holds.",
};

/** @param {HTMLElement} element */
function annotateTerm(element, definition = DEFINITIONS[element.dataset.term ?? ""]) {
  if ("inert" in element.dataset) element.title = definition;
  else element.tabIndex = 0;
  element.setAttribute("aria-description", definition);
  return element;
}

/** @param {HTMLElement} root */
export function annotateTerms(root) {
  for (const element of root.querySelectorAll("span")) if (element.dataset.term) annotateTerm(element);
}

/** @param {string} key @param {string} text @param {string} [definition] Overrides DEFINITIONS[key]. */
export function createTerm(key, text, definition) {
  const element = document.createElement("span");
  element.dataset.term = key;
  element.textContent = text;
  return annotateTerm(element, definition);
}
