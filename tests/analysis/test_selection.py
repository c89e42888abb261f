import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paretoboard.analysis.selection import Preference, select_policy
from paretoboard.analysis.utilities import Formula
from paretoboard.errors import InputError
from tests.analysis.strategies import is_dominated, make_front, select_from_values, value_sets

SPACE_TRADERS_VALUES = [(1, -22), (0.9, -14.5), (0.85, -8.5), (0.765, -5.5), (0.7225, 0)]
MONOTONIC_UTILITY_KINDS = ["linear", "product", "sum-of-squares", "chebyshev", "min"]


@pytest.mark.parametrize(
    ("values", "kind", "options", "best"),
    [
        ([(2, 1), (2, 3)], "linear", {"weights": [1, 0]}, (2, 3)),
        ([(3, 1), (2, 2)], "product", {}, (2, 2)),
        ([(3, 1), (2, 2)], "sum-of-squares", {}, (3, 1)),
        ([(1, -1), (5, -1)], "product", {}, (5, -1)),
        ([(-1, -1), (-5, -5)], "sum-of-squares", {}, (-1, -1)),
        ([(10, 0), (4, 4), (0, 10)], "chebyshev", {"weights": [1, 1]}, (4, 4)),
        ([(10, 0), (4, 4), (0, 10)], "min", {}, (4, 4)),
        ([(8, 2), (4, 4), (6, 3)], "min", {"weights": [2, 1]}, (6, 3)),
        ([(1, 5, 7), (3, 2, 7)], "linear", {"weights": [0.6, 0.2, 0.2], "normalised": True}, (3, 2, 7)),
        ([(10, 0), (4, 4), (0, 10)], "reference-point", {"reference": [1, 9]}, (0, 10)),
        (SPACE_TRADERS_VALUES, "lexicographic", {}, (1, -22)),
        (SPACE_TRADERS_VALUES, "lexicographic", {"thresholds": {"a": 0.88}}, (0.9, -14.5)),
        (SPACE_TRADERS_VALUES, "lexicographic", {"order": ["b", "a"], "thresholds": {"b": -10}}, (0.85, -8.5)),
        ([(9, 0), (4, 4), (0, 5)], "formula", {"formula": "sqrt(a) + min(b, 4)^2"}, (4, 4)),
        ([(0, 9), (1, 1)], "formula", {"formula": "log(a) + b"}, (1, 1)),
    ],
)
def test_known_choices(values, kind, options, best):
    choice = select_from_values(values, kind, **options)
    assert tuple(choice.value) == best
    assert np.isfinite(choice.utility)


def test_weights_are_scaled_to_sum_to_one():
    assert select_from_values([(2, 6)], "linear", weights=[3, 1]).utility == 3


def test_no_linear_weight_reaches_a_concave_point():
    values = [(10, 0), (4, 4), (0, 10)]
    assert {int(select_from_values(values, "linear", weights=[w, 1 - w]).rows[0]) for w in np.linspace(0, 1, 101)} == {
        0,
        2,
    }


@pytest.mark.slow
@given(value_sets(), st.sampled_from(MONOTONIC_UTILITY_KINDS), st.booleans(), st.booleans(), st.data())
def test_a_dominated_point_is_never_selected(values, kind, normalised, mixtures, data):
    objective_count = values.shape[1]
    weights = data.draw(st.lists(st.integers(0, 3), min_size=objective_count, max_size=objective_count).filter(any))
    choice = select_from_values(values, kind, weights=weights, normalised=normalised, mixtures=mixtures)
    assert not is_dominated(choice.value + 1e-6 * (len(choice.rows) > 1), values)


@pytest.mark.parametrize("weights", [[0, 0], [-1, 2], [1, 1, 1]])
def test_invalid_weights_raise_an_error_that_names_the_field(weights):
    with pytest.raises(InputError) as raised:
        select_from_values([(1, 2)], "linear", weights=weights)
    assert raised.value.field == "utility.weights"


def test_space_traders_time_is_maximised_under_a_success_constraint():
    constraints = [{"objective": "a", "min": 0.88}]
    assert tuple(select_from_values(SPACE_TRADERS_VALUES, "linear", constraints, weights=[0, 1]).value) == (0.9, -14.5)
    mixed = select_from_values(SPACE_TRADERS_VALUES, "linear", constraints, mixtures=True, weights=[0, 1])
    assert mixed.rows.tolist() == [2, 0]
    assert mixed.probabilities == pytest.approx([0.8, 0.2])
    assert mixed.value == pytest.approx([0.88, -11.2])
    assert select_from_values(
        SPACE_TRADERS_VALUES, "lexicographic", mixtures=True, thresholds={"a": 0.88}
    ).value == pytest.approx(mixed.value)


