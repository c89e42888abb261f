"""Classifies a task's rewards as sparse or dense from the rollouts so far."""

import numpy as np

from paretoboard.algorithms.common.context import LearnerContext
from paretoboard.algorithms.common.replay import hash_rows
from paretoboard.algorithms.common.rollouts import Rollout
from paretoboard.algorithms.common.training_state import State

MIN_CHANGES_PER_EPISODE = 0.3  # below this, an objective is sparse
MIN_DISTINCT_REWARDS = 32
MIN_REWARD_LEVELS = 16  # distinct rewards after rounding to the noise tolerance
# Smaller differences are noise: relative to the objective's largest reward, and to the largest of any objective.
OBJECTIVE_TOLERANCE, GLOBAL_TOLERANCE = 1e-4, 1e-5


class RewardStatistics:
    def __init__(self, regime: str = "auto") -> None:
        self._regime = regime
        self._first_reward: np.ndarray | None = None
        self._change_counts = np.zeros(1)  # per objective: steps whose reward differed from the first
        self._episode_count = 0
        self._has_continuous_reward = False

    def update(self, rollout: Rollout) -> None:
        rewards = rollout.rewards.reshape(rollout.done.size, -1)
        if self._first_reward is None:
            self._first_reward = rewards[0]
        magnitudes = np.abs(rewards).max(axis=0)
        tolerances = np.maximum(OBJECTIVE_TOLERANCE * magnitudes, GLOBAL_TOLERANCE * magnitudes.max()).clip(1e-30)
        # Termination ends a constant non-zero reward, and so changes the return too.
        terminations = rollout.terminated.sum() * (np.abs(self._first_reward) > tolerances)
        changes = (np.abs(rewards - self._first_reward) > tolerances).sum(axis=0)
        self._change_counts = self._change_counts + terminations + changes
        self._episode_count += int(rollout.done.sum())
        self._has_continuous_reward = self._has_continuous_reward or _is_continuous(rollout, rewards, tolerances)

    def report_regime(self, context: LearnerContext) -> None:
        """Adds a detected regime to the run's `algorithm_reason`."""
        note = f"Rewards were classified as {'dense' if self.is_dense else 'sparse'} (reward_regime=auto)."
        if self._regime == "auto" and note not in context.choice.notes:
            context.choice.notes.append(note)

    def get_state(self, max_bytes: int) -> State:
        return {
            "usual": self._first_reward,
            "responses": self._change_counts,
            "episodes": self._episode_count,
            "graded": self._has_continuous_reward,
        }

    def set_state(self, state: State) -> None:
        self._first_reward, self._change_counts = state["usual"], state["responses"]
        self._episode_count, self._has_continuous_reward = state["episodes"], state["graded"]

    @property
    def silent_mask(self) -> np.ndarray:
        """The objectives whose reward has been constant so far."""
        return self._change_counts == 0

    @property
    def is_dense(self) -> bool:
        """Unless the regime is set: whether some reward varies continuously, and no objective is sparse."""
        if self._regime != "auto":
            return self._regime == "dense"
        is_frequent = self._change_counts > MIN_CHANGES_PER_EPISODE * self._episode_count
        return self._has_continuous_reward and bool(is_frequent.all())


def _is_continuous(rollout: Rollout, rewards: np.ndarray, tolerances: np.ndarray) -> bool:
    """Whether most steps have distinct rewards. Variation between repeats of a transition is noise, of any size."""
    min_count = max(len(rewards) / 2, MIN_DISTINCT_REWARDS)
    if not any(
        len(np.unique(column)) > min_count and len(np.unique((column / tolerance).round())) > MIN_REWARD_LEVELS
        for column, tolerance in zip(rewards.T, tolerances, strict=True)
    ):
        return False
    fields = rollout.observations, rollout.raw_actions, rollout.next_observations
    return len(set(hash_rows(*(field.reshape(len(rewards), -1) for field in fields)))) > min_count
