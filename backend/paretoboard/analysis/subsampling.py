"""Representative subsets of a large front."""

import numpy as np

from paretoboard.analysis.dominance import normalise_values
from paretoboard.analysis.weights import make_even_weights


def subsample_front(values: np.ndarray, count: int) -> np.ndarray:
    """Indices, ascending, of the `count` most important rows."""
    return np.arange(len(values)) if len(values) <= count else np.sort(rank_by_importance(values, count))


def rank_by_importance(values: np.ndarray, count: int) -> list[int]:
    """The first `count` rows: greedily by gain in expected linear utility, then by farthest-point sampling."""
    points = normalise_values(values)
    weights = make_even_weights(values.shape[1], 256)
    utilities = np.hstack([points @ weights.T, values @ weights.T / max(np.ptp(values, axis=0).mean(), 1e-300)])
    selected = [int(utilities.mean(axis=1).argmax())]
    best_utilities = utilities[selected[0]]
    min_distances = np.full(len(points), np.inf)
    has_utility_gain = True
    while len(selected) < count:
        min_distances = np.minimum(min_distances, np.linalg.norm(points - points[selected[-1]], axis=1))
        min_distances[selected[-1]] = -1
        if has_utility_gain:
            gain = (utilities - best_utilities).clip(0).sum(axis=1)
            has_utility_gain = gain.max() > 0
        selected.append(int((gain if has_utility_gain else min_distances).argmax()))
        best_utilities = np.maximum(best_utilities, utilities[selected[-1]])
    return selected
