"""A held-out sample's standard errors, and whether its value can be relied on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from paretoboard.analysis.standard_errors import (
    MIN_SERIES_LENGTH,
    add_tail_allowance,
    compute_correlated_stderr,
    compute_deviations,
    compute_effective_sample_size,
    compute_iid_stderr,
    detect_drift,
    is_autocorrelated,
)
from paretoboard.environments.task import Task
from paretoboard.training.evaluation import Evaluation

MIN_EPISODES = 5
MIN_CONSTANT_EPISODES = 60  # over all policies: then, at 95%, fewer than 5% of episodes deviate (the rule of three)
MIN_EFFECTIVE_EPISODES = 10  # of an autocorrelated series
MIN_UNPOOLED_EPISODES = 200  # from this count on, a policy's standard errors use only its own episodes


class PooledStatistics(NamedTuple):
    """Over all held-out episodes of a run."""

    episode_count: int
    max_deviation: np.ndarray  # (objectives,): of any episode's return from its policy's mean
    max_undiscounted_deviation: np.ndarray

    @classmethod
    def from_evaluations(cls, evaluations: Sequence[Evaluation]) -> "PooledStatistics":
        discounted = [evaluation.discounted for evaluation in evaluations]
        undiscounted = [evaluation.undiscounted for evaluation in evaluations if evaluation.undiscounted is not None]
        return cls(sum(map(len, discounted)), _find_max_deviation(discounted), _find_max_deviation(undiscounted))


def assess_evaluation(
    evaluation: Evaluation, task: Task, pooled: PooledStatistics, env_indices: np.ndarray | None
) -> Evaluation:
    """A copy with the final standard errors and `unconfirmed_reason`. Consecutive episodes need `env_indices`."""
    is_correlated = env_indices is not None or (task.needs_probing and is_autocorrelated(evaluation.discounted))

    def estimate_stderr(returns: np.ndarray | None, pooled_deviation: np.ndarray) -> np.ndarray | None:
        if returns is None or len(returns) < 2:
            return None
        stderr = compute_correlated_stderr(returns, env_indices) if is_correlated else compute_iid_stderr(returns)
        deviation = pooled_deviation if len(returns) < MIN_UNPOOLED_EPISODES else _find_max_deviation([returns])
        return add_tail_allowance(stderr, deviation, len(returns))

    is_solved = evaluation.expected is not None
    return replace(
        evaluation,
        unconfirmed_reason=None if is_solved else _find_unconfirmed_reason(evaluation, task, pooled, is_correlated),
        final_stderr=estimate_stderr(evaluation.discounted, pooled.max_deviation),
        final_undiscounted_stderr=estimate_stderr(evaluation.undiscounted, pooled.max_undiscounted_deviation),
    )


def _find_unconfirmed_reason(
    evaluation: Evaluation, task: Task, pooled: PooledStatistics, is_correlated: bool
) -> str | None:
    returns, episode_count = evaluation.discounted, evaluation.episode_count
    remedy = f"raise {'evaluation_steps, ' * bool(task.evaluation_steps)}max_seconds or max_steps"

    def get_objective_name(mask: np.ndarray) -> str:
        index = int(mask.argmax())
        return repr(task.objective_names[index]) if task.objective_names else f"objective {index + 1}"

    min_episodes = MIN_SERIES_LENGTH if task.dependence.carries_state else MIN_EPISODES
    if episode_count < min_episodes:
        cause = ", since the environment carries state across resets" * task.dependence.carries_state
        return f"the budget allowed {episode_count} of the {min_episodes} held-out episodes needed{cause}; {remedy}"
    if is_correlated and (drifting := detect_drift(returns)).any():
        return (
            f"the environment carries state across resets, and {get_objective_name(drifting)} drifts over "
            f"{episode_count:,} consecutive episodes; clear that state in reset()"
        )
    if is_correlated and episode_count >= MIN_SERIES_LENGTH:
        effective_counts = compute_effective_sample_size(returns)
        if (too_few := effective_counts < MIN_EFFECTIVE_EPISODES).any():
            return (
                f"the environment carries state across resets, so for {get_objective_name(too_few)} {episode_count:,} "
                f"consecutive episodes count as only {effective_counts.min():.0f} independent ones; "
                f"clear that state in reset(), or {remedy}"
            )
    if pooled.episode_count < MIN_CONSTANT_EPISODES and (constant := pooled.max_deviation == 0).any():
        declaration = ", or declare deterministic=True" * bool(task.needs_probing and constant.all())
        return (
            f"{get_objective_name(constant)} showed no variation in {pooled.episode_count} episodes, "
            f"which is too few to rule out a rare event; {remedy}{declaration}"
        )
    return None


def _find_max_deviation(samples: Sequence[np.ndarray]) -> np.ndarray:
    return np.max([np.abs(compute_deviations(returns)).max(axis=0) for returns in samples] or [0.0], axis=0)
