"""Standard errors of mean returns. `returns` has shape (episodes, objectives), in the order in which episodes began."""

import numpy as np
import scipy

from paretoboard.analysis.dominance import SIGNIFICANT_DIGITS

BATCH_COUNT = 16  # for batch means
MIN_SERIES_LENGTH = 2 * BATCH_COUNT  # a shorter series says little about its own correlation
DRIFT_T_STATISTIC = 6.0
DRIFT_STANDARD_ERRORS = 4.0


def compute_mean(returns: np.ndarray) -> np.ndarray:
    """Taken about the first episode, so that equal episodes give exactly their own return."""
    return returns[0] if len(returns) == 1 else returns[0] + (returns - returns[0]).mean(axis=0)


def compute_deviations(returns: np.ndarray) -> np.ndarray:
    """From the mean. They are exactly 0 on an objective whose returns differ by floating-point rounding at most."""
    deviations = returns - compute_mean(returns)
    return deviations * (np.abs(deviations).max(axis=0) > 10.0**-SIGNIFICANT_DIGITS * np.abs(returns[0]))


def compute_iid_stderr(returns: np.ndarray) -> np.ndarray:
    """For two or more independent episodes."""
    episode_count = len(returns)
    return np.sqrt(np.square(compute_deviations(returns)).sum(axis=0) / (episode_count - 1) / episode_count)


def add_tail_allowance(stderr: np.ndarray, max_deviation: np.ndarray, episode_count: int) -> np.ndarray:
    """Widens `stderr` for events of size `max_deviation` that the sample may hold too few of.

    An event that n episodes all missed can still have probability 3 / n (the rule of three, at 95%). On Gaussian
    returns the allowance is about Student's correction for a small sample, and it vanishes in a large one.
    """
    return np.hypot(stderr, 1.5 * max_deviation / episode_count)


def compute_autocorrelations(returns: np.ndarray) -> np.ndarray:
    """(lags, objectives), from lag 0. All 0 for a constant objective."""
    spectrum = np.fft.rfft(compute_deviations(returns), 2 * len(returns), axis=0)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2, axis=0)[: len(returns)]
    return covariances / np.where(covariances[0] > 0, covariances[0], 1)


def is_autocorrelated(returns: np.ndarray) -> bool:
    """Whether consecutive episodes are significantly alike on some objective."""
    if len(returns) < MIN_SERIES_LENGTH:
        return False
    return bool((compute_autocorrelations(returns)[1] > 4 / np.sqrt(len(returns))).any())


def compute_effective_sample_size(returns: np.ndarray) -> np.ndarray:
    """By Geyer's (1992) initial positive sequence, and never above the episode count."""
    pair_count = len(returns) // 2
    pair_sums = compute_autocorrelations(returns)[: 2 * pair_count].reshape(pair_count, 2, -1).sum(axis=1)
    autocorrelation_time = 2 * (pair_sums * (pair_sums > 0).cumprod(axis=0)).sum(axis=0) - 1
    return len(returns) / np.maximum(autocorrelation_time, 1)


def compute_correlated_stderr(returns: np.ndarray, copy_indices: np.ndarray | None = None) -> np.ndarray:
    """For episodes that may depend on earlier ones, and on which copy of the environment played them.

    The largest of three estimates: by effective sample size, by batch means, and clustered by copy.
    """
    episode_count = len(returns)
    stderr = compute_iid_stderr(returns) * np.sqrt(episode_count / compute_effective_sample_size(returns))
    if episode_count >= MIN_SERIES_LENGTH:
        stderr = np.maximum(stderr, compute_iid_stderr(_compute_batch_means(returns)))
    if copy_indices is not None and (copy_count := len(np.unique(copy_indices))) > 1:
        cluster_sums = np.zeros((copy_indices.max() + 1, returns.shape[1]))
        np.add.at(cluster_sums, copy_indices, compute_deviations(returns))
        variance = np.square(cluster_sums).sum(axis=0) * copy_count / (copy_count - 1)
        student_factor = scipy.special.stdtrit(copy_count - 1, 0.975) / 1.96
        stderr = np.maximum(stderr, student_factor * np.sqrt(variance) / episode_count)
    return stderr


def detect_drift(returns: np.ndarray) -> np.ndarray:
    """Mask of the objectives whose batch means have a linear trend that is both significant and large."""
    if len(returns) < MIN_SERIES_LENGTH:
        return np.zeros(returns.shape[1], dtype=bool)
    means = _compute_batch_means(compute_deviations(returns))
    positions = np.linspace(-0.5, 0.5, BATCH_COUNT)
    change = positions @ means / (positions @ positions)  # from the first batch to the last
    residual_std = (means - np.outer(positions, change)).std(axis=0, ddof=2)
    significant = np.abs(change) * np.sqrt(positions @ positions) > DRIFT_T_STATISTIC * residual_std
    # A cycle that nearly divides the batch length leaves a trend that is tiny, but perfectly straight.
    stderr = compute_iid_stderr(returns) * np.sqrt(len(returns) / compute_effective_sample_size(returns))
    return significant & (np.abs(change) > DRIFT_STANDARD_ERRORS * stderr)


def _compute_batch_means(returns: np.ndarray) -> np.ndarray:
    return np.array([compute_mean(batch) for batch in np.array_split(returns, BATCH_COUNT)])
