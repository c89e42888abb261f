"""Utility functions: scalarisations of a value vector."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from paretoboard.analysis.dominance import SIGNIFICANT_DIGITS
from paretoboard.analysis.formula import MAX_FORMULA_LENGTH, compile_formula
from paretoboard.analysis.front import Front
from paretoboard.analysis.weights import validate_weights
from paretoboard.errors import InputError
from paretoboard.validation import Input

Number = Annotated[float, Field(ge=-1e100, le=1e100)]
Vector = Annotated[list[Number], Field(max_length=64)]
Score = Callable[[np.ndarray], np.ndarray]  # rows of values in their own units -> utilities


@dataclass
class MinOfLinear:
    """The pointwise minimum of affine functions. Mixtures of policies are optimised exactly for these."""

    slopes: np.ndarray  # (functions, objectives)
    offsets: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (self.slopes @ values.T + self.offsets[:, None]).min(axis=0)


class Utility(Input):
    normalised: bool = False
    """Whether each objective is first scaled to run from 0, its worst on the front, to 1, its best."""

    def build_scores(self, front: Front) -> list[Score]:
        """Each score breaks the ties of the previous one. The last is the utility that is reported."""
        raise NotImplementedError

    def get_anchor(self, front: Front) -> np.ndarray | None:
        """The point that this utility measures from, if any, in the objectives' own units."""
        return None

    def round_utilities(self, utilities: np.ndarray) -> np.ndarray:
        """For display: on the normalised scale, sets floating-point residues to 0."""
        return np.where(np.abs(utilities) < 10.0**-SIGNIFICANT_DIGITS * self.normalised, 0.0, utilities)

    def get_offset_and_scale(self, front: Front) -> tuple[np.ndarray, np.ndarray]:
        """The utility applies to `(values - offset) / scale`."""
        return (
            (front.nadir, front.span)
            if self.normalised
            else (np.zeros(front.objective_count), np.ones(front.objective_count))
        )


class Weighted(Utility):
    weights: Vector | None = None
    """One per objective, scaled to sum to 1. Equal if left out."""

    def get_weights(self, front: Front) -> np.ndarray:
        weights = [1.0] * front.objective_count if self.weights is None else self.weights
        return validate_weights(weights, front.objective_count, "utility.weights")

    def build_scores(self, front: Front) -> list[Score]:
        return [self.build_score(front, self.get_weights(front))]

    def build_score(self, front: Front, weights: np.ndarray) -> Score:
        raise NotImplementedError

    def _build_weighted_minimum(self, front: Front, factors: np.ndarray, offset: np.ndarray) -> MinOfLinear:
        """The minimum of `factors * (values - offset) / scale`, over the objectives whose factor is not 0."""
        slopes = np.diag(factors / self.get_offset_and_scale(front)[1])[factors > 0]
        return MinOfLinear(slopes, -slopes @ offset)


class Linear(Weighted):
    """The weighted sum."""

    kind: Literal["linear"]

    def build_score(self, front: Front, weights: np.ndarray) -> Score:
        offset, scale = self.get_offset_and_scale(front)
        slopes = (weights / scale)[None]
        return MinOfLinear(slopes, -slopes @ offset)


class FromOrigin(Weighted):
    origin: Vector | None = None
    """This utility rises only above an origin. By default 0, or an objective's worst on the front if that is less."""

    def get_anchor(self, front: Front) -> np.ndarray:
        if self.origin is not None:
            return front.parse_point(self.origin, "utility.origin")
        return front.nadir if self.normalised else np.minimum(front.nadir, 0)

    def build_offset_function(self, front: Front) -> Callable[[np.ndarray], np.ndarray]:
        origin, scale = self.get_anchor(front), self.get_offset_and_scale(front)[1]
        return lambda values: ((values - origin) / scale).clip(0, 1e150 ** (1 / front.objective_count))


class Product(FromOrigin):
    """Favours balance. Weights are exponents, scaled so that equal ones give the plain product."""

    kind: Literal["product"]

    def build_score(self, front: Front, weights: np.ndarray) -> Score:
        to_offsets = self.build_offset_function(front)
        return lambda values: (to_offsets(values) ** (weights * front.objective_count)).prod(axis=1)


