"""Quality indicators of a front."""

import sys

import moocore
import numpy as np
import scipy

from paretoboard.analysis.coverage import find_corner_weights
from paretoboard.analysis.weights import make_integration_weights

# By objective count, the maximum number of points for which the exact hypervolume takes well under a second.
MAX_EXACT_POINTS = {2: 10**7, 3: 10**6, 4: 20_000, 5: 1_500, 6: 400, 7: 120, 8: 60, 9: 35}
DEFAULT_MAX_EXACT_POINTS = 12
MAX_MOOCORE_OBJECTIVES = 31
MAX_UNION_SAMPLES = 4096
MAX_CORNER_POINTS = {2: 5_000, 3: 2_000, 4: 200, 5: 64}  # likewise, for enumerating corner weights


def compute_hypervolume(values: np.ndarray, reference: np.ndarray) -> tuple[float, bool]:
    """The volume between the front and the reference point, and whether it is exact."""
    reference = np.asarray(reference, dtype=float)
    dominating = values[(values > reference).all(axis=1)]
    if len(dominating) == 0:
        return 0.0, True
    sample_count = int(np.clip(2e8 / dominating.size, 256, 2**16))
    is_exact = len(dominating) <= MAX_EXACT_POINTS.get(len(reference), DEFAULT_MAX_EXACT_POINTS)
    if len(reference) > MAX_MOOCORE_OBJECTIVES:
        volume = _estimate_union_volume(dominating - reference, min(sample_count, MAX_UNION_SAMPLES))
        is_exact = len(dominating) == 1
    elif is_exact:
        volume = moocore.hypervolume(dominating, ref=reference, maximise=True)
    else:
        volume = moocore.hv_approx(dominating, ref=reference, maximise=True, nsamples=sample_count)
    # A product of many large ranges overflows, and JSON has no infinity.
    return (float(volume), is_exact) if np.isfinite(volume) else (sys.float_info.max, False)


def _estimate_union_volume(corners: np.ndarray, sample_count: int) -> float:
    """Of the boxes from the origin to each row. Karp and Luby's estimator: its error does not grow with dimension."""
    rng = np.random.default_rng(0)
    log_volumes = np.log(corners).sum(axis=1)
    boxes = rng.choice(len(corners), sample_count, p=scipy.special.softmax(log_volumes))
    samples = corners[boxes] * rng.random((sample_count, corners.shape[1]))
    cover_counts = np.array([(corners >= sample).all(axis=1).sum() for sample in samples])
    with np.errstate(over="ignore"):
        return float(np.exp(scipy.special.logsumexp(log_volumes) + np.log((1 / cover_counts).mean())))


def compute_best_utilities(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each weight, the utility of the best row."""
    chunks = np.array_split(values, len(values) // 2048 + 1)
    return np.max([(chunk @ weights.T).max(axis=0) for chunk in chunks], axis=0)


def compute_expected_utility(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The expected utility metric (EUM): the mean best linear utility over `weights`, by default the simplex."""
    if weights is None:
        weights = make_integration_weights(values.shape[1])
    return float(compute_best_utilities(values, weights).mean())


def compute_maximum_utility_loss(values: np.ndarray, reference: np.ndarray) -> tuple[float, bool]:
    """The maximum utility loss (MUL) against the `reference` front over all linear weights, and whether it is exact."""
    objective_count = values.shape[1]
    is_exact = len(values) <= MAX_CORNER_POINTS.get(objective_count, 0)
    if is_exact:
        weights = find_corner_weights(values)
    else:
        weights = np.vstack([np.eye(objective_count), make_integration_weights(objective_count)])
    losses = compute_best_utilities(reference, weights) - compute_best_utilities(values, weights)
    return max(0.0, float(losses.max())), is_exact


def compute_igd(values: np.ndarray, reference: np.ndarray) -> float:
    """Inverted generational distance: the mean distance from a row of `reference` to the nearest of `values`."""
    return float(scipy.spatial.KDTree(values).query(reference)[0].mean())  # moocore's compares all pairs


def compute_sparsity(front: np.ndarray) -> float:
    """The mean squared gap between neighbours in a Pareto coverage set, summed over objectives (Xu et al. 2020)."""
    return float(np.square(np.diff(np.sort(front, axis=0), axis=0)).sum() / max(len(front) - 1, 1))
