/** The view of a voting run: the equilibrium of the enabled reward sources. */

import { getFront, postJson } from "../api.js";
import { cloneTemplate, createElement, getErrorMessage, onClick } from "../dom.js";
import { describeUnconfirmed } from "../evidence.js";
import { createPanel } from "../explorer/panel.js";
import { Player } from "../explorer/player.js";
import { formatNumber } from "../format.js";
import { coalesceCalls } from "../scheduling.js";
import { isActive } from "../views/run-status.js";
import { createProbabilityTable, createRewardsTable, describeOptimality } from "./tables.js";

/** @param {Explorer} explorer @param {URLSearchParams} query Its `away` entries name the disabled sources. */
export function createVotingBoard(explorer, query) {
  const { root, refs } = cloneTemplate("voting");
  const { names, runPath: path, signal } = explorer;
  const sourceSwitches = names.map((name) =>
    createElement("input", { type: "checkbox", role: "switch", checked: !query.getAll("away").includes(name) }),
  );
  const rewardLabels = names.map(() => createElement("b"));
  const player = new Player(names, signal, true);
  let policyId = "";
  refs.sources.append(
    ...names.map((name, index) =>
      createElement(
        "div",
        { className: "row space-between" },
        createElement("label", { className: "checkbox-field" }, sourceSwitches[index], name),
        rewardLabels[index],
      ),
    ),
  );
  refs.player.append(player.root);

  /** @param {Equilibrium} equilibrium @param {Map<string, Point>} points By policy id. */
  function renderEquilibrium(equilibrium, points) {
    const point = points.get(equilibrium.policy_id);
    root.dataset.policy = policyId = equilibrium.policy_id;
    for (const [index, name] of names.entries())
      rewardLabels[index].textContent = formatNumber(equilibrium.rewards[name]);
    refs.exploitability.textContent = formatNumber(equilibrium.exploitability);
    const warnings = [
      equilibrium.converged ? "" : "The votes did not settle: a source could still gain by voting otherwise.",
      point ? describeUnconfirmed(point) : equilibrium.confirmed ? "" : "These figures are unconfirmed.",
      isActive(explorer.run) ? "The run is still learning, so these figures will change." : "",
    ];
    refs.warnings.textContent = warnings.join(" ").trim();
    refs.policy.replaceChildren(createProbabilityTable(equilibrium));
    refs.optimality.textContent = describeOptimality(equilibrium);
    refs.rewards.replaceChildren(createRewardsTable(equilibrium, names, points));
    refs.url.textContent = `POST ${location.origin}/api/policies/${policyId}/act`;
    refs.votes.replaceChildren(
      ...equilibrium.sources.map((source) => {
        const card = createPanel(`How ${source} votes`);
        card.refs.content.className = "scroll";
        card.refs.content.append(createProbabilityTable(equilibrium, source));
        return card.root;
      }),
    );
    player.loadPolicy(policyId);
  }

  const solveEquilibrium = coalesceCalls(async () => {
    try {
      const equilibrium = await postJson(`${path}/equilibrium`, {
        sources: names.filter((_, index) => sourceSwitches[index].checked),
      });
      const { points } = await getFront(path); // after solving, which can add policies
      refs.error.textContent = "";
      if (!signal.aborted) renderEquilibrium(equilibrium, new Map(points.map((point) => [point.policy_id, point])));
    } catch (error) {
      refs.error.textContent = getErrorMessage(error);
    }
  });

  refs.sources.addEventListener("change", () => {
    const absentQuery = new URLSearchParams(
      names.flatMap((name, index) => (sourceSwitches[index].checked ? [] : [["away", name]])),
    );
    history.replaceState(null, "", `#${path}${absentQuery.size ? `?${absentQuery}` : ""}`);
    solveEquilibrium();
  });
  onClick(refs.openExplorer, async () => {
    await solveEquilibrium(); // a switch may have changed since the last response
    if (refs.error.textContent) throw new Error(refs.error.textContent);
    if (signal.aborted) return;
    location.hash = `#${path}/front?${new URLSearchParams({ picked: JSON.stringify(policyId) })}`;
  });
  return { root, solveEquilibrium };
}
