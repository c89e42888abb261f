import numpy as np
import pytest
from hypothesis import given

from paretoboard.analysis.coverage import find_convex_coverage, find_convex_sets, find_corner_weights
from paretoboard.analysis.dominance import find_pareto_coverage, find_pareto_front
from paretoboard.analysis.families import LinearFamily, Listed, Monotonic
from paretoboard.analysis.front import Front
from paretoboard.analysis.regions import compute_weight_regions, find_selecting_utility
from paretoboard.analysis.selection import Preference, select_policy
from paretoboard.analysis.subsampling import subsample_front
from paretoboard.errors import InputError
from tests.analysis.strategies import compute_max_margin, is_dominated, make_front, value_sets


@pytest.mark.parametrize(
    ("values", "pareto", "hull", "ccs"),
    [
        ([(0, 4), (4, 0), (1, 1)], 3, 2, 2),
        ([(0, 4), (2, 2), (4, 0)], 3, 3, 2),
        (np.eye(3), 3, 3, 3),
        ([(1, 2)], 1, 1, 1),
        (np.zeros((0, 2)), 0, 0, 0),
        ([(2, 2, 0, 1), (1, 1, 3, 0)], 2, 2, 2),
        ([(0, 4, 7), (2, 2, 7), (4, 0, 7), (1, 2.5, 7)], 4, 4, 2),  # all tie under (0, 0, 1)
    ],
)
def test_sizes_of_known_sets(values, pareto, hull, ccs):
    front = make_front(values)
    assert (front.pareto.sum(), front.hull.sum(), front.ccs.sum()) == (pareto, hull, ccs)


def test_equal_policies_both_stay_on_the_front_but_one_covers_them():
    values = np.array([(2, 2), (2, 2), (2, 1), (1, 3)], dtype=float)
    assert find_pareto_front(values).tolist() == [True, True, False, True]
    assert find_pareto_coverage(values).tolist() == [0, 3]


def test_duplicate_values_count_once():
    values = np.tile(np.eye(5), (200, 1))
    assert len(find_pareto_coverage(values)) == len(make_front(values).ccs_rows) == 5


def test_rounding_noise_is_no_trade_off():
    assert len(find_pareto_coverage(np.array([(0.1 + 0.2, 0.3), (0.3, 0.1 + 0.2)]))) == 1


@pytest.mark.slow
@given(value_sets())
def test_sets_match_brute_force(values):
    front = np.array([not is_dominated(value, values) for value in values])
    margins = np.array([compute_max_margin(value, values) for value in values])
    hull, ccs = find_convex_sets(values)
    assert find_pareto_front(values).tolist() == front.tolist()
    assert ccs.tolist() == (margins > 1e-9).tolist()
    assert hull.tolist() == (front & (margins > -1e-9)).tolist()


@pytest.mark.parametrize("objective_count", [2, 3, 4, 5])
def test_a_flat_face_needs_only_its_corners(objective_count):
    face = np.random.default_rng(0).dirichlet(np.ones(objective_count), 200)
    hull, ccs = find_convex_sets(np.vstack([np.eye(objective_count), face]))
    assert hull.all()
    assert np.flatnonzero(ccs).tolist() == list(range(objective_count))


@pytest.mark.slow
def test_a_front_larger_than_a_neighbourhood_matches_brute_force():
    values = np.random.default_rng(0).normal(size=(150, 5)).round(1)
    assert find_convex_coverage(values).tolist() == [compute_max_margin(value, values) > 1e-9 for value in values]


@given(value_sets())
def test_units_do_not_change_the_coverage_set(values):
    units = np.array([300, 0.02, 1, 1e5, 7, 1e-4])[: values.shape[1]]
    assert find_convex_coverage(values * units + 3).tolist() == find_convex_coverage(values).tolist()


@given(value_sets(max_objectives=4))
def test_a_new_point_gains_most_at_a_corner_weight(values):
    rng = np.random.default_rng(0)
    new_value, weights = rng.uniform(-4, 4, values.shape[1]), rng.dirichlet(np.ones(values.shape[1]), 500)

    def compute_max_improvement(candidate_weights):
        return (candidate_weights @ new_value - (candidate_weights @ values.T).max(axis=1)).max()

    assert compute_max_improvement(find_corner_weights(values)) >= compute_max_improvement(weights) - 1e-9


