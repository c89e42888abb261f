from itertools import product

import numpy as np
import pytest
from hypothesis import given

from paretoboard.analysis import indicators
from tests.analysis.strategies import value_sets


@pytest.mark.parametrize(
    ("values", "reference", "volume"),
    [
        ([(1, 4), (3, 2)], (0, 0), 8),
        ([(1, 4), (3, 2)], (-1, -1), 16),
        ([(1, 4), (3, 2), (9, -1)], (0, 0), 8),
        ([(2.5, 1.5), (1.5, 2.5)], (0, 0), 5.25),
        ([(-1, -2, -3), (-3, -2, -1)], (-4, -4, -4), 10),
        ([(-1, 5), (-2, 7), (-3, 6)], (-4, 0), 19),  # a cost, negated
        ([(-1, -1)], (0, 0), 0),
    ],
)
def test_known_hypervolumes(values, reference, volume):
    assert indicators.compute_hypervolume(np.array(values, dtype=float), np.array(reference)) == (volume, True)


@given(value_sets(max_objectives=3))
def test_hypervolume_counts_the_dominated_cells(values):
    cells = np.array(list(product(range(-3, 5), repeat=values.shape[1])))
    cell_count = (cells[:, None] <= values[None]).all(axis=2).any(axis=1).sum()
    assert indicators.compute_hypervolume(values, np.full(values.shape[1], -4))[0] == pytest.approx(cell_count)


def test_a_large_hypervolume_is_approximated_and_labelled():
    values = np.vstack([np.ones(9), np.random.default_rng(0).uniform(0.1, 1, (200, 9))])
    assert indicators.compute_hypervolume(values, np.zeros(9)) == (pytest.approx(1, rel=0.05), False)


def test_indicators_against_a_reference_front():
    reference, found = np.array([(0, 4), (3, 3), (4, 0.0)]), np.array([(0, 4), (4, 0.0)])
    assert indicators.compute_igd(found, reference) == pytest.approx(1.054093)
    assert indicators.compute_maximum_utility_loss(found, reference) == (pytest.approx(1), True)
    assert indicators.compute_expected_utility(found) == pytest.approx(3)
    assert indicators.compute_expected_utility(reference) == pytest.approx(3.25)
    assert indicators.compute_sparsity(reference) == 10


@given(value_sets(max_objectives=4))
def test_maximum_utility_loss_bounds_the_loss_at_sampled_weights(values):
    found, weights = values[::2], np.random.default_rng(0).dirichlet(np.ones(values.shape[1]), 500)
    losses = (weights @ values.T).max(axis=1) - (weights @ found.T).max(axis=1)
    assert indicators.compute_maximum_utility_loss(found, values)[0] >= losses.max() - 1e-9
