"""Explanations of a selected policy, and preference elicitation by pairwise comparison."""

from typing import Literal

import numpy as np
from pydantic import Field

from paretoboard.analysis.constraints import Bounds, Constraint
from paretoboard.analysis.elicitation import Answer, compute_advice
from paretoboard.analysis.explanation import describe_trade_offs, find_neighbours
from paretoboard.analysis.regions import find_selecting_utility
from paretoboard.analysis.selection import Preference, select_policy
from paretoboard.analysis.sensitivity import WeightSensitivity, compute_indifference_curves
from paretoboard.analysis.utilities import AnyUtility, Lexicographic, Linear, Weighted
from paretoboard.errors import InputError
from paretoboard.policies.mixture import Mixture
from paretoboard.services.selection import to_finite_or_none
from paretoboard.services.stored_front import StoredFront
from paretoboard.validation import Id, Input, Output


class ExplainRequest(Preference):
    policy_id: Id | None = None
    """The policy to explain. By default, the one that the preference selects."""
    slider: str | int = 0
    """The objective whose weight is swept."""
    axes: tuple[str | int, str | int] = (0, 1)
    """The objectives over which indifference curves are drawn."""


class NeighbourSummary(Output):
    policy_id: str
    change: list[float]


class Curve(Output):
    policy_id: str
    utilities: list[float]


class WeightSweepSummary(Output):
    weights: list[float]
    envelope: list[float]
    curves: list[Curve]


class IndifferenceCurve(Output):
    through_choice: bool
    points: list[list[float]]


class Explanation(Output):
    policy_id: str
    sentence: str
    neighbours: list[NeighbourSummary]
    ser: float | None
    """The utility of the expected return."""
    esr: float | None
    """The expected utility of one episode's return."""
    slider_ranges: list[tuple[float, float]] | None = None
    """For each weight, between which values the choice stays the same."""
    sweep: WeightSweepSummary | None = None
    indifference: list[IndifferenceCurve] = []


class PairwiseAnswer(Input):
    a: Id
    b: Id
    prefers: Literal["a", "b", "neither"]


class QuestionRequest(Input):
    answers: list[PairwiseAnswer] = Field([], max_length=200)
    """All so far, oldest first. To undo one, leave it out."""
    constraints: list[Constraint] = Field([], max_length=128)


class QuestionResponse(Output):
    question: tuple[str, str] | None
    """The two policies to compare next; null once more questions would gain under 1%."""
    policy_id: str
    """The recommended policy, given the answers so far."""
    max_regret: float
    """Its maximum regret, as a fraction of the utility's range over the front."""
    utility: Linear
    """Weights that fit the answers."""
    set_aside: list[int]
    """Answers that later ones contradict."""


def explain_selection(stored: StoredFront, request: ExplainRequest) -> Explanation:
    front = stored.require_front()
    score = request.utility.build_scores(front)[-1]
    x, y = (front.get_objective_index(axis, "axes") for axis in request.axes)
    if request.policy_id:
        rows, probabilities = stored.resolve_mixture(request.policy_id)
    else:
        choice = select_policy(front, request, stored.load_episode_returns)
        rows, probabilities = choice.rows, choice.probabilities
    value = probabilities @ front.values[rows]
    returns, counts = stored.load_episode_returns()
    end_indices = counts.cumsum()
    neighbours = find_neighbours(front, value)
    mean_utility = probabilities @ [
        score(returns[end_indices[row] - counts[row] : end_indices[row]]).mean() for row in rows
    ]
    ser, esr = request.utility.round_utilities(np.array([score(value[None])[0], mean_utility]))
    explanation = Explanation(
        policy_id=Mixture.from_probabilities(stored.get_ids(rows), probabilities).id,
        sentence=describe_trade_offs(front, value, neighbours),
        neighbours=[
            NeighbourSummary(policy_id=stored.ids[neighbour.row], change=front.to_display_values(neighbour.change))
            for neighbour in neighbours
        ],
        ser=to_finite_or_none(ser),
        esr=to_finite_or_none(esr),
    )
    if x != y and not isinstance(request.utility, Lexicographic):
        curves = compute_indifference_curves(front, score, value, x, y)
        explanation.indifference = [
            IndifferenceCurve(through_choice=through_choice, points=(line * front.signs[[x, y]]).tolist())
            for through_choice, line in curves
        ]
    if isinstance(request.utility, Weighted):
        _add_sensitivity(explanation, stored, request, rows)
    return explanation


def _add_sensitivity(explanation: Explanation, stored: StoredFront, request: ExplainRequest, rows: np.ndarray) -> None:
    sensitivity = WeightSensitivity(stored.front, request, stored.load_episode_returns)
    slider = stored.front.get_objective_index(request.slider, "slider")
    if len(sensitivity.rows) == 0:
        return
    sweep = sensitivity.compute_sweep(slider, rows)
    curves = [Curve(policy_id=stored.ids[row], utilities=curve.tolist()) for row, curve in sweep.curves.items()]
    explanation.sweep = WeightSweepSummary(
        weights=sweep.positions.tolist(), envelope=sweep.envelope.tolist(), curves=curves
    )
    if len(rows) == 1 and sensitivity.is_selected(rows[0]):
        explanation.slider_ranges = [
            sensitivity.find_optimal_range(rows[0], column) for column in range(stored.front.objective_count)
        ]


def get_utility_for(stored: StoredFront, policy_id: str, normalised: bool) -> AnyUtility:
    return find_selecting_utility(stored.front, stored.get_row(policy_id), normalised)


def get_next_question(stored: StoredFront, request: QuestionRequest) -> QuestionResponse:
    front = stored.require_front()
    bounds = Bounds.from_constraints(request.constraints, front)
    feasible_rows = bounds.find_feasible_rows(front.values)
    if len(feasible_rows) == 0:
        raise InputError("constraints", bounds.find_nearest_row(front)[1])
    answers = [
        Answer(stored.get_row(answer.a, "answers"), stored.get_row(answer.b, "answers"), answer.prefers)
        for answer in request.answers
    ]
    advice = compute_advice(front, answers, feasible_rows)
    return QuestionResponse(
        question=advice.question and (stored.ids[advice.question[0]], stored.ids[advice.question[1]]),
        policy_id=stored.ids[advice.row],
        max_regret=advice.regret,
        utility=Linear(kind="linear", weights=advice.weights.clip(0).tolist(), normalised=True),
        set_aside=advice.contradicted_answers,
    )