def test_a_float32_value_meets_the_bound_that_it_prints_as():
    assert (
        select_from_values(
            [(np.float32(0.7), -1), (8, -3)], "linear", [{"objective": 0, "min": 0.7}], weights=[0, 1]
        ).rows[0]
        == 0
    )


def test_infeasible_constraints_give_the_binding_ones_and_the_nearest_policy():
    single_violation = select_from_values(SPACE_TRADERS_VALUES, "linear", [{"objective": "a", "min": 1.5}])
    assert single_violation.unmet == "no policy has a at least 1.5; the closest is 1"
    joint_violation = select_from_values(
        SPACE_TRADERS_VALUES, "linear", [{"objective": "a", "min": 0.88}, {"objective": "b", "min": -9}]
    )
    assert joint_violation.unmet == "no policy has a at least 0.88 together with b at least -9"
    assert tuple(joint_violation.value) == (0.85, -8.5)


def test_a_mixture_can_meet_constraints_that_no_policy_does():
    constraints = [{"objective": "a", "min": 0.4}, {"objective": "b", "min": 0.4}]
    assert select_from_values(np.eye(2), "linear", constraints).unmet
    assert select_from_values(np.eye(2), "linear", constraints, mixtures=True, weights=[2, 1]).value == pytest.approx(
        [0.6, 0.4]
    )


def test_mixing_two_arms_helps_under_ser_but_not_under_esr():
    assert select_from_values(np.eye(2), "product").utility == 0
    mixed = select_from_values(np.eye(2), "product", mixtures=True)
    assert (*mixed.value, mixed.utility) == pytest.approx((0.5, 0.5, 0.25), abs=1e-5)
    preference = Preference(utility={"kind": "product"}, mixtures=True, criterion="esr")
    assert select_policy(make_front(np.eye(2)), preference, lambda: (np.eye(2), np.array([1, 1]))).utility == 0


def test_esr_prefers_a_low_variance_policy_with_a_lower_mean():
    front = make_front([(2, 2), (1.5, 1.5)])
    returns = np.array([(4, 0), (0, 4), (1.5, 1.5)]), np.array([2, 1])
    choices = [Preference(utility={"kind": "product"}, criterion=criterion) for criterion in ("ser", "esr")]
    assert [select_policy(front, preference, lambda: returns).utility for preference in choices] == [4, 2.25]


@pytest.mark.slow
@given(value_sets(max_objectives=4), st.sampled_from(MONOTONIC_UTILITY_KINDS))
def test_no_random_mixture_beats_the_best_mixture(values, kind):
    front, preference = make_front(values), Preference(utility={"kind": kind}, mixtures=True)
    choice = select_policy(front, preference)
    probabilities = np.random.default_rng(0).dirichlet(np.full(len(values), 0.3), 300)
    sampled_utilities = preference.utility.build_scores(front)[0](probabilities @ values)
    assert choice.utility >= sampled_utilities.max() - 1e-4 * max(1, abs(sampled_utilities.max()))
    assert choice.value == pytest.approx(choice.probabilities @ values[choice.rows])


def test_mixing_finds_the_right_pair_among_thousands():
    angles = np.linspace(0, np.pi / 2, 5_000)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    choice = select_from_values(circle, "linear", [{"objective": "a", "min": 0.6}], mixtures=True, weights=[0, 1])
    assert choice.value == pytest.approx([0.6, 0.8], abs=1e-6)


@pytest.mark.parametrize(
    "formula",
    [
        "__import__('os')",
        "a.real",
        "a[0]",
        "'x' * 9",
        "[a for a in b]",
        "lambda: 1",
        "a if b else 1",
        "c + 1",
        "a +",
        "sqrt(a, b)",
        "sqrt(x=a)",
        "min()",
        "min + 1",
        "sqrt",
        "a << 99",
        "1j * a",
        "9 ** 9 ** 9 ** 9",
        "(" * 140 + "a",
        "a\x00",
    ],
)
def test_formulas_that_are_not_arithmetic_are_rejected(formula):
    with pytest.raises(InputError) as raised:
        select_from_values([(1, 2), (2, 1)], "formula", formula=formula)
    assert raised.value.field == "utility.formula"


def test_a_non_monotonic_formula_is_reported():
    front = make_front([(0, 4), (2, 3), (4, 0)])
    assert Formula(kind="formula", formula="b - (a - 2)^2").find_decreasing_objectives(front) == ["a"]
    assert Formula(kind="formula", formula="min(a, b) + sqrt(a)").find_decreasing_objectives(front) == []
