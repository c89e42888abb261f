"""Sampling episodes correctly from an environment whose episodes are not independent."""

import weakref
from typing import Any

import gymnasium
import numpy as np

from paretoboard.environments.dependence import SKIPPED_RESETS
from paretoboard.environments.task import Task
from paretoboard.environments.vector_env import VectorEnv

UNSEEDED_CHAIN_COUNT = 11  # prime, so that chains which share a counter do not alias with a week or a day
MAX_CHAIN_OFFSET = 365  # resets


class RotatingEnv:
    """One episode at a time, for tabular learners. If copies differ, episodes rotate among several new ones."""

    def __init__(self, task: Task, seed: int) -> None:
        self._task, self._seed = task, seed
        self._episode_count = 0
        self._envs: list[gymnasium.Env] = [task.reference_env]
        if task.dependence.on_copy and not task.instances:
            self._envs = [task.make_env() for _ in range(VectorEnv.max_num_envs)]
            weakref.finalize(self, task.release_envs, self._envs)
        self.step = self._envs[0].step

    def reset(self) -> Any:
        """Returns the first observation. Each copy is seeded at its first episode."""
        cycle_count, env_index = divmod(self._episode_count, len(self._envs))
        self._episode_count += 1
        env = self._envs[env_index]
        self.step = env.step
        return env.reset(seed=None if cycle_count else self._seed + env_index)[0]


class NewCopyVectorEnv(VectorEnv):
    """Builds a new copy for each episode, for an environment whose constructor draws random numbers."""

    def reset(self, env_index: int, seed: int | None = None) -> None:
        if env_index < len(self.envs):
            self.task.release_envs([self.envs[env_index]])
            self.envs[env_index] = self.task.make_env()
        super().reset(env_index, seed)


class ChainVectorEnv(VectorEnv):
    """Runs chains of consecutive episodes of one policy on dedicated copies, as a user's program would.

    Extra resets let a short sample still cover a year of daily data. If every copy produces the same sequence, one
    chain suffices, and they distribute its `planned_episodes` over SKIPPED_RESETS resets. Several chains each start at
    a random offset instead, which takes far fewer resets.
    """

    def __init__(self, task: Task, planned_episodes: int, rng: np.random.Generator) -> None:
        dependence = task.dependence
        self.max_num_envs = min(UNSEEDED_CHAIN_COUNT if dependence.on_copy else 1, task.instances or self.max_num_envs)
        super().__init__(task, self.max_num_envs)
        self.copy_indices: list[int] = []  # of each episode, in the order in which they began
        self._rng = rng
        self._reset_counts = [0] * self.max_num_envs
        self._mean_skip_count = max(SKIPPED_RESETS // max(planned_episodes, 1) - 1, 0)

    def count_useful_envs(self, requested_count: int) -> int:
        return self.max_num_envs

    def reset(self, env_index: int, seed: int | None = None) -> None:
        skip_count = self._draw_skip_count(self._reset_counts[env_index])
        if skip_count:
            super().reset(env_index)  # builds the copy if it is new
        for _ in range(skip_count - 1):
            self.envs[env_index].reset()
        super().reset(env_index, seed)
        self._reset_counts[env_index] += skip_count + 1
        self.copy_indices.append(env_index)

    def _draw_skip_count(self, reset_count: int) -> int:
        if self.task.dependence.slow_resets or reset_count >= SKIPPED_RESETS:
            return 0
        if self.max_num_envs == 1:
            return int(self._rng.integers(2 * self._mean_skip_count + 1))
        return 0 if reset_count else int(self._rng.integers(MAX_CHAIN_OFFSET))
