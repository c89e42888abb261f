"""Convex coverage sets: the policies that linear preferences need."""

from itertools import combinations

import moocore
import numpy as np
import scipy

from paretoboard.analysis.dominance import compute_ranges, find_pareto_front, group_equal_rows, normalise_values
from paretoboard.analysis.weights import make_even_weights, to_simplex

TOLERANCE = 1e-9  # of an objective's range on the front
NEIGHBOUR_COUNT = 24
SAMPLED_WEIGHT_COUNT = 2_048
MAX_QHULL_OBJECTIVES = 4  # beyond this a hull has too many facets to enumerate


def find_convex_coverage(values: np.ndarray) -> np.ndarray:
    """Mask of the minimal convex coverage set: rows whose value is uniquely optimal for some weight."""
    return find_convex_sets(values)[1]


def find_convex_sets(values: np.ndarray, front: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the convex hull (undominated, and best or tied for some weight) and of the minimal coverage set."""
    front = find_pareto_front(values) if front is None else front
    hull, coverage = front.copy(), front.copy()
    if front.sum() > 2:
        first_rows, group_indices = group_equal_rows(values[front])
        points = normalise_values(values[front][first_rows])
        if points.shape[1] > 1:
            classify = _classify_by_qhull if points.shape[1] <= MAX_QHULL_OBJECTIVES else _classify_by_nnls
            hull[front], coverage[front] = (mask[group_indices] for mask in classify(points))
    return hull, coverage


def sample_convex_coverage(values: np.ndarray, front: np.ndarray) -> np.ndarray:
    """Mask of the rows that are optimal for a fixed sample of weights: a subset of the convex coverage set."""
    rows = np.flatnonzero(front)
    weights = make_even_weights(values.shape[1], SAMPLED_WEIGHT_COUNT).clip(1e-9)
    points = normalise_values(values[rows])
    mask = np.zeros(len(values), dtype=bool)
    for chunk in np.array_split(weights, min(len(rows) * len(weights) // 20_000_000 + 1, len(weights))):
        mask[rows[(chunk @ points.T).argmax(axis=1)]] = True
    return mask


def _classify_by_qhull(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns (hull, coverage) masks. Projections onto the coordinate subspaces keep the hull full-dimensional."""
    objective_count = points.shape[1]
    shifted = points + 1
    projections = [np.zeros((1, objective_count)), np.diag(shifted.max(axis=0))]
    for size in range(2, objective_count):
        for axes in map(list, combinations(range(objective_count), size)):
            projected_front = shifted[moocore.is_nondominated(shifted[:, axes], maximise=True)]
            projections.append(projected_front * np.isin(range(objective_count), axes))
    # Qc: list points that lie on a face. C: merge faces that are flat within rounding. Q3, Q5: skip slow self-checks.
    hull = scipy.spatial.ConvexHull(np.vstack([shifted, *projections]), qhull_options="Qc Q3 Q5 Q12 C-1e-11")
    masks = np.zeros((2, len(hull.points)), dtype=bool)
    masks[:, hull.simplices.ravel()] = True
    masks[0, hull.coplanar[:, 0]] = True
    return masks[0, : len(points)], masks[1, : len(points)]


def _classify_by_nnls(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns (hull, coverage) masks. A point is in the coverage set unless a mixture of others weakly dominates it."""
    point_count, objective_count = points.shape
    columns = np.block([[points.T, -np.eye(objective_count)], [np.ones(point_count), np.zeros(objective_count)]])
    margin = np.append(np.full(objective_count, 100 * TOLERANCE), 0)

    nearest_columns = scipy.spatial.KDTree(points).query(points, min(point_count, NEIGHBOUR_COUNT))[1]
    slack_columns = point_count + np.arange(objective_count)

    def is_outside_hull(target: np.ndarray, active_columns: np.ndarray) -> bool:
        """Column generation: starts from the nearest points, and adds those that could reduce the residual."""
        while True:
            coefficients, distance = scipy.optimize.nnls(
                columns[:, active_columns], target, maxiter=50 * len(active_columns)
            )
            if distance <= TOLERANCE:
                return False
            correlations = (target - columns[:, active_columns] @ coefficients) @ columns
            correlations[active_columns] = 0
            # The coefficients sum to 1, so a smaller correlation cannot remove the residual.
            entering_columns = np.flatnonzero(correlations > distance**2 / 4)
            if len(entering_columns) == 0:
                return True
            order = np.argsort(-correlations[entering_columns])
            active_columns = np.append(active_columns, entering_columns[order[:NEIGHBOUR_COUNT]])

    hull, coverage = np.ones((2, point_count), dtype=bool)
    for index in range(point_count):
        target = columns[:, index].copy()
        active_columns = np.append(nearest_columns[index], slack_columns)
        columns[:, index] = 0
        coverage[index] = is_outside_hull(target, active_columns)
        hull[index] = coverage[index] or is_outside_hull(target + margin, active_columns)
        columns[:, index] = target * coverage[index]
    return hull, coverage


def compute_upper_envelope(values: np.ndarray) -> tuple[np.ndarray, list[list[int]]]:
    """The weights at the vertices of the surface max(w . v), and for each the rows that are best there."""
    points = normalise_values(values)
    free_weight_count = points.shape[1] - 1  # the unknowns are all weights but the last, then the utility
    halfspaces = [
        np.column_stack([points[:, :-1] - points[:, -1:], -np.ones(len(points)), points[:, -1]]),  # w . v <= u
        np.column_stack([-np.eye(free_weight_count), np.zeros((free_weight_count, 2))]),  # w >= 0
        np.append(np.ones(free_weight_count), [0, -1]),  # the last weight >= 0
        np.append(np.zeros(free_weight_count), [1, -3]),  # u <= 3, so that the region is bounded
    ]
    interior_point = np.append(np.full(free_weight_count, 1 / (free_weight_count + 1)), 2)
    surface = scipy.spatial.HalfspaceIntersection(np.vstack(halfspaces), interior_point, qhull_options="Q12")
    is_on_envelope = surface.intersections[:, -1] < 2
    vertices = surface.intersections[is_on_envelope, :-1]
    weights = np.column_stack([vertices, 1 - vertices.sum(axis=1)]).round(13).clip(0) / compute_ranges(values)
    facets = (surface.dual_facets[vertex] for vertex in np.flatnonzero(is_on_envelope))
    best_rows = [[row for row in facet if row < len(points)] for facet in facets]
    return to_simplex(weights), best_rows


def find_corner_weights(values: np.ndarray) -> np.ndarray:
    """The weights at which a new policy can improve most on `values` (Roijers, Whiteson and Oliehoek 2015)."""
    return np.unique(compute_upper_envelope(values)[0], axis=0)
