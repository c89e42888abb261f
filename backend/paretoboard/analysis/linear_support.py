"""Optimistic linear support: bounds for all weights from the optima of a few (Roijers et al. 2015)."""

import numpy as np
import scipy

from paretoboard.analysis.coverage import find_corner_weights

MAX_CORNER_OBJECTIVES = 6  # beyond this the corners are too many to enumerate
MAX_CORNERS = 400  # each costs a linear programme


def compute_utility_upper_bound(solved_weights: np.ndarray, utilities: np.ndarray, weights: np.ndarray) -> float:
    """An upper bound on any policy's utility under `weights`, given the optimal `utilities` of `solved_weights`."""
    scale = np.abs(utilities).max() or 1.0
    result = scipy.optimize.linprog(-weights, A_ub=solved_weights, b_ub=utilities / scale, bounds=(None, None))
    return -result.fun * scale if result.success else np.inf


def find_max_improvement(solved_weights: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
    """The corner weight with the largest possible improvement on `values`, and that improvement.

    It bounds the utility loss under every weight, if `values` holds the optimum for each of `solved_weights`.
    It is infinite until each objective has been solved alone, or if there are too many corners to evaluate.
    """
    corners = find_corner_weights(values)
    utilities = (solved_weights @ values.T).max(axis=1)
    candidates = corners[:: len(corners) // MAX_CORNERS + 1]
    upper_bounds = np.array([compute_utility_upper_bound(solved_weights, utilities, corner) for corner in candidates])
    improvements = upper_bounds - (candidates @ values.T).max(axis=1)
    max_improvement = max(float(improvements.max()), 0.0) if len(candidates) == len(corners) else np.inf
    return candidates[improvements.argmax()], max_improvement
