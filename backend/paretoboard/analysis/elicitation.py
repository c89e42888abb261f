"""Preference elicitation by pairwise comparisons and minimax regret, on normalised objectives."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
import scipy

from paretoboard.analysis.front import Front
from paretoboard.analysis.indicators import compute_best_utilities
from paretoboard.analysis.regions import find_chebyshev_centre

INDIFFERENCE_TOLERANCE = 0.01  # "neither" means that two utilities differ by at most this
TARGET_REGRET = 0.01  # worst-case regret, as a fraction of the utility's range over the front
MIN_POLYTOPE_RADIUS = 1e-7  # a weight polytope with a smaller Chebyshev radius counts as empty
MAX_VERTEX_OBJECTIVES = 7  # beyond this, sampled boundary points approximate the vertices
SAMPLE_COUNT = 512
MAX_QUESTION_CANDIDATES = 24


@dataclass
class Answer:
    a: int
    b: int
    prefers: Literal["a", "b", "neither"]


@dataclass
class Advice:
    question: tuple[int, int] | None  # two rows; None at TARGET_REGRET, or if no informative pair is left
    row: int  # the minimax-regret policy
    regret: float
    weights: np.ndarray  # the mean of those that are consistent with the answers
    contradicted_answers: list[int]  # indices of answers that later ones contradict


def compute_advice(front: Front, answers: list[Answer], feasible_rows: np.ndarray) -> Advice:
    points = front.normalised
    normals, offsets, contradicted = _build_consistent_halfspaces(points, answers)
    interior_point = find_chebyshev_centre(normals, offsets)[0]
    normals = np.vstack([normals, np.eye(front.objective_count)])  # weights >= 0
    offsets = np.append(offsets, np.zeros(front.objective_count))
    samples, boundary = _sample_hit_and_run(normals, offsets, interior_point)
    if front.objective_count <= MAX_VERTEX_OBJECTIVES:
        boundary = _enumerate_vertices(normals, offsets, interior_point)
    weights = np.vstack([samples, boundary])

    if len(feasible_rows) == len(points):
        rows = front.ccs_rows
    else:
        rows = feasible_rows[Front(front.values[feasible_rows], front.names).pareto_rows]
    optimal_rows = rows[(samples @ points[rows].T).argmax(axis=1)]
    candidates, optimal_counts = np.unique(optimal_rows, return_counts=True)
    candidates = candidates[np.argsort(-optimal_counts, kind="stable")]
    max_utilities = compute_best_utilities(points[rows], weights)
    utility_ranges = max_utilities + compute_best_utilities(-points[front.pareto_rows], weights)
    # Regret is convex in the weights, so it peaks at a vertex. Dividing by the range only gives it a unit.
    regrets = (max_utilities[:, None] - weights @ points[candidates].T) / utility_ranges.clip(1e-9)[:, None]
    minimax_index = int(regrets.max(axis=0).argmin())
    regret = max(float(regrets[:, minimax_index].max()), 0.0)
    question = None
    if regret > TARGET_REGRET:
        adversary_row = rows[(points[rows] @ weights[regrets[:, minimax_index].argmax()]).argmax()]
        subsample = candidates[:: len(candidates) // MAX_QUESTION_CANDIDATES + 1]
        question_rows = list(dict.fromkeys(map(int, [candidates[minimax_index], adversary_row, *subsample])))
        asked = {frozenset((answer.a, answer.b)) for answer in answers}
        pairs = [pair for pair in combinations(question_rows, 2) if frozenset(pair) not in asked]
        question = _select_question(pairs, points, weights, regrets)
    return Advice(question, int(candidates[minimax_index]), regret, samples.mean(axis=0), contradicted)


def _build_consistent_halfspaces(points: np.ndarray, answers: list[Answer]) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Returns (normals, offsets, contradicted indices), with `normals @ w + offsets >= 0`. Later answers prevail."""
    normals, offsets = np.zeros((0, points.shape[1])), np.zeros(0)
    contradicted: list[int] = []
    interior_point = np.full(points.shape[1], 1 / points.shape[1])
    for index, answer in reversed(list(enumerate(answers))):
        difference = points[answer.a] - points[answer.b]
        if not difference.any():
            continue
        signs = {"a": [1], "b": [-1], "neither": [1, -1]}[answer.prefers]
        new_normals = np.outer(signs, difference)
        new_offsets = np.full(len(new_normals), INDIFFERENCE_TOLERANCE * (answer.prefers == "neither"))
        extended = np.vstack([normals, new_normals]), np.append(offsets, new_offsets)
        if (new_normals @ interior_point + new_offsets).min() < 1e-4:
            chebyshev_centre, radius = find_chebyshev_centre(*extended)
            if radius < MIN_POLYTOPE_RADIUS:
                contradicted.insert(0, index)
                continue
            interior_point = chebyshev_centre
        normals, offsets = extended
    return normals, offsets, contradicted


