"""Bounds on objectives, such as "success at least 0.88"."""

from dataclasses import dataclass

import numpy as np

from paretoboard.analysis.front import Front
from paretoboard.analysis.utilities import Number
from paretoboard.errors import InputError
from paretoboard.validation import Input

RELATIVE_TOLERANCE = 1e-7  # rewards are float32, so 0.7 is stored as 0.69999999


class Constraint(Input):
    objective: str | int
    min: Number | None = None
    max: Number | None = None


@dataclass
class Bounds:
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def from_constraints(cls, constraints: list[Constraint], front: Front) -> "Bounds":
        bounds = cls(np.full(front.objective_count, -np.inf), np.full(front.objective_count, np.inf))
        for index, constraint in enumerate(constraints):
            objective = front.get_objective_index(constraint.objective, f"constraints.{index}.objective")
            if constraint.min is None and constraint.max is None:
                raise InputError(
                    f"constraints.{index}", f"the constraint on {front.names[objective]} needs a min, a max or both"
                )
            if constraint.min is not None:
                bounds.low[objective] = max(bounds.low[objective], constraint.min)
            if constraint.max is not None:
                bounds.high[objective] = min(bounds.high[objective], constraint.max)
            if bounds.low[objective] > bounds.high[objective]:
                low, high = bounds.low[objective], bounds.high[objective]
                raise InputError(
                    f"constraints.{index}", f"the min of {front.names[objective]}, {low:g}, is above its max, {high:g}"
                )
        signed_bounds = front.signs * [bounds.low, bounds.high]
        return cls(signed_bounds.min(axis=0), signed_bounds.max(axis=0))

    def compute_violations(self, values: np.ndarray) -> np.ndarray:
        """The distance of each value from its bounds, or 0 within them. Same shape as `values`."""
        violations = np.maximum(self.low - values, values - self.high)
        return np.where(violations > RELATIVE_TOLERANCE * np.abs(values), violations, 0)

    def find_feasible_rows(self, values: np.ndarray) -> np.ndarray:
        """Indices of the rows within all bounds."""
        if np.isinf(self.low).all() and np.isinf(self.high).all():
            return np.arange(len(values))
        return np.flatnonzero(~self.compute_violations(values).any(axis=1))

    def find_nearest_row(self, front: Front) -> tuple[int, str]:
        """If no row is feasible: the row with the smallest normalised violation, and the binding constraints."""
        violations = self.compute_violations(front.values)
        distance = (violations / front.span).sum(axis=1)
        row = int(np.lexsort([-front.normalised.sum(axis=1), distance])[0])
        always_violated = np.flatnonzero((violations > 0).all(axis=0))
        if len(always_violated):
            objective = always_violated[0]
            closest = front.to_display_values(front.values[violations[:, objective].argmin()])[objective]
            return row, f"no policy has {self._describe_bound(front, objective)}; the closest is {closest:.4g}"
        binding = " and ".join(self._describe_bound(front, objective) for objective in np.flatnonzero(violations[row]))
        violated_by_other_rows = np.flatnonzero(violations.any(axis=0) & (violations[row] == 0))
        conflicting = " and ".join(self._describe_bound(front, objective) for objective in violated_by_other_rows)
        return row, f"no policy has {binding}" + (f" together with {conflicting}" if conflicting else " at once")

    def describe_violations(self, front: Front, value: np.ndarray) -> str:
        """Each bound that `value` violates, in the objectives' original signs; empty if it is feasible."""
        return " and ".join(
            f"{front.names[objective]} {front.to_display_values(value)[objective]:.6g} "
            f"(limit: {self._describe_bound(front, objective)})"
            for objective in np.flatnonzero(self.compute_violations(value))
        )

    def _describe_bound(self, front: Front, objective: int | np.integer) -> str:
        name = front.names[objective]
        low, high = sorted(front.to_display_values(bound)[objective] for bound in (self.low, self.high))
        if np.isfinite(low) and np.isfinite(high):
            return f"{name} between {low:g} and {high:g}"
        return f"{name} at least {low:g}" if np.isfinite(low) else f"{name} at most {high:g}"
