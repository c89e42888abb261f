import numpy as np
import pytest


def test_a_voting_run_is_labelled_and_never_mixed_with_discounted_ones(server, voting_run):
    assert voting_run["measure"] == server.get(f"/runs/{voting_run['id']}/front")["measure"] == "average"
    discounted_run = server.train_run("load-unload-v0", algorithm="q-learning", gamma=1, max_steps=300)
    assert "average rewards per step" in str(
        server.post("/studies", {"run_ids": [voting_run["id"], discounted_run["id"]]}, 409)
    )
    assert server.get(f"/runs/{voting_run['id']}/indicators")["reference_runs"] == [voting_run["id"]]
    assert "only voting" in str(server.post(f"/runs/{discounted_run['id']}/equilibrium", {}, 409))


def test_the_equilibrium_on_load_unload_is_dominated_by_flat_voting(server, voting_run):
    equilibrium = server.post(f"/runs/{voting_run['id']}/equilibrium")
    assert equilibrium["converged"]
    assert equilibrium["exploitability"] < 1e-6
    assert all(0.0032 < reward < 0.005 for reward in equilibrium["rewards"].values())
    assert [
        (alternative["title"].split()[0], alternative["dominates"]) for alternative in equilibrium["alternatives"]
    ] == [
        ("flat", True),
        ("uniform", False),
        *[("favourite", False)] * 3,
    ]
    ballots = (
        sum(
            np.array(equilibrium["influence"][name])[:, None] * equilibrium["votes"][name]
            for name in equilibrium["sources"]
        )
        + 1e-4 / 4
    )
    assert ballots / ballots.sum(axis=1, keepdims=True) == pytest.approx(np.array(equilibrium["policy"]), abs=1e-4)


def test_an_equilibrium_of_a_subset_of_sources_is_a_runnable_stochastic_policy(server, voting_run):
    equilibrium = server.post(f"/runs/{voting_run['id']}/equilibrium", {"sources": ["source 2", "source 1"]})
    assert list(equilibrium["votes"]) == ["source 1", "source 2"]
    assert equilibrium["rewards"]["source 3"] < 1e-4 < 0.005 < equilibrium["rewards"]["source 1"]
    actions = server.post(f"/policies/{equilibrium['policy_id']}/act-batch", {"observations": [4] * 300})["actions"]
    assert np.bincount(actions, minlength=4) / 300 == pytest.approx(equilibrium["policy"][4], abs=0.15)
    rollout = server.post(f"/policies/{equilibrium['policy_id']}/rollout")
    assert rollout["running_return"][-1] == pytest.approx(np.mean(rollout["rewards"], axis=0))
    assert [frame["step"] for frame in rollout["frames"]] == list(range(91))


def test_with_no_sources_actions_are_uniform(server, voting_run):
    assert server.post(f"/runs/{voting_run['id']}/equilibrium", {"sources": []})["policy"] == [[0.25] * 4] * 8
    assert "the choices are: source 1" in str(
        server.post(f"/runs/{voting_run['id']}/equilibrium", {"sources": ["x"]}, 422)
    )


def test_with_many_sources_a_new_subset_is_solved_and_evaluated_on_demand(server):
    run = server.train_run(
        "fruit-tree-v0",
        environment_args={"depth": 5},
        algorithm="voting",
        max_steps=8_000,
        settings={"trials": 40, "trial_steps": 100},
    )
    first, second = (server.post(f"/runs/{run['id']}/equilibrium", {"sources": ["fats", "water"]}) for _ in range(2))
    assert first == second
    assert first["policy_id"] in {point["policy_id"] for point in server.get_points(run)}
    assert len(server.get_points(run)) == run["policy_count"] + 2


@pytest.mark.parametrize(
    ("run_request", "message"),
    [
        ({"environment": "four-room-v0"}, "voting takes up to 10,000"),
        ({"environment": "mo-mountaincar-v0"}, "finite observations"),
        ({"environment": "meal-time-v0", "gamma": 0.9}, "no discount"),
    ],
)
def test_an_unsupported_task_is_rejected_before_a_job_starts(server, run_request, message):
    assert message in str(server.post("/runs", {"algorithm": "voting", **run_request}, 422))
