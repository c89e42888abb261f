import { postJson } from "../api.js";
import { openDialog } from "../dialog.js";
import { createElement, createSelect } from "../dom.js";
import { describeValue } from "../evidence.js";
import { showToast } from "../toast.js";
import { createPolicyCard } from "./policy-card.js";

const MAX_OPTIONS = 200;

/** Plays the chosen policy beside another, by default its nearest neighbour. @param {Explorer} explorer @param {Decision} decision */
export async function openComparisonDialog(explorer, { choice, preference }) {
  // `explorer.explanation` may still be that of the previous choice.
  const explanation = await postJson(`${explorer.path}/explain`, { ...preference, policy_id: choice.policy_id });
  if (explorer.signal.aborted) return;
  const { front, points, names } = explorer;
  const stride = Math.ceil(front.points.length / MAX_OPTIONS);
  const neighbours = explanation.neighbours.flatMap(({ policy_id: id }) => points.get(id) ?? []);
  const sampledPoints = front.points.filter((_, row) => row % stride === 0);
  const candidates = [...new Set([...neighbours, ...sampledPoints])].filter(
    ({ policy_id: id }) => id !== choice.policy_id,
  );
  if (!candidates.length) return showToast("There is no other policy to compare with.");

  let selectedIndex = 0;
  const cardContainer = createElement("div", { className: "side-by-side" });
  const submit = () => explorer.pickPolicy(candidates[selectedIndex].policy_id);
  const { signal } = openDialog({
    title: "Side by side",
    body: [cardContainer],
    action: "Switch to the other",
    submit,
    wide: true,
  });
  const select = createSelect(
    candidates.map((point) => describeValue(names, point)),
    0,
    "The other policy",
    (index) => {
      selectedIndex = index;
      otherCard.render(candidates[index]);
    },
  );
  const chosenCard = createPolicyCard(explorer, createElement("h3", { className: "heading" }, "Your policy"), signal);
  const otherCard = createPolicyCard(explorer, select, signal);
  cardContainer.append(chosenCard.root, otherCard.root);
  chosenCard.render(choice);
  otherCard.render(candidates[0]);
}
