import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paretoboard.analysis.elicitation import Answer, compute_advice
from paretoboard.analysis.explanation import describe_trade_offs, find_compromises, find_knees, find_neighbours
from paretoboard.analysis.selection import Preference, select_policy
from paretoboard.analysis.sensitivity import WeightSensitivity, compute_indifference_curves
from paretoboard.analysis.weights import sweep_weight
from tests.analysis.strategies import make_front, select_from_values, value_sets


def make_sphere_front(row_count, objective_count):
    points = np.abs(np.random.default_rng(0).normal(size=(row_count, objective_count)))
    return make_front(points / np.linalg.norm(points, axis=1, keepdims=True))


def simulate_elicitation(front, weights, answers=()):
    answers, utilities = list(answers), front.normalised @ weights
    while (advice := compute_advice(front, answers, np.arange(len(utilities)))).question:
        a, b = advice.question
        answers.append(Answer(a, b, "a" if utilities[a] >= utilities[b] else "b"))
    return advice, answers, (utilities.max() - utilities[advice.row]) / np.ptp(utilities)


@pytest.mark.slow
@pytest.mark.parametrize(("objective_count", "max_questions"), [(2, 8), (3, 14), (5, 30), (9, 70)])
def test_elicitation_reaches_the_target_regret_for_a_linear_utility(objective_count, max_questions):
    front = make_sphere_front(60, objective_count)
    for weights in np.random.default_rng(1).dirichlet(np.ones(objective_count), 3):
        advice, answers, regret = simulate_elicitation(front, weights)
        assert regret <= 0.0101
        assert len(answers) <= max_questions
        assert advice.contradicted_answers == []


def test_a_contradiction_discards_the_earlier_answer():
    front = make_front([(0, 4), (3, 3), (4, 0)])
    advice = compute_advice(front, [Answer(0, 1, "a"), Answer(2, 1, "a")], np.arange(3))
    assert (advice.contradicted_answers, advice.row, advice.question) == ([0], 2, None)


def test_preferring_a_dominated_policy_counts_as_a_contradiction():
    assert compute_advice(
        make_front([(0, 4), (4, 0), (-1, -1)]), [Answer(2, 0, "a")], np.arange(3)
    ).contradicted_answers == [0]


def test_no_preference_narrows_the_weights_and_is_not_asked_again():
    front = make_sphere_front(40, 3)
    a, b = compute_advice(front, [], np.arange(40)).question
    advice = compute_advice(front, [Answer(a, b, "neither")], np.arange(40))
    assert set(advice.question) != {a, b}
    assert abs(advice.weights @ (front.normalised[a] - front.normalised[b])) <= 0.01


@pytest.mark.slow
@given(
    value_sets(), st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11), st.sampled_from(["a", "b", "neither"])))
)
def test_arbitrary_answers_give_valid_advice(values, raw_answers):
    front, row_count = make_front(values), len(values)
    advice = compute_advice(
        front, [Answer(a % row_count, b % row_count, side) for a, b, side in raw_answers], np.arange(row_count)
    )
    assert front.pareto[advice.row]
    assert advice.weights.sum() == pytest.approx(1)
    assert np.isfinite(advice.regret)


def test_the_sharp_corner_is_the_knee():
    assert find_knees(make_front([(0, 10), (4, 9.7), (9, 9), (9.7, 4), (10, 0)])) == [2]
    assert find_knees(make_front([(0, 1), (1, 0)])) == []


def test_compromises_are_feasible_even_if_the_knee_is_not():
    front = make_front([(0, 10), (4, 9.7), (9, 9), (9.7, 4), (10, 0)])
    assert find_compromises(front, np.arange(5)) == [2]
    assert find_compromises(front, np.array([2, 3, 4])) == [2, 3]
    assert find_compromises(front, np.array([3, 4])) == [3]
    assert find_compromises(front, np.array([4])) == [4]


def test_the_trade_off_description_names_both_neighbours():
    front = make_front([(0, 4), (3, 3), (4, 1)])
    text = describe_trade_offs(front, front.values[1], find_neighbours(front, front.values[1]))
    assert text == "The nearest alternative gains 1 on a but gives up 2 on b; another gains 1 on b but gives up 3 on a."


@pytest.mark.parametrize("kind", ["linear", "chebyshev", "product"])
def test_the_choice_changes_exactly_outside_its_optimal_weight_range(kind):
    front, weights = make_sphere_front(30, 3), np.array([0.5, 0.3, 0.2])
    preference = Preference(utility={"kind": kind, "weights": weights.tolist()})
    row = select_policy(front, preference).rows[0]
    for objective in range(3):
        low, high = WeightSensitivity(front, preference, None).find_optimal_range(row, objective)
        swept_weights = sweep_weight(weights, objective, np.array([low - 0.004, low + 1e-6, high - 1e-6, high + 0.004]))
        is_selected = [
            select_from_values(front.values, kind, weights=w.clip(0).tolist()).rows[0] == row for w in swept_weights
        ]
        assert is_selected == [low < 0.004, True, True, high > 0.996]


def test_the_envelope_is_the_best_utility_at_each_weight():
    front = make_front([(0, 4), (3, 3), (4, 0)])
    sweep = WeightSensitivity(front, Preference(utility={"kind": "linear"}), None).compute_sweep(0, np.array([1]))
    assert sweep.envelope == pytest.approx(np.maximum(3, 4 * np.maximum(sweep.positions, 1 - sweep.positions)))
    assert set(sweep.curves) == {0, 1, 2}


def test_the_indifference_curve_of_a_product_is_a_hyperbola():
    front = make_front([(1, 4), (2, 2), (4, 1)])
    score = Preference(utility={"kind": "product"}).utility.build_scores(front)[0]
    (line,) = [points for is_own, points in compute_indifference_curves(front, score, front.values[1], 0, 1) if is_own]
    assert line.prod(axis=1) == pytest.approx(4, rel=1e-3)


def test_the_sweep_of_a_single_policy_has_no_rounding_errors():
    front = make_front([(-6.119, 0, -9.506)])
    sensitivity = WeightSensitivity(front, Preference(utility={"kind": "linear", "normalised": True}), None)
    assert not sensitivity.compute_sweep(0, np.array([0])).envelope.any()
