import json

import pytest

from paretoboard.storage.models import CheckpointRow, PolicyRow, Run
from tests.live import on_each_database

DEEP_SEA = "deep-sea-treasure-v0"


def test_environments_and_algorithms_are_listed_with_ids(server):
    environments = {item["id"]: item for item in server.get("/environments")["items"]}
    assert [objective["name"] for objective in environments["fishwood-v0"]["objectives"]] == ["fish", "wood"]
    assert server.get("/environments?id=fishwood-v0")["items"] == [environments["fishwood-v0"]]
    assert {"auto", "pareto-planner", "conditioned-ppo"} <= {item["id"] for item in server.get("/algorithms")["items"]}


@on_each_database
def test_the_default_deep_sea_run_finds_the_whole_front(server, deep_sea_run):
    front = server.get(f"/runs/{deep_sea_run['id']}/front")
    assert front["objectives"][0].items() >= {"name": "treasure", "direction": "max"}.items()
    assert [(point["pareto"], point["ccs"]) for point in front["points"]] == [(True, True)] * 10
    assert front["metrics"]["hypervolume"] == pytest.approx(854.85, abs=0.01)
    assert (deep_sea_run["algorithm"], deep_sea_run["requested_algorithm"], deep_sea_run["progress"]) == (
        "pareto-planner",
        "auto",
        1,
    )


