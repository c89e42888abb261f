"""Selects the policy, or mixture of policies, that is optimal for a preference."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from paretoboard.analysis.constraints import Bounds, Constraint
from paretoboard.analysis.front import Front
from paretoboard.analysis.mixtures import MixtureSolver
from paretoboard.analysis.utilities import AnyUtility, Formula, Lexicographic, MinOfLinear, Score
from paretoboard.errors import InputError
from paretoboard.validation import Input

TIE_TOLERANCE = 1e-12  # relative
MIN_PROBABILITY = 1e-7

# Returns the episode returns of all rows, concatenated, and each row's episode count.
ReturnsLoader = Callable[[], tuple[np.ndarray, np.ndarray]]


class Preference(Input):
    utility: AnyUtility
    constraints: list[Constraint] = Field([], max_length=128)
    """On expected values."""
    mixtures: bool = False
    """Whether the answer may be a lottery that draws one of several policies for each episode."""
    criterion: Literal["ser", "esr"] = "ser"
    """`ser`: the utility of the expected return, for many episodes. `esr`: the expected utility, for a single one."""


@dataclass
class Choice:
    rows: np.ndarray
    probabilities: np.ndarray
    value: np.ndarray
    utility: float  # by the preference's criterion
    unmet: str | None = None  # why the constraints are infeasible; this is then the nearest policy


def compute_expected_utilities(score: Score, returns: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.add.reduceat(score(returns), counts.cumsum() - counts) / counts


def find_best_rows(columns: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Those of `rows` that are best by the first column of utilities, then by the next."""
    for utilities in columns:
        row_utilities = utilities[rows]
        max_utility = row_utilities.max()
        rows = rows[row_utilities >= max_utility - TIE_TOLERANCE * abs(max_utility)]
    return rows


def break_tie(front: Front, rows: np.ndarray) -> int:
    """The row with the highest sum of normalised values, which no other of `rows` dominates."""
    return int(rows[0] if len(rows) == 1 else rows[front.normalised[rows].sum(axis=1).argmax()])


def compute_utility_columns(
    front: Front, preference: Preference, scores: list[Score], returns: ReturnsLoader | None
) -> list:
    if preference.criterion == "esr" and returns is not None:
        return [compute_expected_utilities(score, *returns()) for score in scores]
    return [score(front.values) for score in scores]


def select_policy(front: Front, preference: Preference, returns: ReturnsLoader | None = None) -> Choice:
    scores = preference.utility.build_scores(front)
    bounds = Bounds.from_constraints(preference.constraints, front)
    columns = compute_utility_columns(front, preference, scores, returns)
    if not np.isfinite(columns[-1]).any():
        raise InputError("utility.formula", "the formula is undefined for every policy")

    def make_pure_choice(row: int, unmet: str | None = None) -> Choice:
        return Choice(np.array([row]), np.ones(1), front.values[row], float(columns[-1][row]), unmet)

    feasible_rows = bounds.find_feasible_rows(front.values)
    choice = make_pure_choice(break_tie(front, find_best_rows(columns, feasible_rows))) if len(feasible_rows) else None
    mixed = _select_mixture(front, preference, scores, columns, bounds) if preference.mixtures else None
    if mixed and (choice is None or _is_mixture_better(mixed, choice, preference, scores, columns)):
        return mixed
    return choice or make_pure_choice(*bounds.find_nearest_row(front))


def _compute_choice_utilities(
    choice: Choice, preference: Preference, scores: list[Score], columns: list[np.ndarray]
) -> list[float]:
    if preference.criterion == "esr":
        return [float(choice.probabilities @ column[choice.rows]) for column in columns]
    return [float(score(choice.value[None])[0]) for score in scores]


def _is_mixture_better(mixed: Choice, pure: Choice, preference: Preference, scores: list[Score], columns: list) -> bool:
    """A mixture must improve on the pure policy by more than the solver's tolerance."""
    utilities = (_compute_choice_utilities(choice, preference, scores, columns) for choice in (mixed, pure))
    for mixed_utility, pure_utility, column in zip(*utilities, columns, strict=True):
        tolerance = 1e-6 * max(np.ptp(column[np.isfinite(column)]), abs(mixed_utility) * 1e-3)
        if abs(mixed_utility - pure_utility) > tolerance:
            return mixed_utility > pure_utility
    return False


def _select_mixture(
    front: Front, preference: Preference, scores: list[Score], columns: list, bounds: Bounds
) -> Choice | None:
    is_esr = preference.criterion == "esr"
    if is_esr and isinstance(preference.utility, Lexicographic):
        raise InputError("mixtures", "a lexicographic utility can be mixed only under the criterion ser")
    is_ccs_sufficient = not (is_esr or isinstance(preference.utility, Formula) or np.isfinite(bounds.high).any())
    rows = front.ccs_rows if is_ccs_sufficient else np.flatnonzero(np.isfinite(columns[-1]))
    solver = MixtureSolver(front, rows, bounds)
    probabilities = None
    if is_esr:
        probabilities = solver.maximise_expected_utility(columns[-1][rows])
    elif not isinstance(scores[0], MinOfLinear):
        probabilities = solver.maximise_nonlinear(scores[0])
    else:
        tie_breaker = MinOfLinear(1 / front.span[None], np.zeros(1))  # excludes dominated mixtures
        for score in [*scores, tie_breaker]:
            assert isinstance(score, MinOfLinear)
            if (solution := solver.maximise_piecewise_linear(score)) is None:
                break
            probabilities = solution
            optimum = score((probabilities @ solver.values)[None])
            solver.add_constraints(MinOfLinear(score.slopes, score.offsets - optimum))
    if probabilities is None:
        return None
    support = np.flatnonzero(probabilities > MIN_PROBABILITY)
    support = support[np.argsort(-probabilities[support], kind="stable")]
    probabilities = probabilities[support] / probabilities[support].sum()
    mixed = Choice(rows[support], probabilities, probabilities @ front.values[rows[support]], 0.0)
    mixed.utility = _compute_choice_utilities(mixed, preference, scores, columns)[-1]
    return mixed if np.isfinite(mixed.utility) else None
