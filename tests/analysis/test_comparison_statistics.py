import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paretoboard.analysis.indicators import compute_maximum_utility_loss
from paretoboard.analysis.linear_support import find_max_improvement
from paretoboard.analysis.seed_statistics import compute_confidence_interval, resample_curves
from paretoboard.analysis.weights import make_riesz_weights


def test_after_solving_the_unit_weights_the_upper_bound_is_the_ideal_point():
    weights, improvement = find_max_improvement(np.eye(2), np.array([[4.0, 0], [0, 4]]))
    assert (weights.tolist(), improvement) == ([0.5, 0.5], pytest.approx(2))


def test_one_solved_weight_gives_an_infinite_bound():
    assert find_max_improvement(np.array([[0.5, 0.5]]), np.array([[1.0, 2]]))[1] == np.inf


@pytest.mark.slow
@given(st.integers(0, 10**6), st.integers(2, 3))
def test_the_bound_always_holds_and_falls_to_zero(seed, objective_count):
    true_front, solved_weights = np.random.default_rng(seed).normal(size=(5, objective_count)), np.eye(objective_count)
    for _ in range(60):
        found = true_front[np.unique((solved_weights @ true_front.T).argmax(axis=1))]
        weights, bound = find_max_improvement(solved_weights, found)
        assert compute_maximum_utility_loss(found, true_front)[0] <= bound + 1e-6
        if bound < 1e-6:
            break
        solved_weights = np.vstack([solved_weights, weights])
    assert bound < 1e-6


@pytest.mark.slow
def test_riesz_weights_start_with_the_unit_vectors_and_are_well_separated():
    weights = make_riesz_weights(3, 7)
    distances = np.linalg.norm(weights[:, None] - weights[None], axis=2) + np.eye(7)
    assert weights[:3].tolist() == np.eye(3).tolist()
    assert distances.min() > 0.3


def test_the_confidence_interval_uses_students_t():
    assert compute_confidence_interval(np.array([1.0, 2, 3])) == (2, pytest.approx(4.3027 / np.sqrt(3), rel=1e-4))
    assert compute_confidence_interval(np.array([0.1] * 3))[1] == 0
    assert compute_confidence_interval(np.array([5.0])) == (5, None)


def test_resampling_uses_a_zero_order_hold():
    curves = [(np.array([1, 9]), np.array([10, 20])), (np.array([2, 8, 18]), np.array([1, 2, 3]))]
    grid, resampled = resample_curves(curves, 3)
    assert (grid.tolist(), resampled.tolist()) == (pytest.approx([2, 6, 18]), [[10, 10, 20], [1, 1, 3]])
