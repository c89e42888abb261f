"""Tabular agents."""

from functools import cached_property

import numpy as np

from paretoboard.policies.agent import Agent

ANY = -1  # wildcard for the plan or the step of a rule


class LookupAgent(Agent):
    """`arrays["states"]` lists the known observations."""

    min_episodes_per_env = 8

    @cached_property
    def _state_indices(self) -> dict[bytes, int]:
        return {row.tobytes(): index for index, row in enumerate(self.arrays["states"])}

    def find_state(self, observation: np.ndarray) -> int:
        observation = observation.astype(self.arrays["states"].dtype, copy=False)
        state = self._state_indices.get(observation.tobytes())
        if state is None:  # not visited in training: use the nearest state in L1 distance
            state = int(np.abs(self.arrays["states"] - observation).sum(axis=1).argmin())
        return state


class TableAgent(LookupAgent):
    """Stores several plans; the conditioning is the index of a plan.

    `arrays["rules"]` has rows (plan, step, state, action), where plan and step may be ANY. The most specific rule
    applies, and every state has one for ANY plan.
    """

    kind = "table"

    @cached_property
    def _rules(self) -> dict[tuple[int, int, int], int]:
        return {(plan, step, state): action for plan, step, state, action in self.arrays["rules"].tolist()}

    def compute_raw_actions(self, observations: np.ndarray, conditionings: np.ndarray, steps: np.ndarray) -> np.ndarray:
        rules = self._rules
        actions = []
        for observation, plan, step in zip(observations, conditionings[:, 0].tolist(), steps.tolist(), strict=True):
            state = self.find_state(observation)
            actions.append(rules.get((plan, step, state), rules.get((plan, ANY, state), rules[ANY, ANY, state])))
        return np.array(actions)


class QTableAgent(LookupAgent):
    """Greedy in the Q-values `arrays["values"]`, (states, actions), which are -inf for an untried action."""

    kind = "q-table"

    def compute_raw_actions(self, observations: np.ndarray, conditionings: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return self.arrays["values"][[self.find_state(observation) for observation in observations]].argmax(axis=1)
