"""Rollout collection from a vector environment, with one conditioning vector per episode."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from paretoboard.algorithms.common.context import LearnerContext
from paretoboard.analysis.discounting import count_steps_to_discount
from paretoboard.environments.vector_env import AutoResetVectorEnv

Act = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # (observations, conditionings, steps) -> raw actions
ConditioningSampler = Callable[[int], np.ndarray]  # count -> (count, conditioning_size)
EPISODE_CUTOFF = 0.03  # the cumulative discount near which most episodes are truncated
FULL_EPISODE_FRACTION = 0.15  # of episodes that are never truncated early
EPISODE_BATCH_STEPS = 1_024  # target size of a batch of complete episodes


class Rollout(NamedTuple):
    """Each field has shape (time, environments, ...)."""

    observations: np.ndarray
    conditionings: np.ndarray
    steps: np.ndarray  # step index within the episode
    raw_actions: np.ndarray
    next_observations: np.ndarray
    rewards: np.ndarray  # raw; for a baseline, their weighted sum as one objective
    terminated: np.ndarray
    done: np.ndarray  # terminated or truncated: the next row belongs to another episode


def choose_num_envs(context: LearnerContext, requested: int | None) -> int:
    return min(
        requested or int(np.clip(context.budget.expected_steps // 2_000, 4, 32)),
        max(context.budget.steps_left, 1),
        context.task.instances or 2**62,
    )


class RolloutCollector:
    """With `accumulate_return`, discounted rewards are added to the conditioning, making it the accrued return."""

    def __init__(
        self,
        context: LearnerContext,
        num_envs: int,
        sample_conditionings: ConditioningSampler,
        accumulate_return: bool = False,
        cutoff: float = EPISODE_CUTOFF,
    ) -> None:
        self.context = context
        self.num_envs = num_envs
        self.sample_conditionings = sample_conditionings
        self._accumulate_return = accumulate_return
        self._vector_env = AutoResetVectorEnv(context.task, num_envs, context.rng)
        self._conditionings = sample_conditionings(num_envs)
        self._steps = np.zeros(num_envs, dtype=np.int64)
        gamma = context.task.gamma
        self._cutoff_steps = np.inf
        if cutoff:
            self._cutoff_steps = (
                context.task.time_limit if gamma == 1 else max(count_steps_to_discount(gamma, cutoff), 30)
            )
        self._step_limits = self._sample_step_limits(num_envs)
        self._seen_reset_count = context.feedback.env_reset_count
        self._batch_episode_count = num_envs  # for the next `collect_episodes`

    def _sample_step_limits(self, count: int) -> np.ndarray:
        """Episode step limits: late rewards barely affect the discounted return of the initial state."""
        draws = self.context.rng.random(count)
        return np.where(draws < FULL_EPISODE_FRACTION, np.inf, self._cutoff_steps * (0.7 + 0.5 * draws))

    def _begin_episodes(self, env_indices: np.ndarray) -> None:
        self._steps[env_indices] = 0
        self._step_limits[env_indices] = self._sample_step_limits(len(env_indices))
        self._conditionings[env_indices] = self.sample_conditionings(len(env_indices))

    def _reset_envs(self, env_indices: np.ndarray) -> None:
        for env_index in env_indices.tolist():
            self._vector_env.reset(env_index)
        self._begin_episodes(env_indices)
        self._seen_reset_count = self.context.feedback.env_reset_count

    def _step_envs(self, act: Act, env_indices: np.ndarray, truncate: bool) -> Rollout:
        """One step of the given environments; the fields have no time axis."""
        context, vector_env = self.context, self._vector_env
        observations = vector_env.observations[env_indices]
        conditionings = self._conditionings[env_indices]
        steps = self._steps[env_indices]
        raw_actions = act(vector_env.observations, self._conditionings, self._steps)[env_indices]
        self._steps[env_indices] = steps + 1
        step = vector_env.step(raw_actions, env_indices, truncate and steps + 1 >= self._step_limits[env_indices])
        context.budget.steps += len(env_indices)
        if context.fixed_weights is not None:
            step = step._replace(rewards=step.rewards @ context.fixed_weights[:, None])
        if self._accumulate_return:
            self._conditionings[env_indices] += context.task.gamma ** steps[:, None] * step.rewards
        if step.done.any():
            self._begin_episodes(env_indices[step.done])
        return Rollout(observations, conditionings, steps, raw_actions, *step)

    def collect(self, length: int, act: Act) -> Rollout | None:
        """Up to `length` steps of every environment; None once the budget is spent."""
        env_indices, rows = np.arange(self.num_envs), []
        if self.context.task.instances and self._seen_reset_count != self.context.feedback.env_reset_count:
            self._reset_envs(env_indices)
        for _ in range(min(length, self.context.budget.steps_left // self.num_envs)):
            if not self.context.on_step():
                return None
            rows.append(self._step_envs(act, env_indices, truncate=True))
        return Rollout(*map(np.array, zip(*rows, strict=True))) if rows else None

    def collect_episodes(self, act: Act) -> Rollout | None:
        """Complete episodes of one policy, concatenated as (steps, 1, ...); None once the budget is spent."""
        active_indices = np.arange(self._batch_episode_count)
        rows, row_env_indices = [], []
        self._reset_envs(active_indices if self.context.task.instances else np.flatnonzero(self._steps))
        while len(active_indices):
            if self.context.budget.steps_left < len(active_indices) or not self.context.on_step():
                return None
            rows.append(self._step_envs(act, active_indices, truncate=False))
            row_env_indices.append(active_indices)
            active_indices = active_indices[~rows[-1].done]
        order = np.concatenate(row_env_indices).argsort(kind="stable")
        self._batch_episode_count = min(
            max(EPISODE_BATCH_STEPS * self._batch_episode_count // len(order), 4), self.num_envs
        )
        return Rollout(*(np.concatenate(field)[order, None] for field in zip(*rows, strict=True)))


class CorrelatedNoise:
    """Temporally correlated action noise: in `episode_fraction` of episodes, a sample is held for several steps.

    Each step's noise keeps its distribution, so action probabilities stay what the policy says they are.
    """

    def __init__(
        self, rng: np.random.Generator, num_envs: int, sample: Callable[[int], np.ndarray], fraction: float
    ) -> None:
        self.episode_fraction = fraction
        self._rng, self._sample = rng, sample
        self._noise = sample(num_envs)
        self._resample_probabilities = np.ones(num_envs)  # per step

    def __call__(self, steps: np.ndarray) -> np.ndarray:
        num_envs = len(steps)
        is_episode_start = steps == 0
        if count := np.count_nonzero(is_episode_start):
            is_correlated = self._rng.random(count) < self.episode_fraction
            self._resample_probabilities[is_episode_start] = np.where(
                is_correlated, 32.0 ** -self._rng.random(count), 1.0
            )
        resample_mask = is_episode_start | (self._rng.random(num_envs) < self._resample_probabilities)
        self._noise[resample_mask] = self._sample(int(resample_mask.sum()))
        return self._noise


def make_action_noise(context: LearnerContext, num_envs: int, fraction: float = 0.5) -> CorrelatedNoise:
    """Gumbel noise for Gumbel-max sampling of discrete actions, or Gaussian noise for continuous ones."""
    actions, rng = context.task.actions, context.rng
    sample = rng.gumbel if actions.discrete else rng.normal
    return CorrelatedNoise(rng, num_envs, lambda count: sample(size=(count, actions.size)).astype(np.float32), fraction)