class SumOfSquares(FromOrigin):
    """Favours excelling at one objective."""

    kind: Literal["sum-of-squares"]

    def build_score(self, front: Front, weights: np.ndarray) -> Score:
        to_offsets = self.build_offset_function(front)
        return lambda values: to_offsets(values) ** 2 @ (weights * front.objective_count)


class Chebyshev(Weighted):
    """Minus the largest weighted shortfall from the ideal point. Some weight picks each Pareto-optimal point."""

    kind: Literal["chebyshev"]

    def get_anchor(self, front: Front) -> np.ndarray:
        return front.ideal

    def build_score(self, front: Front, weights: np.ndarray) -> Score:
        return self._build_weighted_minimum(front, weights, self.get_anchor(front))


class ReferencePoint(Chebyshev):
    """The smallest weighted margin over a point that the user would like to reach (Wierzbicki 1980)."""

    kind: Literal["reference-point"]  # type: ignore[assignment]
    reference: Vector
    """In the objectives' own units."""

    def get_anchor(self, front: Front) -> np.ndarray:
        return front.parse_point(self.reference, "utility.reference")


class Minimum(Weighted):
    """Fairness: the worst-off objective. Twice the weight entitles an objective to twice as much."""

    kind: Literal["min"]

    def build_score(self, front: Front, weights: np.ndarray) -> Score:
        factors = np.divide(1, weights * front.objective_count, out=np.zeros_like(weights), where=weights > 1e-9)
        return self._build_weighted_minimum(front, factors, self.get_offset_and_scale(front)[0])


class Lexicographic(Utility):
    """Objectives in order of priority. Past its threshold, more of an objective counts for nothing."""

    kind: Literal["lexicographic"]
    order: list[str | int] | None = Field(None, min_length=1, max_length=64)
    """Names, most important first. The run's order if left out."""
    thresholds: dict[str, Number] = Field({}, max_length=64)
    """By name, in the objectives' own units."""

    def build_scores(self, front: Front) -> list[Score]:
        objectives = [front.get_objective_index(name, "utility.order") for name in self.order or front.names]
        thresholds = {
            front.get_objective_index(name, "utility.thresholds"): threshold
            for name, threshold in self.thresholds.items()
        }
        thresholds = {objective: threshold * front.signs[objective] for objective, threshold in thresholds.items()}
        if len(set(objectives)) < len(objectives):
            raise InputError("utility.order", f"expected each objective at most once, but got {self.order}")
        if unordered := set(thresholds) - set(objectives):
            name = front.names[min(unordered)]
            raise InputError("utility.thresholds", f"{name!r} has a threshold, but is not in the order")
        axes, zero_slope = np.eye(front.objective_count), np.zeros(front.objective_count)
        return [
            MinOfLinear(np.array([axes[objective], zero_slope]), np.array([0, thresholds[objective]]))
            if objective in thresholds
            else MinOfLinear(axes[[objective]], np.zeros(1))
            for objective in objectives
        ]


class Formula(Utility):
    """Arithmetic over the objectives' names, such as `sqrt(treasure) + 0.2 * time`."""

    kind: Literal["formula"]
    formula: str = Field(min_length=1, max_length=MAX_FORMULA_LENGTH)

    def build_scores(self, front: Front) -> list[Score]:
        evaluate = compile_formula(self.formula, front.names)
        offset, scale = self.get_offset_and_scale(front)
        scale = scale if self.normalised else front.signs  # an unnormalised variable has its original sign
        return [lambda values: evaluate((values - offset) / scale)]

    def find_decreasing_objectives(self, front: Front) -> list[str]:
        """The objectives in which the formula is not monotonic, by finite differences at the front and at samples."""
        score = self.build_scores(front)[0]
        rng = np.random.default_rng(0)
        samples = rng.uniform(front.nadir, front.ideal, (256, front.objective_count))
        points = np.vstack([front.values[:: len(front.values) // 256 + 1], samples])
        utilities = score(points)
        points, utilities = points[np.isfinite(utilities)], utilities[np.isfinite(utilities)]
        steps = np.diag(0.01 * front.span)
        min_utilities = utilities - 1e-12 * np.abs(utilities)
        return [
            name for name, step in zip(front.names, steps, strict=True) if (score(points + step) < min_utilities).any()
        ]


AnyUtility = Annotated[
    Linear | Product | SumOfSquares | Chebyshev | Minimum | ReferencePoint | Lexicographic | Formula,
    Field(discriminator="kind"),
]
