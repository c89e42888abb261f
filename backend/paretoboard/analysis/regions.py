"""The regions of the weight simplex in which each policy is optimal."""

from dataclasses import dataclass

import numpy as np
import scipy

from paretoboard.analysis.coverage import compute_upper_envelope
from paretoboard.analysis.front import Front
from paretoboard.analysis.utilities import Chebyshev, Linear
from paretoboard.analysis.weights import make_integration_weights, to_simplex
from paretoboard.errors import InputError


@dataclass
class Region:
    row: int
    share: float  # the fraction of the simplex, named as in the REST API
    vertices: np.ndarray | None  # of an interval or a polygon, as weights; None beyond three objectives


def compute_weight_regions(front: Front, normalised: bool) -> list[Region]:
    """One region for each value of the convex coverage set. Fractions are sampled beyond three objectives."""
    rows = front.ccs_rows
    points = (front.normalised if normalised else front.values)[rows]
    if front.objective_count > 3:
        weights = make_integration_weights(front.objective_count)
        optimal_indices = np.concatenate([(chunk @ points.T).argmax(axis=1) for chunk in np.array_split(weights, 16)])
        fractions = np.bincount(optimal_indices, minlength=len(rows)) / len(weights)
        return [Region(int(row), float(fraction), None) for row, fraction in zip(rows, fractions, strict=True)]
    corners, best_indices = compute_upper_envelope(points)
    region_indices = np.concatenate(best_indices).astype(int)
    vertices = corners.repeat([len(tied) for tied in best_indices], axis=0)
    vertex_counts = np.bincount(region_indices, minlength=len(rows))
    vertex_sums = np.column_stack([np.bincount(region_indices, column, len(rows)) for column in vertices.T])
    centroids = vertex_sums / vertex_counts.clip(1)[:, None]
    radial_vectors = vertices - centroids[region_indices]
    if front.objective_count == 3:
        sort_keys = np.arctan2(radial_vectors[:, 1], radial_vectors[:, 0])
    else:
        sort_keys = radial_vectors[:, 0]
    order = np.lexsort([sort_keys, region_indices])
    polygons = np.split(vertices[order], vertex_counts.cumsum()[:-1])
    return [
        Region(int(row), _compute_simplex_fraction(polygon), polygon)
        for row, polygon in zip(rows, polygons, strict=True)
        if len(polygon)
    ]


def _compute_simplex_fraction(vertices: np.ndarray) -> float:
    x, y = vertices[:, 0], vertices[:, 1]
    if vertices.shape[1] == 2:
        return float(x[-1] - x[0])
    # The shoelace formula, without its factor of 1/2, which is also the area of the projected simplex.
    return float(abs(x[:-1] @ y[1:] - x[1:] @ y[:-1] + x[-1] * y[0] - x[0] * y[-1]))


def find_selecting_utility(front: Front, row: int, normalised: bool) -> Linear | Chebyshev:
    """A utility whose optimum is `row`: linear if `row` is in the convex coverage set, else Chebyshev."""
    if not front.pareto[row]:
        raise InputError(
            "policy_id", "another policy is at least as good on every objective, so no preference picks it"
        )
    scale = 1 if normalised else front.span
    if front.ccs[row]:
        weights = _find_max_margin_weights(front.normalised[row] - front.normalised[front.ccs_rows])
        return Linear(kind="linear", weights=to_simplex(weights / scale).tolist(), normalised=normalised)
    ideal_distances = (front.ideal - front.values[front.pareto]) / front.span
    min_distances = np.where(ideal_distances > 0, ideal_distances, 1).min(axis=0)
    weights = 1 / np.maximum((front.ideal - front.values[row]) / front.span, min_distances / 2)
    return Chebyshev(kind="chebyshev", weights=to_simplex(weights / scale).tolist(), normalised=normalised)


def find_chebyshev_centre(normals: np.ndarray, offsets: np.ndarray | float = 0.0) -> tuple[np.ndarray, float]:
    """The centre and radius of the largest ball in the simplex with `normals @ w + offsets >= 0`; negative if none."""
    objective_count = normals.shape[1]
    offsets = np.append(np.zeros(len(normals)) + offsets, np.zeros(objective_count))
    normals = np.vstack([normals, np.eye(objective_count)])
    norms = np.linalg.norm(normals - normals.mean(axis=1, keepdims=True), axis=1).clip(1e-12)
    result = scipy.optimize.linprog(
        np.append(np.zeros(objective_count), -1),
        np.column_stack([-normals / norms[:, None], np.ones(len(normals))]),
        (offsets / norms).clip(-10, 10),
        np.append(np.ones(objective_count), 0)[None],
        [1],
        bounds=(None, None),
    )
    if not result.success:
        return np.full(objective_count, 1 / objective_count), -1.0
    return result.x[:-1], float(result.x[-1])


def _find_max_margin_weights(differences: np.ndarray) -> np.ndarray:
    """Constraint generation, nearest rows first, since only neighbours bound the region."""
    distances = np.linalg.norm(differences, axis=1)
    differences = differences[distances > 1e-10][np.argsort(distances[distances > 1e-10])]
    active_rows = np.arange(min(len(differences), 64))
    while True:
        weights = find_chebyshev_centre(differences[active_rows])[0].clip(0)
        violated_rows = np.setdiff1d(np.flatnonzero(differences @ weights <= 0), active_rows)
        if len(violated_rows) == 0:
            return weights
        active_rows = np.append(active_rows, violated_rows[:64])
