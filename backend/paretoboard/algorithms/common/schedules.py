"""PPO's and DQN's hyperparameters as functions of training progress (0 to 1), the settings and the reward regime."""

from typing import NamedTuple

import numpy as np

from paretoboard.algorithms.common.returns import cap_training_gamma
from paretoboard.algorithms.settings import DQNSettings, PPOSettings

# Piecewise-linear schedules, as (progress, values).
ENTROPY_SCHEDULE = [0, 0.25, 0.4, 0.45, 0.7, 1], [1, 0.6, 0.2, 1.5, 0.3, 0]  # the restart leaves local optima
LOG_STD_SCHEDULE = [0, 0.5, 1], [0.5, -0.8, -2]
CORRELATED_NOISE_SCHEDULE = [0, 0.25, 0.7, 0.75], [1, 0.3, 0.3, 0]
ROLLOUT_GROWTH_INTERVAL = [0.1, 0.5]
GAMMA_ANNEALING_INTERVAL = [0.2, 0.45]


def compute_entropy_decay(progress: float) -> float:
    return (1 - progress) ** 2


def compute_entropy_scale(settings: PPOSettings, progress: float, is_dense: bool) -> float:
    if settings.entropy_schedule == "warm-restart" and not is_dense:
        return float(np.interp(progress, *ENTROPY_SCHEDULE))
    scale = 1.0 if settings.entropy_schedule == "constant" else compute_entropy_decay(progress)
    return settings.dense_entropy_scale * scale if is_dense else scale


def compute_correlated_noise_fraction(settings: PPOSettings, progress: float, is_dense: bool) -> float:
    return 0.0 if is_dense else settings.correlated_noise * float(np.interp(progress, *CORRELATED_NOISE_SCHEDULE))


def compute_training_gamma(settings: PPOSettings, gamma: float, progress: float, is_dense: bool) -> float:
    """Starts with a longer horizon: at `gamma`, a new goal's inefficient route would lose to a worse, nearer goal."""
    if not is_dense:
        inverse_factor = float(np.interp(progress, GAMMA_ANNEALING_INTERVAL, [1 / settings.gamma_annealing, 1]))
        gamma = 1 - (1 - gamma) * inverse_factor
    return cap_training_gamma(gamma, settings.max_training_gamma)


def compute_max_log_std(settings: PPOSettings, progress: float) -> float:
    """Annealing makes the sampled policy converge to the mean action, which is what is evaluated."""
    return float(np.interp(progress, *LOG_STD_SCHEDULE)) if settings.log_std_annealing else np.inf


def compute_rollout_growth(settings: PPOSettings, segment_progress: float) -> float:
    return float(np.interp(segment_progress, ROLLOUT_GROWTH_INTERVAL, [1, settings.rollout_growth]))


class ExplorationConfig(NamedTuple):
    """DQN's settings whose defaults depend on the reward regime."""

    correlated_noise: float
    min_epsilon: float
    epsilon_decay: float
    reward_scale: float
    snapshot_ratio: float  # training steps per evaluation step

    def compute_epsilon(self, progress: float) -> float:
        return max(self.min_epsilon, 1 - self.epsilon_decay * progress)


def resolve_exploration(settings: DQNSettings, is_dense: bool) -> ExplorationConfig:
    """With dense rewards one action changes the return so little that, unscaled, gradient noise would hide it."""
    if is_dense:
        config = ExplorationConfig(0, min_epsilon=0.1, epsilon_decay=30, reward_scale=30, snapshot_ratio=6)
    else:
        config = ExplorationConfig(
            settings.correlated_noise, min_epsilon=0.2, epsilon_decay=3, reward_scale=1, snapshot_ratio=2
        )
    if settings.noisy:
        config = config._replace(min_epsilon=0.0)
    overrides = settings.model_dump(include={"min_epsilon", "epsilon_decay", "reward_scale"}, exclude_none=True)
    return config._replace(**overrides)
