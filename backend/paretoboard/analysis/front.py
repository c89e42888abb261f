"""A set of value vectors, with its solution sets and ranges cached."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from paretoboard.analysis.coverage import find_convex_sets, sample_convex_coverage
from paretoboard.analysis.dominance import compute_ranges, find_distinct_rows, find_pareto_front
from paretoboard.errors import InputError

# By objective count: the convex sets of a larger Pareto front are sampled.
MAX_EXACT_POINTS = {2: 10**7, 3: 10**6, 4: 100_000}
DEFAULT_MAX_EXACT_POINTS = 10_000


class Front:
    """`values` has shape (rows, objectives). All analysis maximises, so a `minimised` objective is stored negated.

    `pareto`, `hull` and `ccs` (the convex coverage set) are masks over the rows. `pareto_rows` and `ccs_rows` are
    indices, one for each distinct value.
    """

    def __init__(self, values: np.ndarray, names: Sequence[str], minimised: Collection[str] = ()) -> None:
        self.signs = np.array([-1.0 if name in minimised else 1.0 for name in names])
        self.names = list(names)
        self.objective_count = len(names)
        self.values = np.asarray(values, dtype=float).reshape(-1, self.objective_count)

    @cached_property
    def pareto(self) -> np.ndarray:
        return find_pareto_front(self.values)

    @cached_property
    def _convex_masks(self) -> tuple[np.ndarray, np.ndarray]:
        if self.convex_exact:
            return find_convex_sets(self.values, self.pareto)
        coverage = sample_convex_coverage(self.values, self.pareto)
        return coverage, coverage

    @cached_property
    def convex_exact(self) -> bool:
        return bool(self.pareto.sum() <= MAX_EXACT_POINTS.get(self.objective_count, DEFAULT_MAX_EXACT_POINTS))

    def to_display_values(self, values: Any) -> Any:
        """As lists, and in the objectives' original signs."""
        return (self.signs * values + 0.0).tolist()

    @property
    def hull(self) -> np.ndarray:
        return self._convex_masks[0]

    @property
    def ccs(self) -> np.ndarray:
        return self._convex_masks[1]

    def find_distinct_indices(self, mask: np.ndarray) -> np.ndarray:
        """Indices of the masked rows, without duplicate values."""
        rows = np.flatnonzero(mask)
        return rows[find_distinct_rows(self.values[rows])]

    @cached_property
    def pareto_rows(self) -> np.ndarray:
        return self.find_distinct_indices(self.pareto)

    @cached_property
    def ccs_rows(self) -> np.ndarray:
        return self.find_distinct_indices(self.ccs)

    # Ranges are those of the Pareto front, so that a dominated point never affects a choice.
    @cached_property
    def ideal(self) -> np.ndarray:
        return self.values.max(axis=0)

    @cached_property
    def nadir(self) -> np.ndarray:
        return self.values[self.pareto].min(axis=0)

    @cached_property
    def span(self) -> np.ndarray:
        return compute_ranges(self.values[self.pareto])

    @cached_property
    def normalised(self) -> np.ndarray:
        return (self.values - self.nadir) / self.span

    def get_objective_index(self, objective: str | int, field: str) -> int:
        """`objective` is a name or an index. Raises `InputError` for `field`."""
        if objective in self.names:
            return self.names.index(str(objective))
        if isinstance(objective, int) and 0 <= objective < self.objective_count:
            return objective
        raise InputError(field, f"{objective!r} is not an objective; the choices are: {', '.join(self.names)}")

    def parse_vector(self, vector: Sequence[float], field: str) -> np.ndarray:
        """Validates that `vector` has one number per objective. Raises `InputError` for `field`."""
        if len(vector) != self.objective_count:
            raise InputError(
                field, f"expected {self.objective_count} numbers, one per objective, but got {len(vector)}"
            )
        return np.array(vector, dtype=float)

    def parse_point(self, point: Sequence[float], field: str) -> np.ndarray:
        """Converts a user's point from the objectives' original signs."""
        return self.signs * self.parse_vector(point, field)
