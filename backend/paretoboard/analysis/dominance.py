"""Pareto dominance."""

import moocore
import numpy as np

SIGNIFICANT_DIGITS = 12  # sums of the same rewards in another order differ only in later digits


def quantize_values(values: np.ndarray) -> np.ndarray:
    """Values on a per-objective scale of 1, with rounding noise removed."""
    magnitude = np.abs(values).max(axis=0, initial=0)
    return (
        np.round(values / np.where(magnitude > 0, magnitude, 1), SIGNIFICANT_DIGITS) + 0.0
    )  # + 0.0 turns -0.0 into 0.0


def find_pareto_front(values: np.ndarray) -> np.ndarray:
    """Mask of the rows that no other row dominates. Equal rows are all kept."""
    if len(values) == 0:
        return np.zeros(0, dtype=bool)
    if values.shape[1] == 1:
        return quantize_values(values)[:, 0] == quantize_values(values).max()
    return moocore.is_nondominated(quantize_values(values), maximise=True, keep_weakly=True)


def find_pareto_coverage(values: np.ndarray) -> np.ndarray:
    """Indices, ascending, of the first row for each distinct undominated value."""
    front = np.flatnonzero(find_pareto_front(values))
    return front[find_distinct_rows(values[front])]


def find_distinct_rows(values: np.ndarray) -> np.ndarray:
    """Indices, ascending, of the first of each group of equal rows."""
    return np.sort(group_equal_rows(values)[0])


def group_equal_rows(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each group of equal rows, and each row's group. Faster than `np.unique` along an axis."""
    quantized = quantize_values(values)
    order = np.lexsort(quantized.T[::-1])
    starts_group = np.ones(len(values), dtype=bool)
    starts_group[1:] = (quantized[order[1:]] != quantized[order[:-1]]).any(axis=1)
    groups = np.empty(len(values), dtype=np.int64)
    groups[order] = starts_group.cumsum() - 1
    return order[starts_group], groups


def is_weakly_dominated(values: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Mask of the rows that some row of `by` equals or dominates."""
    is_dominated = np.zeros(len(values), dtype=bool)
    for row in by:
        is_dominated |= (values <= row).all(axis=1)
    return is_dominated


def normalise_values(values: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """Min-max scaling by `reference`, which defaults to `values`. A constant objective is only shifted."""
    reference = values if reference is None else reference
    return (values - reference.min(axis=0)) / compute_ranges(reference)


def compute_ranges(values: np.ndarray) -> np.ndarray:
    """Each objective's max minus min, or 1 if it is constant, so that it is safe to divide by."""
    return np.where(np.ptp(quantize_values(values), axis=0) > 0, np.ptp(values, axis=0), 1.0)


def dominates_significantly(value: np.ndarray, other: np.ndarray, stderr: np.ndarray) -> bool:
    """Better by over 4 `stderr` on one objective, and worse by at most 2 on any. `stderr` is the difference's."""
    return bool((value - other > 4 * stderr).any() and (value - other >= -2 * stderr).all())
