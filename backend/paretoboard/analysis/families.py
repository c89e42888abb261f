"""Solution sets for when the utility is known only to belong to a family (Roijers et al. 2013)."""

from dataclasses import dataclass
from itertools import product
from typing import Annotated, Literal

import numpy as np
import scipy
from pydantic import Field

from paretoboard.analysis.coverage import find_convex_sets
from paretoboard.analysis.dominance import find_pareto_front
from paretoboard.analysis.front import Front
from paretoboard.analysis.selection import find_best_rows
from paretoboard.analysis.utilities import AnyUtility
from paretoboard.errors import InputError
from paretoboard.validation import Input

WeightBounds = Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(max_length=64)]
MAX_BOUNDED_OBJECTIVES = 10  # a box of weights has about 2^objectives corners
MAX_BOUNDED_COMPLEXITY = 1_500_000_000  # policies squared times corners squared


@dataclass
class SolutionSet:
    name: str
    explanation: str
    undominated: np.ndarray  # rows that are best, or tied, for some utility of the family
    coverage: np.ndarray  # a minimal set of rows with an optimal one for every utility of the family


class Monotonic(Input):
    """Any utility for which more is better."""

    kind: Literal["monotonic"]

    def solve(self, front: Front, mixtures: bool) -> SolutionSet:
        if mixtures:
            explanation = "Lotteries over these match or beat every other policy, whatever the utility."
            return SolutionSet(
                "Convex coverage set, with mixtures", explanation, np.flatnonzero(front.hull), front.ccs_rows
            )
        explanation = (
            "Any of these could be best, since a utility that is not linear can prefer a point in a concave part."
        )
        return SolutionSet("Pareto coverage set", explanation, np.flatnonzero(front.pareto), front.pareto_rows)


class LinearFamily(Input):
    """Weighted sums, optionally with bounds on each weight."""

    kind: Literal["linear"]
    min_weights: WeightBounds | None = None
    max_weights: WeightBounds | None = None
    normalised: bool = False

    def solve(self, front: Front, mixtures: bool) -> SolutionSet:
        explanation = "One of these is best for every weighting{}, and no lottery does better."
        if self.min_weights is None and self.max_weights is None:
            return SolutionSet(
                "Convex coverage set", explanation.format(""), np.flatnonzero(front.hull), front.ccs_rows
            )
        rows = np.flatnonzero(front.hull)
        corners = self._enumerate_corners(front)
        # Every allowed weight is a mixture of the corners, so the utilities at the corners serve as objectives.
        utilities = (front.normalised if self.normalised else front.values)[rows] @ corners.T
        pareto_mask = find_pareto_front(utilities)
        if len(corners) > 4 and (pareto_mask.sum() * len(corners)) ** 2 > MAX_BOUNDED_COMPLEXITY:
            raise InputError(
                "family",
                f"{pareto_mask.sum():,} policies are undominated within these bounds, which is too many; narrow them",
            )
        hull, coverage = find_convex_sets(utilities, pareto_mask)
        coverage_rows = front.find_distinct_indices(np.isin(np.arange(len(front.values)), rows[coverage]))
        corner_front = Front(utilities[np.searchsorted(rows, coverage_rows)], [""] * len(corners))
        coverage_rows = coverage_rows[corner_front.pareto_rows]
        return SolutionSet(
            "Convex coverage set within bounds", explanation.format(" within the bounds"), rows[hull], coverage_rows
        )

    def _enumerate_corners(self, front: Front) -> np.ndarray:
        """At a corner, all weights but one are at a bound."""
        objective_count = front.objective_count
        if objective_count > MAX_BOUNDED_OBJECTIVES:
            raise InputError(
                "family", f"weights can be bounded for up to {MAX_BOUNDED_OBJECTIVES} objectives, not {objective_count}"
            )
        low = front.parse_vector(self.min_weights or [0] * objective_count, "family.min_weights")
        high = front.parse_vector(self.max_weights or [1] * objective_count, "family.max_weights")
        box = np.array(list(product(*zip(low, high, strict=True))))
        corners = np.vstack([box + (1 - box.sum(axis=1, keepdims=True)) * axis for axis in np.eye(objective_count)])
        corners = corners[((corners >= low - 1e-12) & (corners <= high + 1e-12)).all(axis=1)]
        if len(corners) == 0:
            raise InputError(
                "family", f"no weights from min_weights={low.tolist()} to max_weights={high.tolist()} sum to 1"
            )
        return np.unique(corners.round(12), axis=0)


class Listed(Input):
    """A few named utilities, such as one for each stakeholder."""

    kind: Literal["listed"]
    utilities: list[AnyUtility] = Field(min_length=1, max_length=32)

    def solve(self, front: Front, mixtures: bool) -> SolutionSet:
        all_rows = np.arange(len(front.values))
        optimal_rows = []
        for utility in self.utilities:
            tied_rows = find_best_rows([score(front.values) for score in utility.build_scores(front)], all_rows)
            optimal_rows.append(tied_rows[find_pareto_front(front.values[tied_rows])])
        rows = np.unique(np.concatenate(optimal_rows))
        is_optimal, first_indices = np.unique([np.isin(rows, best) for best in optimal_rows], axis=1, return_index=True)
        set_cover = scipy.optimize.milp(
            np.ones(len(first_indices)), constraints=scipy.optimize.LinearConstraint(is_optimal, lb=1), integrality=1
        )
        name = "The best policy" if len(self.utilities) == 1 else "Coverage set of the listed utilities"
        explanation = "With the utility known, its best policy is all that is needed."
        explanation += " A lottery may do better still: allow mixtures when choosing." if mixtures else ""
        return SolutionSet(name, explanation, rows, np.sort(rows[first_indices[set_cover.x > 0.5]]))


Family = Annotated[Monotonic | LinearFamily | Listed, Field(discriminator="kind")]
