"""Estimators of vector returns. Time is the first axis and objectives are the last."""

import numpy as np
from scipy.signal import lfilter

MAX_TRAINING_GAMMA = 0.995  # bootstrapping without a discount need not converge
LEARNING_RATE_DECAY = 0.97


def anneal_learning_rate(rate: float, progress: float, decay: float = LEARNING_RATE_DECAY) -> float:
    """Linear annealing, from `rate` to `rate * (1 - decay)`."""
    return rate * (1 - decay * progress)


def cap_training_gamma(gamma: float, max_gamma: float = MAX_TRAINING_GAMMA) -> float:
    return min(gamma, max_gamma)


def compute_gae(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    terminated: np.ndarray,
    done: np.ndarray,
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """GAE (Schulman et al. 2016), as (time, num_envs, objectives). A truncated episode still bootstraps."""
    advantages = rewards + gamma * next_values * ~terminated[..., None] - values
    trace_decay = gamma * gae_lambda * ~done[..., None]
    for time in reversed(range(len(rewards) - 1)):
        advantages[time] += trace_decay[time] * advantages[time + 1]
    return advantages


def compute_n_step_returns(
    rewards: np.ndarray, terminated: np.ndarray, done: np.ndarray, gamma: float, n: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the discounted sums of 1 to `n` rewards, each sum's last time index, and its bootstrap discount.

    Each is (time, num_envs, n, ...). Where the episode or the rollout ends sooner, the last sum is repeated.
    """
    times, env_indices = np.arange(len(done))[:, None], np.arange(done.shape[1])
    reward_sums, last_times = [rewards], [np.broadcast_to(times, done.shape)]
    for offset in range(1, n):
        continues = ~done[last_times[-1], env_indices] & (last_times[-1] < len(rewards) - 1)
        last_times.append(last_times[-1] + continues)
        reward_sums.append(
            reward_sums[-1] + gamma**offset * rewards[last_times[-1], env_indices] * continues[..., None]
        )
    stacked_times = np.stack(last_times, axis=2)
    return (
        np.stack(reward_sums, axis=2),
        stacked_times,
        gamma ** (stacked_times - times[..., None] + 1) * ~terminated[stacked_times, env_indices[:, None]],
    )


def compute_returns_to_go(rewards: np.ndarray, gamma: float) -> np.ndarray:
    """For each step of one episode, the discounted sum of the rewards from there on."""
    return lfilter([1], [1, -gamma], rewards[::-1], axis=0)[::-1]