@given(value_sets(max_objectives=4))
def test_regions_tile_the_simplex_and_their_rows_are_optimal_at_the_vertices(values):
    regions = compute_weight_regions(make_front(values), normalised=False)
    assert sum(region.share for region in regions) == pytest.approx(1)
    for region in regions:
        if region.vertices is not None:
            assert region.vertices @ values[region.row] == pytest.approx((region.vertices @ values.T).max(axis=1))


def test_intervals_of_two_objectives():
    regions = compute_weight_regions(make_front([(0, 4), (3, 3), (4, 0)]), normalised=False)
    assert np.array([region.vertices[:, 0] for region in regions]) == pytest.approx(
        np.array([(0, 0.25), (0.25, 0.75), (0.75, 1)])
    )


@pytest.mark.slow
@pytest.mark.parametrize("normalised", [False, True])
@given(values=value_sets())
def test_every_pareto_point_has_a_utility_that_selects_it(values, normalised):
    front = make_front(values)
    for row in np.flatnonzero(front.pareto):
        utility = find_selecting_utility(front, row, normalised)
        assert utility.kind == ("linear" if front.ccs[row] else "chebyshev")
        assert select_policy(front, Preference(utility=utility)).value.tolist() == values[row].tolist()


def test_no_utility_selects_a_dominated_point():
    with pytest.raises(InputError, match="at least as good"):
        find_selecting_utility(make_front([(1, 1), (0, 0)]), 1, False)


@pytest.mark.slow
@given(value_sets(max_objectives=4))
def test_bounded_weights_match_brute_force(values):
    objective_count = values.shape[1]
    family = LinearFamily(kind="linear", min_weights=[0.15] * objective_count, max_weights=[0.6] * objective_count)
    solution_set = family.solve(make_front(values), mixtures=False)
    margins = np.array([compute_max_margin(value, values, (0.15, 0.6)) for value in values])
    assert set(np.flatnonzero(margins > 1e-9)) <= set(solution_set.undominated) <= set(np.flatnonzero(margins > -1e-9))
    weights = np.random.default_rng(0).dirichlet(np.ones(objective_count), 400)
    weights = weights[((weights >= 0.15) & (weights <= 0.6)).all(axis=1)]
    assert (weights @ values[solution_set.coverage].T).max(axis=1) == pytest.approx((weights @ values.T).max(axis=1))
    assert len(solution_set.coverage) == len(np.unique(values[margins > 1e-9], axis=0))


def test_weight_bounds_are_not_negated_for_a_minimised_objective():
    front = Front(np.array([(0, 0), (3, -1), (4, -4)]), ["gain", "cost"], minimised=["cost"])
    family = LinearFamily(kind="linear", min_weights=[0.3, 0.3])
    assert family.solve(front, mixtures=False).coverage.tolist() == [1]


def test_mixtures_shrink_the_monotonic_set_to_the_convex_one():
    front, family = make_front([(0, 4), (1, 1), (4, 0)]), Monotonic(kind="monotonic")
    assert family.solve(front, mixtures=False).coverage.tolist() == [0, 1, 2]
    assert family.solve(front, mixtures=True).coverage.tolist() == [0, 2]


def test_listed_utilities_share_a_policy_where_they_can():
    utilities = [{"kind": "linear"}, {"kind": "linear", "weights": [1, 0]}]
    solution_set = Listed(kind="listed", utilities=utilities).solve(
        make_front([(0, 4), (2, 2), (4, 0), (4, -1)]), False
    )
    assert (solution_set.undominated.tolist(), solution_set.coverage.tolist()) == ([0, 1, 2], [2])


def test_subsampling_keeps_the_extremes_and_the_knee():
    angles = np.linspace(0, np.pi / 2, 101)
    subsample = subsample_front(np.column_stack([np.cos(angles), np.sin(angles)]), 7)
    assert len(subsample) == 7
    assert 50 in subsample
    assert subsample[0] < 10
    assert subsample[-1] > 90
