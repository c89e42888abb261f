"""The voting game with given preferences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from paretoboard.analysis import ballots
from paretoboard.analysis.ballots import Sources
from paretoboard.analysis.weights import to_simplex
from tests.algorithms.voting_reference import (
    LEFT,
    MIDDLE,
    VoteOutcome,
    compute_stationary_distribution,
    make_average_reward_task,
)


def make_sources(importance, preferred):
    return Sources(to_simplex(np.array(importance, dtype=float)), to_simplex(np.array(preferred, dtype=float)))


def make_door_policy(door):
    corridor = [(0, 1, 0, 0), *[(1, 1, 0, 0)] * 3]
    return [*corridor, np.eye(4)[0] + np.eye(4)[door], (0, 0, 0, 1), (1, 0, 0, 0), (0, 0, 1, 0)]


SOURCES = {
    "meal-time-v0": make_sources([[1], [1]], [[(0, 1)], [(1, 1)]]),
    "load-unload-v0": make_sources(np.ones((3, 8)), [make_door_policy(door) for door in (2, 1, 3)]),
    "one-way-doors-v0": make_sources(
        [(1, 1, 1, 3, 4, 1, 1, 1, 1), (1, 1, 1, 1, 4, 3, 1, 1, 1)],
        [np.eye(2)[[1, 1, 0, side, side, side, 1, 0, 0]] for side in (0, 1)],
    ),
    "smart-tv-v0": make_sources(0.2 + 0.4 * np.eye(3), [np.eye(3)[[viewer] * 3] for viewer in range(3)]),
}


def solve_game(environment, *present):
    return VoteOutcome(make_average_reward_task(environment), SOURCES[environment], *present)


@pytest.mark.parametrize(
    ("environment", "present", "rewards", "flat", "uniform"),
    [
        ("meal-time-v0", [0, 1], 0.5, (0.75, 0.375), 0.5),
        ("meal-time-v0", [1], 0.5, 0.5, 0.5),
        ("load-unload-v0", [0, 1, 2], 0.00548, 0.00667, 0.0024),
        ("load-unload-v0", [0, 1], 0.00924, 0.01, 0.0024),
        ("one-way-doors-v0", [0, 1], 0.0803, 0.0714, 0.0385),
        ("one-way-doors-v0", [0], 0.2, 0.2, 0.0385),
        ("smart-tv-v0", [0, 1, 2], 0.2, 0.167, 0.167),
        ("smart-tv-v0", [0, 1], 0.277, 0.25, 0.167),
    ],
)
def test_equilibrium_flat_and_uniform_ballots_give_the_expected_rewards(environment, present, rewards, flat, uniform):
    result = solve_game(environment, *present)
    assert result.sweeps <= 20
    assert result.exploitability < 1e-6
    for actual, expected in [(result.rewards, rewards), (result.flat, flat), (result.uniform, uniform)]:
        assert actual[present] == approx(expected, rel=0.02)


def test_meal_time_ballots_cancel_at_equilibrium():
    assert solve_game("meal-time-v0").ballots[:, 0] == approx(np.array([(0, 1), (1, 0)]), abs=0.01)
    assert solve_game("meal-time-v0", 1).ballots[0, 0] == approx([0.5, 0.5], abs=0.01)


def test_the_load_unload_policy_avoids_the_door_of_an_absent_source():
    assert solve_game("load-unload-v0").policy[MIDDLE] == approx([0.25] * 4, abs=0.01)
    task, policy = make_average_reward_task("load-unload-v0"), solve_game("load-unload-v0", 0, 1).policy
    assert policy[MIDDLE] == approx([1 / 3, 1 / 3, 1 / 3, 0], abs=0.01)
    assert (
        compute_stationary_distribution(task, policy)[task.dynamics.observations[task.dynamics.next_states] == 7].sum()
        < 1e-4
    )


def test_one_way_doors_influence_concentrates_on_the_middle_state():
    result = solve_game("one-way-doors-v0")
    assert result.policy[3:6, LEFT] == approx([0.634, 0.5, 0.366], abs=0.01)
    assert result.influence[:, MIDDLE] == approx(0.53, abs=0.01)
    assert solve_game("one-way-doors-v0", 0).policy[MIDDLE, LEFT] == approx(1, abs=0.01)


def test_smart_tv_influence_concentrates_on_each_viewers_time_slot():
    result = solve_game("smart-tv-v0")
    assert result.policy == approx(0.25 + 0.25 * np.eye(3), abs=0.01)
    assert result.influence == approx(0.25 + 0.25 * np.eye(3), abs=0.01)
    assert solve_game("smart-tv-v0", 0, 1).policy[[0, 2]] == approx(
        np.array([(0.634, 0.366, 0), (0.5, 0.5, 0)]), abs=0.01
    )


def test_the_best_ballot_and_the_marginal_return_of_influence_are_exact():
    preferred, other_votes = np.array([[0.6, 0.3, 0.1]]), np.array([[0.1, 0.1, 0.8]])

    def compute_return(influence):
        return ballots.compute_modelled_return(
            np.ones(1), preferred, other_votes + ballots.find_best_ballot(preferred, other_votes, np.array([influence]))
        )

    assert ballots.find_best_ballot(preferred, other_votes, np.array([0.5]))[0] / 0.5 == approx([11 / 15, 4 / 15, 0])
    assert (compute_return(0.5 + 1e-6) - compute_return(0.5 - 1e-6)) / 2e-6 == approx(13 / 21)


@pytest.mark.slow
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 5), st.integers(2, 5), st.booleans())
def test_no_source_gains_by_deviating(seed, source_count, observation_count, action_count, sparse):
    rng = np.random.default_rng(seed)
    tables = rng.exponential(size=(source_count, observation_count, action_count))
    if sparse:
        tables *= (rng.random(tables.shape) < 0.5) | (tables == tables.max(axis=(1, 2), keepdims=True))
    game = make_sources(tables.sum(axis=2), tables + ~tables.any(axis=2, keepdims=True))
    equilibrium_ballots, exploitability, _ = ballots.solve_equilibrium(game)
    assert exploitability < 1e-6
    assert equilibrium_ballots.sum(axis=(1, 2)) == approx(1)
    assert equilibrium_ballots.min() >= 0
    for source, (importance, preferred) in enumerate(zip(*game, strict=True)):
        other_votes = ballots.tally_ballots(np.delete(equilibrium_ballots, source, axis=0))
        equilibrium_return = ballots.compute_modelled_return(
            importance, preferred, other_votes + equilibrium_ballots[source]
        )
        for step in (1, 0.1, 0.01):
            for other in rng.dirichlet(np.full(preferred.size, 0.3), 10).reshape(10, *preferred.shape):
                deviation = (1 - step) * equilibrium_ballots[source] + step * other
                assert (
                    ballots.compute_modelled_return(importance, preferred, other_votes + deviation)
                    <= equilibrium_return + 1e-6
                )


def test_an_unconverged_solve_reports_its_exploitability():
    similar_sources = make_sources([[1], [1]], [[(0.5, 0.5)], [(0.51, 0.49)]])
    assert ballots.solve_equilibrium(similar_sources, max_sweeps=3).exploitability > 1e-6
    assert ballots.solve_equilibrium(similar_sources).exploitability < 1e-6
