"""Every point on the plot is a policy that can be run, and its return is the plotted value."""

import numpy as np
import pytest

from tests.live import LiveServer

SMALL_WORLD_MODEL = {"max_steps": 150, "settings": {"updates_per_step": 0.3, "hidden_layers": [32]}}
DETERMINISTIC_REQUESTS = {
    "planner": {"environment": "deep-sea-treasure-concave-v0"},
    "dqn": {
        "environment": "fruit-tree-v0",
        "environment_args": {"depth": 5},
        "algorithm": "conditioned-dqn",
        "max_steps": 1_500,
    },
    "pcn": {"environment": "fruit-tree-v0", "environment_args": {"depth": 5}, "algorithm": "pcn", "max_steps": 1_500},
    "dreamer": {"environment": "fruit-tree-v0", "algorithm": "dreamer", **SMALL_WORLD_MODEL},
    "muzero": {"environment": "fruit-tree-v0", "algorithm": "muzero", **SMALL_WORLD_MODEL},
}


@pytest.fixture(scope="module")
def new_server(sqlite_server):
    """A process that has trained nothing, so that its policies can only come from the database."""
    with LiveServer(sqlite_server.data_dir, "--workers", "0") as live:
        yield live


def assert_returns_equal_values(live, run):
    points = live.get_points(run)
    assert len(points) >= 3
    for point in points:
        assert live.run_episode(run, f"/policies/{point['policy_id']}/act") == pytest.approx(point["value"], rel=1e-12)
        assert point["confirmed"]
        assert not any(point["stderr"])


@pytest.mark.parametrize("algorithm", DETERMINISTIC_REQUESTS)
def test_in_a_new_server_process_every_return_equals_its_value(server, new_server, algorithm):
    assert_returns_equal_values(new_server, server.get_shared_run(**DETERMINISTIC_REQUESTS[algorithm]))


def test_in_a_new_server_process_every_ppo_return_equals_its_value(new_server, streamed_network_run):
    assert_returns_equal_values(new_server, streamed_network_run[0])


@pytest.mark.parametrize(
    ("environment", "max_steps", "episode_count"),
    [("resource-gathering-v0", 30_000, 40), ("breakable-bottles-v0", 20_000, 10), ("water-reservoir-v0", 2_000, 5)],
)
def test_in_a_new_server_process_stochastic_returns_match_their_value_within_the_standard_error(
    server, new_server, environment, max_steps, episode_count
):
    run = server.train_run(environment, max_steps=max_steps)
    points = [point for point in new_server.get_points(run) if point["pareto"]][:6]
    assert any(any(point["stderr"]) for point in points)
    for point in points:
        mean_return = new_server.run_episodes(run, point["policy_id"], episode_count).mean(axis=0)
        difference_stderr = np.array(point["stderr"]) * np.sqrt(1 + point["episodes"] / episode_count)
        assert (np.abs(mean_return - point["value"]) <= 4 * difference_stderr + 1e-9).all()


def test_the_mean_return_of_a_mixture_matches_its_value(server, space_traders_run):
    constraints = [{"objective": "success", "min": 0.88}]
    choice = server.select_policy(space_traders_run, [0, 1], constraints=constraints, mixtures=True)
    assert [component["probability"] for component in choice["mixture"]] == pytest.approx([0.8, 0.2], abs=0.06)
    assert choice["value"] == pytest.approx([0.88, -11.2], rel=0.06)
    returns = server.run_episodes(space_traders_run, choice["policy_id"], 300)
    assert set(returns[:, 1]) == {0, -10, -22}  # no episode switches between the components
    assert (np.abs(returns.mean(axis=0) - choice["value"]) < 5 * returns.std(axis=0) / np.sqrt(300)).all()
    assert server.get(f"/policies/{choice['policy_id']}")["value"] == pytest.approx(choice["value"])
    act_path = f"/policies/{choice['policy_id']}/act"
    assert {server.run_episode(space_traders_run, act_path, seed)[1] for seed in range(20)} <= {0, -10, -22}


def test_a_rollout_ends_at_the_value_and_has_frames(server, deep_sea_run):
    point = server.get_points(deep_sea_run)[3]
    rollout = server.post(f"/policies/{point['policy_id']}/rollout")
    assert rollout["running_return"][-1] == pytest.approx(point["value"])
    assert len({frame["image"] for frame in rollout["frames"]}) == rollout["steps"] + 1


def test_a_rollout_of_an_environment_that_cannot_render_has_returns_and_no_frames(server):
    run = server.train_run("fishwood-v0", algorithm="q-learning", weights=[[1, 1]], max_steps=400)
    rollout = server.post(f"/policies/{server.get_points(run)[0]['policy_id']}/rollout")
    assert (rollout["frames"], len(rollout["running_return"])) == ([], 201)
    assert "no pictures" in rollout["frames_note"]


def test_a_table_policy_needs_no_state_and_acts_in_an_unknown_observation_as_in_the_nearest_one(server, deep_sea_run):
    down, right = 1, 3
    shallowest, second, *_ = server.get_points(deep_sea_run)

    def get_action(point, observation):
        return server.post(f"/policies/{point['policy_id']}/act", {"observation": observation})["action"]

    assert [get_action(second, observation) for observation in ([0, 0], [0, 1], [1, 1])] == [right, down, down]
    assert [get_action(second, observation) for observation in ([-500, -3], [-500, 1])] == [right, down]
    assert get_action(shallowest, [-500, -3]) == down
