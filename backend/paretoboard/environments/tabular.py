"""Environments defined by a transition table, which can be stepped as arrays."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

TransitionOutcomes = Iterable[tuple[float, Hashable, Sequence[float]]]  # (probability, next state, reward)


@dataclass(eq=False)
class Dynamics:
    """A pair is `state * action_count + action`. The first four arrays have one row per outcome, sorted by pair."""

    pairs: np.ndarray
    next_states: np.ndarray
    probabilities: np.ndarray
    rewards: np.ndarray  # (outcomes, objectives)
    start: np.ndarray  # (states,): the start distribution
    terminal: np.ndarray  # (states,)
    observations: np.ndarray  # (states,): the observation of each
    action_count: int

    @classmethod
    def from_reachable_states(
        cls,
        start_state: Hashable,
        action_count: int,
        list_outcomes: Callable[[Any, int], TransitionOutcomes],
        get_observation: Callable[[Any], int],
    ) -> tuple["Dynamics", list[Any]]:
        """The dynamics of a continuing task, by breadth-first search from `start_state`, and its states by index."""
        states, rows = [start_state], []
        for state_index, state in enumerate(states):
            for action in range(action_count):
                for probability, next_state, reward in list_outcomes(state, action):
                    if next_state not in states:
                        states.append(next_state)
                    rows.append((state_index * action_count + action, states.index(next_state), probability, reward))
        pairs, next_states, probabilities, rewards = map(np.array, zip(*rows, strict=True))
        start, terminal = np.eye(len(states))[0], np.zeros(len(states), dtype=bool)
        observations = np.array([get_observation(state) for state in states])
        return cls(
            pairs, next_states, probabilities, rewards.astype(float), start, terminal, observations, action_count
        ), states

    @cached_property
    def _cumulative_bounds(self) -> np.ndarray:
        """For inverse-CDF sampling in one search: each outcome's cumulative probability, plus the index of its pair."""
        cumulative = self.probabilities.cumsum()
        cumulative_in_pair = cumulative - (cumulative - self.probabilities)[np.searchsorted(self.pairs, self.pairs)]
        is_last_in_pair = np.append(self.pairs[1:] != self.pairs[:-1], True)
        return self.pairs + np.where(is_last_in_pair, 1, cumulative_in_pair.clip(max=1))

    @cached_property
    def is_stochastic(self) -> bool:
        return bool((self.pairs[1:] == self.pairs[:-1]).any())

    def sample_transition(self, states: Any, actions: Any, draw_uniform: Callable[[], Any]) -> Any:
        """The outcome rows of one or many steps. `draw_uniform` returns a number in [0, 1) for each, if needed."""
        quantiles = draw_uniform() * (1 - 1e-9) if self.is_stochastic else 0
        return self._cumulative_bounds.searchsorted(states * self.action_count + actions + quantiles, "right")

    @cached_property
    def _start_distribution(self) -> tuple[np.ndarray, np.ndarray]:
        states = np.flatnonzero(self.start)
        return states, self.start[states].cumsum()[:-1]

    def sample_start_state(self, draw_uniform: Callable[[], float]) -> int:
        states, bounds = self._start_distribution
        return int(states[bounds.searchsorted(draw_uniform()) if len(bounds) else 0])


class TabularEnv(gymnasium.Env):
    """A Gymnasium environment with `Discrete` observations, defined by its `Dynamics`."""

    observation_names: Sequence[str]
    action_names: Sequence[str]

    def __init__(self, dynamics: Dynamics) -> None:
        self.dynamics = dynamics
        self.observation_space = Discrete(int(dynamics.observations.max()) + 1)
        self.action_space = Discrete(dynamics.action_count)
        self.reward_space = Box(dynamics.rewards.min(axis=0), dynamics.rewards.max(axis=0), dtype=np.float64)
        self.reward_dim = dynamics.rewards.shape[1]
        self.state = 0
        self.last_outcome: int | None = None

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.state = self.dynamics.sample_start_state(self.np_random.random)
        self.last_outcome = None
        return int(self.dynamics.observations[self.state]), {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        dynamics = self.dynamics
        if not 0 <= action < dynamics.action_count:
            raise ValueError(f"the action must be from 0 to {dynamics.action_count - 1}, not {action}")
        self.last_outcome = row = dynamics.sample_transition(self.state, action, self.np_random.random)
        self.state = state = int(dynamics.next_states[row])
        return (
            int(dynamics.observations[state]),
            dynamics.rewards[row].copy(),
            bool(dynamics.terminal[state]),
            False,
            {},
        )
