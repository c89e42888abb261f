"""A count-based exploration bonus, which replaces objectives whose reward has been constant so far."""

import numpy as np

from paretoboard.algorithms.common.replay import hash_rows
from paretoboard.algorithms.common.returns import compute_gae
from paretoboard.algorithms.common.rollouts import Rollout
from paretoboard.algorithms.common.training_state import State

CELL_BITS = 20
CELLS_PER_STD = 2
BONUS_GAMMA = 0.97  # the discount of the bonus


class VisitCounts:
    """Hash-based visit counts over a discretised observation space (Tang et al. 2017), per action."""

    def __init__(self, is_integer: np.ndarray | bool = False, action_count: int = 1) -> None:
        """Observation columns where `is_integer` is set get one cell per integer."""
        self._counts = np.zeros(2**CELL_BITS, dtype=np.float32)
        self._action_count = action_count
        self._is_integer = is_integer
        self._cell_size = np.zeros(0)  # (observation_size,); empty until `fit_cell_size`

    def fit_cell_size(self, rollout: Rollout) -> None:
        """Only the first call has an effect, since the counts hold for one size only."""
        if not len(self._cell_size):
            std = rollout.observations.std(axis=(0, 1)).clip(1e-6)
            self._cell_size = np.where(self._is_integer, 1, std / CELLS_PER_STD)

    def get_state(self, max_bytes: int) -> State:
        cells = np.flatnonzero(self._counts > 0)
        return {"unit": self._cell_size, "cells": cells.astype(np.int32), "counts": self._counts[cells]}

    def set_state(self, state: State) -> None:
        self._cell_size = state["unit"]
        self._counts[state["cells"]] = state["counts"]

    def _hash_cells(self, observations: np.ndarray, actions: np.ndarray | int) -> np.ndarray:
        rows = (observations / self._cell_size).reshape(-1, len(self._cell_size)).round() + 0.0
        cells = (np.array(hash_rows(rows), dtype=np.uint64) >> np.uint64(64 - CELL_BITS)).astype(np.int64)
        return (cells.reshape(*observations.shape[:-1], 1) + actions) % len(self._counts)

    def add(self, observations: np.ndarray, actions: np.ndarray | int = 0) -> None:
        np.add.at(self._counts, self._hash_cells(observations, np.expand_dims(actions, -1)), 1)

    def get_counts(self, observations: np.ndarray) -> np.ndarray:
        """Maps observations (..., observation_size) to counts (..., action_count)."""
        return self._counts[self._hash_cells(observations, np.arange(self._action_count))]


class CountBonus:
    """A bonus for the steps of an on-policy learner."""

    def __init__(self) -> None:
        self.visits = VisitCounts()

    def compute_advantages(self, rollout: Rollout) -> np.ndarray:
        """Counts the rollout's visits, and returns the bonus's standardised GAE advantages, (time * num_envs,)."""
        self.visits.fit_cell_size(rollout)
        self.visits.add(rollout.next_observations)
        bonus = self.visits.get_counts(rollout.next_observations) ** -0.5
        # The previous step's bonus replaces a critic, so the advantage measures the increase in novelty.
        values = np.concatenate([bonus[:1], bonus[:-1]]) / (1 - BONUS_GAMMA)
        values = np.where(rollout.steps[..., None] == 0, bonus / (1 - BONUS_GAMMA), values)
        terminated = np.zeros_like(rollout.done)
        advantages = compute_gae(
            bonus, values, bonus / (1 - BONUS_GAMMA), terminated, rollout.done, BONUS_GAMMA, 0.95
        ).ravel()
        return (advantages - advantages.mean()) / (advantages.std() + 1e-8)
