/** Preference elicitation by pairwise comparison. */

import { postJson } from "../api.js";
import { openDialog } from "../dialog.js";
import { createButton, createElement, getErrorMessage } from "../dom.js";
import { describeValue } from "../evidence.js";
import { formatCount, formatPercent } from "../format.js";
import { createTerm } from "../glossary.js";
import { createPolicyCard } from "./policy-card.js";
import { convertUtilityToSettings } from "./utility-kinds.js";

/** @param {Explorer} explorer */
export function openElicitationDialog(explorer) {
  /** @type {PairwiseAnswer[]} */
  let answers = [];
  /** @type {Elicitation | null} */
  let elicitation = null;
  let isLoading = false;

  /** @param {typeof answers} newAnswers */
  async function loadNextQuestion(newAnswers) {
    if (isLoading) return;
    isLoading = true;
    try {
      answers = newAnswers.filter(({ a, b }) => explorer.points.has(a) && explorer.points.has(b));
      elicitation = await postJson(`${explorer.path}/question`, {
        answers,
        constraints: explorer.settings.constraints,
      });
      errorElement.textContent = "";
      renderQuestion(elicitation);
    } catch (error) {
      errorElement.textContent = getErrorMessage(error);
    }
    isLoading = false;
  }

  const createAnswerButton = (
    /** @type {string} */ text,
    /** @type {PairwiseAnswer["prefers"]} */ prefers,
    className = "",
  ) =>
    createButton(
      text,
      () =>
        elicitation?.question &&
        loadNextQuestion([...answers, { a: elicitation.question[0], b: elicitation.question[1], prefers }]),
      className,
    );
  const heading = createElement("h3", { ariaLive: "polite" }, "Preparing the first question…");
  const cardContainer = createElement("div", { className: "side-by-side" });
  const indifferenceButton = createAnswerButton("No preference", "neither");
  const undoButton = createButton("Undo", () => loadNextQuestion(answers.slice(0, -1)), "borderless");
  const regretSummary = createElement("p");
  const { signal, errorElement } = openDialog({
    title: "Help me choose",
    body: [
      heading,
      cardContainer,
      createElement("div", { className: "row" }, indifferenceButton, undoButton),
      regretSummary,
    ],
    action: "Use the best guess",
    submit: () =>
      elicitation &&
      explorer.updateSettings({
        ...convertUtilityToSettings(elicitation.utility),
        mixtures: false,
        criterion: "ser",
        picked: elicitation.policy_id,
      }),
    wide: true,
  });
  const cards = [
    createAnswerButton("I prefer A", "a", "primary"),
    createAnswerButton("I prefer B", "b", "primary"),
  ].map((preferButton) => createPolicyCard(explorer, preferButton, signal));
  cardContainer.append(...cards.map(({ root }) => root));

  /** @param {Elicitation} response */
  function renderQuestion(response) {
    const { question, policy_id: bestPolicyId, max_regret: maxRegret, set_aside: overruledAnswers } = response;
    heading.textContent = question
      ? `Question ${answers.length + 1}: which do you prefer?`
      : `Done, after ${formatCount(answers.length, "question")}.`;
    cardContainer.hidden = indifferenceButton.hidden = !question;
    undoButton.disabled = answers.length === 0;
    for (const [index, card] of cards.entries())
      card.render(question ? explorer.points.get(question[index]) : undefined);
    const point = explorer.points.get(bestPolicyId);
    const conflictNote = overruledAnswers.length
      ? ` Later answers overrule ${formatCount(overruledAnswers.length, "earlier one")}.`
      : "";
    const bestPolicyLabel = createElement(
      "b",
      {},
      `Best guess: ${point ? describeValue(explorer.names, point) : bestPolicyId}. `,
    );
    regretSummary.replaceChildren(
      bestPolicyLabel,
      "It may ",
      createTerm("regret", "fall short"),
      ` of your favourite by at most ${formatPercent(maxRegret)}, if you trade the objectives off at fixed rates.${conflictNote}`,
    );
  }

  return loadNextQuestion([]);
}
