"""Mixtures of policies: one component is sampled at the start of each episode, so values mix linearly."""

import numpy as np
import scipy

from paretoboard.analysis.constraints import Bounds
from paretoboard.analysis.front import Front
from paretoboard.analysis.utilities import MinOfLinear, Score

TOLERANCE = 1e-9
MAX_DECOMPOSITION_ROUNDS = 25  # each adds a vertex, for a nonlinear utility
INITIAL_COLUMN_COUNT = 200  # policies in the first linear programme; column generation adds others


class MixtureSolver:
    """Optimises probabilities over `rows` of a front, subject to `bounds` on the expected value.

    The linear programmes use normalised values, and the utility as an epigraph variable.
    """

    def __init__(self, front: Front, rows: np.ndarray, bounds: Bounds) -> None:
        self.front = front
        self.values = front.values[rows]
        self.points = front.normalised[rows]
        axes = np.eye(front.objective_count)
        self._constraints = MinOfLinear(np.zeros((0, front.objective_count)), np.zeros(0))
        has_low, has_high = np.isfinite(bounds.low), np.isfinite(bounds.high)
        slopes = np.vstack([axes[has_low], -axes[has_high]])
        self.add_constraints(MinOfLinear(slopes, np.append(-bounds.low[has_low], bounds.high[has_high])))

    def _normalise_functions(self, functions: MinOfLinear) -> tuple[np.ndarray, np.ndarray]:
        slopes = functions.slopes * self.front.span
        return slopes, functions.offsets + functions.slopes @ self.front.nadir

    def add_constraints(self, functions: MinOfLinear) -> None:
        """Requires each of `functions` to be at least 0 at the expected value."""
        slopes, offsets = self._normalise_functions(functions)
        scales = np.abs(slopes).max(axis=1, initial=0)
        slopes, offsets, scales = slopes[scales > 0], offsets[scales > 0], scales[scales > 0]
        constraints = self._constraints
        offsets = (offsets / scales).clip(-1e9, 1e9)
        self._constraints = MinOfLinear(
            np.vstack([constraints.slopes, slopes / scales[:, None]]), np.append(constraints.offsets, offsets)
        )

    def maximise_piecewise_linear(self, score: MinOfLinear) -> np.ndarray | None:
        """Probabilities that maximise `score` of the expected value (SER); None if the constraints are infeasible."""
        slopes, offsets = self._normalise_functions(score)
        return self._solve_maximin((self.points @ slopes.T + offsets).T)

    def maximise_expected_utility(self, utilities: np.ndarray) -> np.ndarray | None:
        """Probabilities that maximise the expectation of the rows' `utilities` (ESR)."""
        return self._solve_maximin(utilities[None])

    def _solve_maximin(self, utilities: np.ndarray) -> np.ndarray | None:
        """Maximises `min(utilities @ probabilities)` by column generation, which scales to 50,000 rows."""
        utilities = (utilities - utilities.min()) / max(np.ptp(utilities), 1e-300)
        constraints = (self.points @ self._constraints.slopes.T + self._constraints.offsets).T
        matrix = np.vstack([utilities, constraints])  # (inequalities, policies)
        is_utility_row = (np.arange(len(matrix)) < len(utilities)).astype(float)
        stride = len(self.points) // INITIAL_COLUMN_COUNT + 1
        active_columns = np.union1d(np.arange(0, len(self.points), stride), matrix.argmax(axis=1))
        while True:
            # Variables: the probabilities, the utility, and a big-M slack that keeps the programme feasible.
            column_count = len(active_columns)
            result = scipy.optimize.linprog(
                np.append(np.zeros(column_count), [-1, 1e6]),
                np.column_stack([-matrix[:, active_columns], is_utility_row, is_utility_row - 1]),
                np.zeros(len(matrix)),
                np.append(np.ones(column_count), [0, 0])[None],
                [1],
                method="highs-ds",
            )
            if not result.success:
                return None
            reduced_profits = result.eqlin.marginals[0] - result.ineqlin.marginals @ matrix
            reduced_profits[active_columns] = 0
            entering_columns = np.argsort(-reduced_profits)[:20]
            if reduced_profits[entering_columns[0]] <= TOLERANCE:
                break
            active_columns = np.union1d(active_columns, entering_columns)
        if result.x[-1] > 10 * TOLERANCE:
            return None
        probabilities = np.zeros(len(self.points))
        probabilities[active_columns] = result.x[:column_count].clip(0)
        return probabilities / probabilities.sum()

    def maximise_nonlinear(self, score: Score) -> np.ndarray | None:
        """Simplicial decomposition: exact for a quasi-concave score, such as a product, and else a local optimum."""
        axes = np.eye(self.front.objective_count)
        extremes = [self.maximise_piecewise_linear(MinOfLinear(axis[None], np.zeros(1))) for axis in axes]
        vertices = [vertex for vertex in extremes if vertex is not None]
        if not vertices:
            return None
        coefficients = np.full(len(vertices), 1 / len(vertices))
        for _ in range(MAX_DECOMPOSITION_ROUNDS):
            values = np.array(vertices) @ self.values
            coefficients = _maximise_over_simplex(score, values, coefficients)
            current_value = coefficients @ values
            with np.errstate(invalid="ignore"):
                gradient = scipy.optimize.approx_fprime(
                    current_value, lambda value: score(value[None])[0], 1e-7 * self.front.span
                )
            if not np.isfinite(gradient).all():
                break
            vertex = self.maximise_piecewise_linear(MinOfLinear(gradient[None], np.zeros(1)))
            min_improvement = 1e-6 * np.abs(gradient) @ self.front.span
            if vertex is None or gradient @ (vertex @ self.values - current_value) <= min_improvement:
                break
            vertices.append(vertex)
            coefficients = np.append(coefficients, 0)
        return coefficients @ np.array(vertices)


def _maximise_over_simplex(score: Score, values: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The convex combination of `values` that locally maximises `score`, by SLSQP from `start` or the best vertex."""
    initial_points = np.vstack([start, np.eye(len(start))])
    utilities = score(initial_points @ values)
    if not np.isfinite(utilities).any():
        return start
    start = initial_points[utilities.argmax()]
    scale = max(np.abs(utilities[np.isfinite(utilities)]).max(), 1e-300)
    result = scipy.optimize.minimize(
        lambda coefficients: -max(score((coefficients @ values)[None])[0] / scale, -1e6),
        start,
        method="SLSQP",
        bounds=[(0, 1)] * len(start),
        constraints={"type": "eq", "fun": lambda coefficients: coefficients.sum() - 1},
        options={"ftol": 1e-12, "maxiter": 50},
    )
    if result.success and -result.fun * scale >= utilities.max():
        return result.x.clip(0) / result.x.clip(0).sum()
    return start
