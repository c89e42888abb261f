"""Sampling of the weight vectors on which a conditioned agent is trained and evaluated."""

import numpy as np

from paretoboard.algorithms.common.context import SNAPSHOT_FRACTION, LearnerContext, Snapshot
from paretoboard.algorithms.common.rollouts import Rollout
from paretoboard.analysis.coverage import find_corner_weights
from paretoboard.analysis.weights import make_even_weights, to_simplex
from paretoboard.policies.agent import Agent

SHARED_SCALE_RATIO = 4.0  # objectives within this factor of the median magnitude share one scale
FOCUS_FRACTION = 0.7
FOCUS_CONCENTRATION = 60  # of a Dirichlet distribution: a std of about 0.06 per weight


def estimate_objective_scale(rollout: Rollout, gamma: float) -> np.ndarray:
    """Returns each objective's return magnitude, (objectives,), so that (300, 0.02) trains like (1, 1)."""
    mean_episode_length = rollout.done.size / max(rollout.done.sum(), 1)
    horizon = min(mean_episode_length, 1 / max(1 - gamma, 1e-2))
    rewards = np.abs(rollout.rewards.reshape(-1, rollout.rewards.shape[-1]))
    magnitudes = np.maximum(rewards.max(axis=0), horizon * rewards.mean(axis=0))
    if not magnitudes.any():
        return np.ones_like(magnitudes)
    median_magnitude = np.exp(np.median(np.log(magnitudes[magnitudes > 0])))
    ratio = np.where(magnitudes > 0, magnitudes / median_magnitude, 1)
    return median_magnitude * ratio / ratio.clip(1 / SHARED_SCALE_RATIO, SHARED_SCALE_RATIO)


class WeightSampler:
    """Samples weight vectors, which apply to unscaled rewards."""

    def __init__(self, context: LearnerContext, scale: np.ndarray) -> None:
        self.context = context
        self.scale = scale
        self.objective_count = len(scale)

    def sample_weights(self, count: int) -> np.ndarray:
        """Returns (count, objectives): uniform on the raw or scaled simplex, with extra mass on edges and corners."""
        if self.objective_count == 1:
            return np.ones((count, 1), dtype=np.float32)
        rng = self.context.rng
        mixture_draws = rng.random((count, 2))
        weights = rng.standard_exponential((count, self.objective_count)) ** np.where(mixture_draws[:, :1] < 0.3, 4, 1)
        weights = np.where(mixture_draws[:, 1:] < 0.5, weights / self.scale, weights)
        if self.context.config.focus is not None:
            focus_weights = rng.gamma(
                FOCUS_CONCENTRATION * to_simplex(self.context.config.focus * self.scale) + 0.1, size=weights.shape
            )
            weights = np.where(rng.random((count, 1)) < FOCUS_FRACTION, focus_weights / self.scale, weights)
        return to_simplex(weights + 1e-30).astype(np.float32)

    def make_snapshot(self, agent: Agent, fraction: float = SNAPSHOT_FRACTION) -> Snapshot:
        """Fixed probe weights, for comparing checkpoints, plus as many sampled ones as the evaluation budget allows."""
        context = self.context
        if context.fixed_weights is not None:
            return context.make_baseline_snapshot(agent)
        max_probe_count = int(np.clip(context.budget.expected_steps // 2_000, self.objective_count + 1, 50))
        probe_weights = make_even_weights(self.objective_count, min(max_probe_count, 1 + 4 * self.objective_count))
        extra_count = min(
            context.count_affordable_policies(len(probe_weights) + 2, fraction) - len(probe_weights),
            64 * self.objective_count,
        )
        extra_weights = self.sample_weights(extra_count).astype(float)
        # Corner weights, where two policies tie, have the largest possible improvement.
        if 1 < len(context.feedback.front) <= 64 and self.objective_count <= 3:
            corner_weights = context.rng.permutation(find_corner_weights(context.feedback.front))[: extra_count // 2]
            extra_weights[: len(corner_weights)] = corner_weights
        focus = [] if context.config.focus is None else [context.config.focus]
        return Snapshot(
            agent, np.vstack([probe_weights, *focus, to_simplex(extra_weights)]), probe_count=len(probe_weights)
        )
