"""Statistics over the runs of several seeds."""

from typing import NamedTuple

import numpy as np
import scipy

CONFIDENCE = 0.95


class Band(NamedTuple):
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def compute_confidence_interval(samples: np.ndarray) -> tuple[float, float | None]:
    """The mean, and the half-width of its Student's t confidence interval; None for a single sample."""
    sample_count = len(samples)
    if sample_count == 1:
        return float(samples[0]), None
    std = (samples - samples[0]).std(ddof=1)  # shifted, so that equal samples give exactly 0
    quantile = scipy.special.stdtrit(sample_count - 1, (1 + CONFIDENCE) / 2)
    return float(samples.mean()), float(quantile * std / np.sqrt(sample_count))


def compute_band(curves: np.ndarray) -> Band:
    """Over the first axis: the mean, between the worst and the best seed."""
    return Band(curves.mean(axis=0), curves.min(axis=0), curves.max(axis=0))


def resample_curves(curves: list[tuple[np.ndarray, np.ndarray]], point_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Resamples step functions (x, y) on one geometric grid, from the largest first x to the largest last x.

    Interpolation is a zero-order hold, so no curve shows a result before its x.
    """
    first, last = (max(max(x[end] for x, _ in curves), 1e-9) for end in (0, -1))
    grid = np.unique(np.geomspace(first, last, point_count).clip(first, last))
    return grid, np.array([y[np.searchsorted(x, grid, side="right") - 1] for x, y in curves])
