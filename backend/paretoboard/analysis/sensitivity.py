"""How a choice depends on its preference: slider ranges, utility against weight, and indifference curves."""

from dataclasses import dataclass

import numpy as np
from contourpy import contour_generator

from paretoboard.analysis.constraints import Bounds
from paretoboard.analysis.front import Front
from paretoboard.analysis.selection import (
    Preference,
    ReturnsLoader,
    break_tie,
    compute_expected_utilities,
    find_best_rows,
)
from paretoboard.analysis.utilities import Linear, Score, Weighted
from paretoboard.analysis.weights import sweep_weight

SWEEP_POINT_COUNT = 101
MAX_CURVES = 16
BISECTION_COUNT = 10
CONTOUR_GRID_SIZE = 48


@dataclass
class Sweep:
    positions: np.ndarray  # the swept objective's weight, from 0 to 1
    envelope: np.ndarray  # the best utility at each
    curves: dict[int, np.ndarray]  # by row: those that are optimal at some position, and the chosen ones


class WeightSensitivity:
    """Varies one weight at a time, with the others in fixed proportion. It considers feasible pure policies only."""

    def __init__(self, front: Front, preference: Preference, returns: ReturnsLoader | None) -> None:
        assert isinstance(preference.utility, Weighted)
        self.front = front
        self.utility = preference.utility
        self.weights = self.utility.get_weights(front)
        bounds = Bounds.from_constraints(preference.constraints, front)
        self.rows = bounds.find_feasible_rows(front.values)
        self._returns = returns if preference.criterion == "esr" and not isinstance(self.utility, Linear) else None

    def _compute_utilities(self, objective: int, position: float) -> np.ndarray:
        score = self.utility.build_score(self.front, sweep_weight(self.weights, objective, np.array([position]))[0])
        return compute_expected_utilities(score, *self._returns()) if self._returns else score(self.front.values)

    def is_selected(self, row: int, objective: int = 0, position: float | None = None) -> bool:
        position = float(self.weights[objective]) if position is None else position
        best_row = break_tie(self.front, find_best_rows([self._compute_utilities(objective, position)], self.rows))
        return np.array_equal(self.front.values[best_row], self.front.values[row])

    def find_optimal_range(self, row: int, objective: int) -> tuple[float, float]:
        """The interval of the weight of `objective` in which `row` stays optimal."""
        if isinstance(self.utility, Linear):  # each utility difference is linear in the weight
            endpoint_utilities = (self._compute_utilities(objective, position) for position in (0, 1))
            at_zero, at_one = (utilities[row] - utilities[self.rows] for utilities in endpoint_utilities)
            low, high = (at_zero < 0) & (at_one > at_zero), (at_one < 0) & (at_zero > at_one)
            crossing = at_zero / np.where(low | high, at_zero - at_one, 1)
            return float(crossing[low].max(initial=0)), float(crossing[high].min(initial=1))
        return self._bisect_boundary(row, objective, 0.0), self._bisect_boundary(row, objective, 1.0)

    def _bisect_boundary(self, row: int, objective: int, outside: float) -> float:
        if self.is_selected(row, objective, outside):
            return outside
        inside = float(self.weights[objective])
        for _ in range(BISECTION_COUNT):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if self.is_selected(row, objective, middle) else (inside, middle)
        return inside

    def compute_sweep(self, objective: int, chosen: np.ndarray) -> Sweep:
        point_count = SWEEP_POINT_COUNT if len(self.front.values) <= 5_000 else SWEEP_POINT_COUNT // 4 + 1
        positions = np.linspace(0, 1, point_count)
        if not isinstance(self.utility, Linear):  # at 0 and 1, an objective drops out and the utility is discontinuous
            positions = positions.clip(0.02, 0.98)
        utilities = np.array([self._compute_utilities(objective, position) for position in positions])
        best_rows = np.array(list(dict.fromkeys(self.rows[utilities[:, self.rows].argmax(axis=1)].tolist())))
        curve_rows = [*best_rows[:: len(best_rows) // MAX_CURVES + 1].tolist(), *chosen.tolist()]
        envelope = self.utility.round_utilities(utilities[:, self.rows].max(axis=1))
        return Sweep(positions, envelope, {row: self.utility.round_utilities(utilities[:, row]) for row in curve_rows})


def compute_indifference_curves(
    front: Front, score: Score, value: np.ndarray, x: int, y: int
) -> list[tuple[bool, np.ndarray]]:
    """Contours of `score` over objectives `x` and `y`, the others fixed at `value`: (passes through it, points)."""
    low, high = front.values.min(axis=0), front.ideal
    margin = 0.1 * np.maximum(high - low, front.span)
    xs, ys = (
        np.union1d(np.linspace(low[c] - margin[c], high[c] + margin[c], CONTOUR_GRID_SIZE), value[c]) for c in (x, y)
    )
    grid = np.tile(value, (len(ys), len(xs), 1))
    grid[..., x], grid[..., y] = np.meshgrid(xs, ys)
    utilities = np.ma.masked_invalid(score(grid.reshape(-1, front.objective_count)).reshape(len(ys), len(xs)))
    if utilities.count() == 0:
        return []
    contours = contour_generator(xs, ys, utilities, line_type="Separate")
    own_utility = float(score(value[None])[0])
    levels = [(False, level) for level in np.unique(np.quantile(utilities.compressed(), [0.1, 0.3, 0.5, 0.7, 0.9]))]
    levels += [(True, own_utility - 1e-9 * abs(own_utility))] if np.isfinite(own_utility) else []
    return [(is_own, np.asarray(line)) for is_own, level in levels for line in contours.lines(level)[:4]]