def _sample_hit_and_run(
    normals: np.ndarray, offsets: np.ndarray, interior_point: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Approximately uniform samples of the polytope, and the endpoints of the last iteration's chords."""
    rng = np.random.default_rng(0)
    points = np.tile(interior_point, (SAMPLE_COUNT, 1))
    for iteration in range(8 * len(interior_point) + 8):
        directions = rng.normal(size=points.shape)
        if iteration > 4 and iteration % 2:  # differences of samples, or a thin polytope would mix slowly
            directions = points - rng.permutation(points) + 1e-9 * directions
        directions -= directions.mean(axis=1, keepdims=True)
        with np.errstate(divide="ignore", invalid="ignore"):
            step_limits = -(points @ normals.T + offsets).clip(1e-15) / (directions @ normals.T)
        min_step = np.where(step_limits < 0, step_limits, -np.inf).max(axis=1)
        max_step = np.where(step_limits > 0, step_limits, np.inf).min(axis=1)
        boundary = np.vstack([points + min_step[:, None] * directions, points + max_step[:, None] * directions])
        points = points + rng.uniform(min_step, max_step)[:, None] * directions
    return points, boundary


def _enumerate_vertices(normals: np.ndarray, offsets: np.ndarray, interior_point: np.ndarray) -> np.ndarray:
    slopes = normals[:, :-1] - normals[:, -1:]  # the last weight is 1 minus the others
    constants = offsets + normals[:, -1]
    if len(interior_point) == 2:
        is_lower, is_upper = slopes[:, 0] > 0, slopes[:, 0] < 0
        lower_bound = (-constants[is_lower] / slopes[is_lower, 0]).max()
        upper_bound = (-constants[is_upper] / slopes[is_upper, 0]).min()
        free_weights = np.array([[lower_bound], [upper_bound]])
    else:
        free_weights = scipy.spatial.HalfspaceIntersection(
            -np.column_stack([slopes, constants]), interior_point[:-1], qhull_options="QJ"
        ).intersections
    return np.column_stack([free_weights, 1 - free_weights.sum(axis=1)])


def _select_question(
    pairs: list[tuple[int, int]], points: np.ndarray, weights: np.ndarray, regrets: np.ndarray
) -> tuple[int, int] | None:
    """The pair that minimises the minimax regret after its worse answer, with a bias towards an even split."""
    regrets = regrets[:, np.argsort(regrets.mean(axis=0))[:: regrets.shape[1] // 64 + 1]]
    costs = {}
    for a, b in pairs:
        prefers_a = weights @ (points[a] - points[b]) > 0
        if prefers_a.any() and not prefers_a.all():
            remaining_regret = max(regrets[side].max(axis=0).min() for side in (prefers_a, ~prefers_a))
            costs[a, b] = (remaining_regret + 1e-6) * (0.5 + abs(prefers_a[:SAMPLE_COUNT].mean() - 0.5))
    return min(costs, key=lambda pair: costs[pair], default=None)