@pytest.mark.parametrize(
    ("request_body", "field"),
    [
        ({"gamma": 1.5}, "gamma"),
        ({"settings": {"speed": 9}}, "speed"),
        ({"algorithm": "conditioned-ppo", "settings": {"hidden_layers": [10**6]}}, "hidden_layers"),
        ({"algorithm": "magic"}, "algorithm"),
        ({"environment": "os:system"}, "environment"),
        ({"environment": "minecart-v0", "environment_args": {"config": "mines.json"}}, "config"),
        ({"environment": "fruit-tree-v0", "environment_args": {"depth": 30}}, "depth"),
        ({"environment": "water-reservoir-v0", "algorithm": "conditioned-dqn"}, "algorithm"),
        ({"max_steps": 0}, "max_steps"),
        ({"name": " "}, "name"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_an_invalid_request_names_the_field_and_creates_no_run(server, request_body, field):
    run_count = server.get("/runs")["total"]
    (error,) = server.post("/runs", {"environment": DEEP_SEA, **request_body}, 422)["detail"]
    assert field in error["loc"]
    assert error["msg"]
    assert server.get("/runs")["total"] == run_count


@pytest.mark.parametrize(
    ("algorithm", "weights", "location", "message"),
    [
        ("q-learning", [[1, 1], [0, 0]], ["weights", "1"], "at least one"),
        ("q-learning", [[-1, 2]], ["weights", "0"], "negative"),
        ("q-learning", [[1, 1, 1]], ["weights", "0"], "expected 2"),
        ("auto", [[1, 1]], ["weights"], "learns all weights at once"),
    ],
)
def test_invalid_weights_are_rejected_with_their_index_and_cause(server, algorithm, weights, location, message):
    run_count = server.get("/runs")["total"]
    request = {"environment": DEEP_SEA, "algorithm": algorithm, "weights": weights}
    (error,) = server.post("/runs", request, 422)["detail"]
    assert error["loc"] == location
    assert message in error["msg"]
    assert server.get("/runs")["total"] == run_count


def test_progress_events_stream_until_the_run_succeeds(streamed_network_run):
    _, events = streamed_network_run
    progress = [event["progress"] for event in events]
    assert events[-1]["status"] == "succeeded"
    assert progress == sorted(progress)


def test_the_same_seed_and_steps_give_the_same_front(server):
    run_ids = [
        server.start_run("fruit-tree-v0", algorithm="conditioned-ppo", seed=4, max_steps=1_000) for _ in range(2)
    ]
    first, second = ([point["value"] for point in server.get_points(server.wait_for_run(run_id))] for run_id in run_ids)
    assert first == second != []


def assert_only_referenced_checkpoints_are_stored(server, run_id):
    with server.database.read() as session:
        row = session.get(Run, run_id)
        referenced_ids = {policy.checkpoint_id for policy in session.query(PolicyRow).filter_by(run_id=run_id)}
        stored_ids = {checkpoint.id for checkpoint in session.query(CheckpointRow).filter_by(run_id=run_id)}
    assert stored_ids == (referenced_ids | {row.latest_checkpoint_id, row.best_checkpoint_id}) - {None}


@on_each_database
def test_a_run_streams_its_front_while_training_and_keeps_it_when_cancelled(server):
    run_id = server.start_run(DEEP_SEA, algorithm="conditioned-ppo", max_seconds=600)
    with server.http.stream("GET", f"/runs/{run_id}/events") as stream:
        events = (json.loads(line.removeprefix("data:")) for line in stream.iter_lines() if line.startswith("data:"))
        assert any(event["seconds_left"] and event["policy_count"] for event in events)
        server.post(f"/runs/{run_id}/cancel")
        *_, last_event = events
    run = server.get(f"/runs/{run_id}")
    point = server.get_points(run)[-1]
    assert run["status"] == last_event["status"] == "cancelled"
    assert server.run_episode(run, f"/policies/{point['policy_id']}/act") == pytest.approx(point["value"])


@on_each_database
def test_a_failed_run_reports_its_error(server):
    run = server.wait_for_run(server.start_run("four-room-v0", algorithm="pareto-planner", settings={"max_states": 20}))
    assert run["status"] == "failed"
    assert "more than 20 distinct observations" in run["error"]
    assert server.get_points(run) == []
    (error,) = server.post(f"/runs/{run['id']}/select", {"utility": {"kind": "min"}}, 409)["detail"]
    assert "no policies" in error["msg"]


@on_each_database
def test_a_run_can_be_renamed_and_deleted_with_its_policies(server):
    run = server.train_run("two-arms-v0")
    policy_id = server.get_points(run)[0]["policy_id"]
    assert server.request("PATCH", f"/runs/{run['id']}", {"name": "'; DROP TABLE runs"})["name"] == "'; DROP TABLE runs"
    assert server.get("/runs?limit=1")["items"][0]["id"] == run["id"]
    server.request("DELETE", f"/runs/{run['id']}", status=204)
    server.get(f"/runs/{run['id']}/front", 404)
    server.post(f"/policies/{policy_id}/act", {"observation": 0}, 404)


def test_only_referenced_checkpoints_are_stored(server, streamed_network_run):
    assert_only_referenced_checkpoints_are_stored(server, streamed_network_run[0]["id"])


def test_asking_for_weights_evaluates_a_policy_and_adds_it_once(server):
    run = server.train_run(DEEP_SEA, algorithm="conditioned-ppo", max_steps=15_000)
    policy = server.post(f"/runs/{run['id']}/ask", {"weights": [37, 63]}, 201)
    assert policy["weights"] == pytest.approx([0.37, 0.63])
    assert server.post(f"/runs/{run['id']}/ask", {"weights": [37, 63]})["id"] == policy["id"]
    assert len(server.get_points(run)) == run["policy_count"] + 1
    path = f"/policies/{policy['id']}"
    assert server.run_episode(run, f"{path}/act") == pytest.approx(policy["value"])

    fastest_return = server.run_episode(run, f"{path}/act", weights=[0, 1])
    fixed_rollout = server.post(f"{path}/rollout", {"frames": False, "steering": [{"step": 0, "weights": [0.9, 0.1]}]})
    weight_schedule = [{"step": 0, "weights": [0.9, 0.1]}, {"step": 1, "weights": [0, 1]}]
    switched_rollout = server.post(f"{path}/rollout", {"frames": False, "steering": weight_schedule})
    assert fastest_return == pytest.approx([0.7, -1])
    assert switched_rollout["actions"][0] == fixed_rollout["actions"][0]
    assert 1 < switched_rollout["steps"] < fixed_rollout["steps"]


def test_a_table_policy_rejects_weights(server, deep_sea_run):
    server.post(f"/runs/{deep_sea_run['id']}/ask", {"weights": [1, 1]}, 409)
    server.post(
        f"/policies/{server.get_points(deep_sea_run)[0]['policy_id']}/act",
        {"observation": [0, 0], "weights": [1, 1]},
        422,
    )


@pytest.mark.parametrize(
    ("server", "algorithm"),
    [
        ("postgresql", "conditioned-ppo"),
        ("sqlite", "conditioned-ppo"),
        ("sqlite", "conditioned-dqn"),
        ("sqlite", "pcn"),
    ],
    indirect=["server"],
)
def test_training_more_keeps_every_policy_and_improves_the_front(server, algorithm):
    run = server.train_run("fruit-tree-v0", environment_args={"depth": 5}, algorithm=algorithm, max_steps=20)
    before = server.get(f"/runs/{run['id']}/front")
    focus = {"focus": [0.5, 0.1, 0.1, 0.1, 0.1, 0.1]} if run["takes_weights"] else {}
    server.post(f"/runs/{run['id']}/continue", {"max_steps": 1_980, **focus})
    server.post(f"/runs/{run['id']}/continue", {}, 409)
    run = server.wait_for_run(run["id"])
    after = server.get(f"/runs/{run['id']}/front")
    assert (run["status"], round(run["steps"], -2)) == ("succeeded", 2_000)
    assert all(point.items() >= {"confirmed": True}.items() for point in after["points"])
    values_after = {point["policy_id"]: point["value"] for point in after["points"]}
    assert all(values_after[point["policy_id"]] == point["value"] for point in before["points"])
    assert_only_referenced_checkpoints_are_stored(server, run["id"])
    assert after["metrics"]["hypervolume"] > before["metrics"]["hypervolume"]
