"""A tabular MOMDP, and its maximum-likelihood estimate from environment steps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from paretoboard.algorithms.common.context import LearnerContext
from paretoboard.algorithms.common.state_index import TERMINAL, StateIndex
from paretoboard.environments.sampling import RotatingEnv
from paretoboard.environments.tabular import Dynamics
from paretoboard.environments.vector_env import draw_training_seed, validate_rewards


@dataclass
class TabularModel:
    """A finite MOMDP. A pair is the index `state * action_count + action`.

    The last two states are synthetic and absorbing. Untried pairs lead to the unknown state (-2), which has the
    minimum observed rewards, so that no plan relies on them. Episodes end in the terminal state (-1), with reward 0.
    """

    action_count: int
    transition_entries: tuple[np.ndarray, np.ndarray, np.ndarray]  # pairs, next states, probabilities
    rewards: np.ndarray  # (pairs, objectives), expected
    start_probabilities: np.ndarray  # (states,)
    gamma: float
    horizon: int

    @classmethod
    def from_dynamics(cls, dynamics: Dynamics, gamma: float, horizon: int) -> "TabularModel":
        terminal_state = len(dynamics.start) + 1
        rewards = np.zeros(((terminal_state + 1) * dynamics.action_count, dynamics.rewards.shape[1]))
        np.add.at(rewards, dynamics.pairs, dynamics.probabilities[:, None] * dynamics.rewards)
        unlisted_pairs = np.setdiff1d(np.arange(len(rewards)), dynamics.pairs)
        next_states = np.where(dynamics.terminal[dynamics.next_states], terminal_state, dynamics.next_states)
        entries = (
            np.append(dynamics.pairs, unlisted_pairs),
            np.append(next_states, np.full(len(unlisted_pairs), terminal_state)),
            np.append(dynamics.probabilities, np.ones(len(unlisted_pairs))),
        )
        return cls(dynamics.action_count, entries, rewards, np.append(dynamics.start, [0, 0]), gamma, horizon)

    @property
    def state_count(self) -> int:
        return len(self.start_probabilities)

    @property
    def objective_count(self) -> int:
        return self.rewards.shape[1]

    @cached_property
    def transitions(self) -> sparse.csr_array:
        """(pairs, states): transition probabilities."""
        pairs, next_states, probabilities = self.transition_entries
        return sparse.csr_array((probabilities, (pairs, next_states)), shape=(len(self.rewards), self.state_count))

    @cached_property
    def successors(self) -> np.ndarray:
        """(states, actions): the next state, if the model is deterministic."""
        pairs, next_states, _ = self.transition_entries
        successors = np.zeros(len(self.rewards), dtype=np.int64)
        successors[pairs] = next_states
        return successors.reshape(self.state_count, self.action_count)


class ModelEstimator:
    """Steps one environment, and counts its transitions and rewards."""

    def __init__(self, context: LearnerContext, max_states: int) -> None:
        self.context = context
        self.action_count = context.task.actions.size
        self.state_index = StateIndex(context.task.observations, max_states)
        self.visit_counts: list[int] = []  # by pair
        self.first_outcomes: list[tuple[int, list[float]] | None] = []  # by pair: (next_state, reward)
        self.stochastic_pairs: set[int] = set()  # with an outcome that differed from the first
        self.start_counts: dict[int, int] = {}  # by state
        self.max_abs_rewards = np.zeros(context.task.objective_count)  # as of the last `build_model`
        self.revision = 0  # incremented when a state is added or an outcome is corrected
        self._pending_transitions: list[tuple[int, int, list[float]]] = []  # (pair, next_state, reward)
        self._edges = np.zeros(0, dtype=np.int64)  # pair << 32 | next_state + 1
        self._edge_counts: np.ndarray = np.zeros(0)
        self._reward_sums = np.zeros((0, context.task.objective_count))  # by pair
        self._env_actions = context.task.actions.discrete_actions
        self._env = RotatingEnv(context.task, draw_training_seed(context.rng))
        self._max_survived_steps = 0  # the largest step count after which an episode continued
        self._max_truncation_step = 0
        self._censored_pairs: set[int] = set()  # only observed to end an episode at what may be a time limit
        self._state = 0
        self._episode_step = 0

    @property
    def is_deterministic(self) -> bool:
        """Whether every pair, and the reset, has had a single outcome so far."""
        return not self.stochastic_pairs and len(self.start_counts) == 1

    @property
    def horizon(self) -> int:
        """A truncation counts as the environment's own time limit only while no episode has been longer."""
        if self._max_truncation_step > self._max_survived_steps:
            return self._max_truncation_step
        return self.context.task.time_limit

    def reset(self) -> int:
        self._state = self._add_observation(self._env.reset())
        self._episode_step = 0
        self.start_counts[self._state] = self.start_counts.get(self._state, 0) + 1
        return self._state

    def step(self, action: int) -> int:
        """Returns the next state, or TERMINAL if the episode has ended."""
        observation, reward, terminated, truncated, _ = self._env.step(self._env_actions[action])
        self.context.budget.steps += 1
        self._episode_step += 1
        pair = self._state * self.action_count + action
        at_time_limit = self._episode_step >= self.context.task.time_limit
        # A truncation before the time limit is caused by the action, and ends the return as a termination does.
        is_terminal = terminated or (truncated and not at_time_limit)
        self._state = TERMINAL if is_terminal else self._add_observation(observation)
        if truncated and is_terminal and self._episode_step > self._max_survived_steps:
            self._max_truncation_step = max(self._max_truncation_step, self._episode_step)
            if self.first_outcomes[pair] is not None and pair not in self._censored_pairs:
                return TERMINAL
            self._censored_pairs.add(pair)
        elif pair in self._censored_pairs:
            self._discard_censored_outcomes(pair)
        if not (terminated or truncated):
            self._max_survived_steps = max(self._max_survived_steps, self._episode_step)
        outcome = self._state, np.asarray(reward).tolist()
        if self.first_outcomes[pair] is None:
            self.first_outcomes[pair] = outcome
        elif self.first_outcomes[pair] != outcome:
            self.stochastic_pairs.add(pair)
        self.visit_counts[pair] += 1
        self._pending_transitions.append((pair, *outcome))
        return TERMINAL if truncated else self._state

    def build_model(self) -> TabularModel:
        self._merge_pending_transitions()
        unknown_state = len(self.state_index.observations)
        terminal_state = unknown_state + 1
        pair_count = len(self.visit_counts)
        visit_counts = np.concatenate([self.visit_counts, np.zeros(2 * self.action_count)])
        pairs = self._edges >> 32
        next_states = (self._edges & 0xFFFFFFFF) - 1
        untried_pairs = np.flatnonzero(visit_counts == 0)
        is_from_terminal = untried_pairs >= terminal_state * self.action_count
        rewards = np.zeros((len(visit_counts), self._reward_sums.shape[1]))
        rewards[:pair_count] = self._reward_sums / visit_counts[:pair_count, None].clip(1)
        rewards[untried_pairs[~is_from_terminal]] = rewards.min(axis=0)
        entries = (
            np.append(pairs, untried_pairs),
            np.append(
                np.where(next_states == TERMINAL, terminal_state, next_states),
                np.where(is_from_terminal, terminal_state, unknown_state),
            ),
            np.append(self._edge_counts / visit_counts[pairs], np.ones(len(untried_pairs))),
        )
        starts = np.bincount(list(self.start_counts), list(self.start_counts.values()), minlength=terminal_state + 1)
        gamma = self.context.task.gamma
        return TabularModel(self.action_count, entries, rewards, starts / starts.sum(), gamma, self.horizon)

    def _discard_censored_outcomes(self, pair: int) -> None:
        """Called when the uncensored outcome of `pair` is observed."""
        self._merge_pending_transitions()
        is_kept = self._edges >> 32 != pair
        self._edges, self._edge_counts = self._edges[is_kept], self._edge_counts[is_kept]
        self.visit_counts[pair] = 0
        self.first_outcomes[pair] = None
        self._reward_sums[pair] = 0
        self.stochastic_pairs.discard(pair)
        self._censored_pairs.remove(pair)
        self.revision += 1

    def _add_observation(self, observation: Any) -> int:
        state = self.state_index.add_observation(observation)
        if state * self.action_count == len(self.visit_counts):
            self.visit_counts += [0] * self.action_count
            self.first_outcomes += [None] * self.action_count
            self.revision += 1
        return state

    def _merge_pending_transitions(self) -> None:
        objective_count = self._reward_sums.shape[1]
        new_rows = np.zeros((len(self.visit_counts) - len(self._reward_sums), objective_count))
        self._reward_sums = np.vstack([self._reward_sums, new_rows])
        if self._pending_transitions:
            pairs, next_states, raw_rewards = zip(*self._pending_transitions, strict=True)
            rewards = validate_rewards(raw_rewards, objective_count, self.context.task.objective_names)
            np.add.at(self._reward_sums, list(pairs), rewards)
            self.max_abs_rewards = np.maximum(self.max_abs_rewards, np.abs(rewards).max(axis=0))
            edges = np.concatenate([self._edges, np.array(pairs) << 32 | np.array(next_states) + 1])
            self._edges, edge_indices = np.unique(edges, return_inverse=True)
            self._edge_counts = np.bincount(edge_indices, np.concatenate([self._edge_counts, np.ones(len(pairs))]))
            self._pending_transitions.clear()
