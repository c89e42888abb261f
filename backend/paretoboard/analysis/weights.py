"""Weight vectors: non-negative, summing to 1."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from paretoboard.errors import InputError


def to_simplex(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=-1, keepdims=True)


def validate_weights(weights: Sequence[float], objective_count: int, field: str) -> np.ndarray:
    array = np.asarray(weights, dtype=float)
    if len(array) != objective_count:
        raise InputError(field, f"expected {objective_count} weights, one per objective, but got {len(array)}")
    if (array < 0).any():
        raise InputError(field, f"weights cannot be negative, but weight {array.argmin()} is {array.min():g}")
    if not array.any():
        raise InputError(field, "at least one weight must be above zero, but all are 0")
    return to_simplex(array / array.max())  # dividing first keeps the sum of huge weights finite


@cache
def make_even_weights(objective_count: int, count: int) -> np.ndarray:
    """The unit vectors, then a fixed uniform sample of the simplex (a regular grid for two objectives)."""
    corners = np.eye(objective_count)
    interior_count = max(count - objective_count, 0)
    if objective_count == 2:
        first_weights = np.arange(1, interior_count + 1) / (interior_count + 1)
        return np.vstack([corners, np.column_stack([first_weights, 1 - first_weights])])
    return np.vstack([corners, np.random.default_rng(0).dirichlet(np.ones(objective_count), interior_count)])


def make_riesz_weights(objective_count: int, count: int) -> np.ndarray:
    """The unit vectors, then weights that minimise the Riesz s-energy (Blank et al. 2021)."""
    if objective_count == 2 or count <= objective_count:
        return make_even_weights(objective_count, count)
    from pymoo.util.ref_dirs import get_reference_directions  # takes half a second to import

    directions = to_simplex(get_reference_directions("energy", objective_count, count, seed=1).round(6))
    inner = directions[np.argsort(directions.max(axis=1))[: count - objective_count]]
    return np.vstack([np.eye(objective_count), inner])


@cache
def make_integration_weights(objective_count: int) -> np.ndarray:
    """Equally weighted quadrature points for an expectation over the simplex."""
    if objective_count == 2:
        first_weights = (np.arange(1_000) + 0.5) / 1_000
        return np.column_stack([first_weights, 1 - first_weights])
    samples = np.random.default_rng(0).dirichlet(np.ones(objective_count), 4_096 // objective_count)
    return np.vstack([np.roll(samples, shift, axis=1) for shift in range(objective_count)])  # cyclic symmetry


def sweep_weight(weights: np.ndarray, objective: int, positions: np.ndarray) -> np.ndarray:
    """`weights` with that of `objective` set to each of `positions`, and the others in fixed proportion."""
    unit_vector = np.eye(len(weights))[objective]
    others = weights * (1 - unit_vector)
    others = to_simplex(others if others.any() else 1 - unit_vector)
    return positions[:, None] * unit_vector + (1 - positions[:, None]) * others
