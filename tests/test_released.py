"""Data written by release 0.2.0 opens without loss, and acts as that release recorded in `expected.json`."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import paretoboard
from paretoboard.algorithms.registry import find_algorithm
from paretoboard.environments.spaces import to_json
from paretoboard.storage.tabular_mdps import find_environment_spec
from tests.live import LiveServer

RELEASED_DIRECTORY = Path(__file__).parent / "frozen" / "released-0.2.0"
EXPECTED = json.loads((RELEASED_DIRECTORY / "expected.json").read_text(encoding="utf-8"))
RUNS = {run["label"]: {"id": run_id, **run} for run_id, run in EXPECTED["runs"].items()}
TRAINED_LABELS = [label for label, run in RUNS.items() if "act" in run]
SUMMARY_KEYS = {
    "name",
    "status",
    "environment",
    "environment_args",
    "algorithm",
    "objectives",
    "gamma",
    "tags",
    "steps",
}


@pytest.fixture(scope="module")
def released_server(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("released")
    (data_directory / "paretoboard.db").write_bytes(
        gzip.decompress((RELEASED_DIRECTORY / "paretoboard.db.gz").read_bytes())
    )
    with LiveServer(data_directory, "--workers", "2") as live:
        yield live


def assert_contains(actual, expected, tolerance=1e-12):
    """Recursive equality that allows `actual` further keys, which later releases may add."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys()
        for key, value in expected.items():
            assert_contains(actual[key], value, tolerance)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item, tolerance)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=tolerance, abs=tolerance)
    else:
        assert actual == expected


def assert_episode_repeats(act, record):
    """`act` maps a request to a response. Networks compute in float32, whose last digits depend on the processor."""
    for step in record["act"]:
        response = act(step["request"])
        expected = {key: value for key, value in step.items() if key != "request"}
        if record.get("random"):
            assert response["action"] in range(len(record["chances"][0]))
            del expected["action"]
        assert_contains(response, expected, tolerance=1e-4)


def assert_file_repeats_episode(policy, record):
    def act(request):
        action, state = policy.act(**request)
        action_name = policy.action_names[action] if policy.action_names else None
        return {"action": to_json(action), "state": state, "action_name": action_name}

    assert_episode_repeats(act, record)


def sort_by_policy_id(points):
    return sorted(points, key=lambda point: point["policy_id"])


def test_these_tests_cover_every_recorded_key_and_file():
    assert EXPECTED.keys() == {
        "commit",
        "about",
        "runs",
        "mixture",
        "archive",
        "choices",
        "uploaded_environment",
        "study",
    }
    run_keys = {"id", "label", "front", "policy_id", "act", "file", "agent_kind", "random", "chances"}
    assert {key for run in RUNS.values() for key in run} == SUMMARY_KEYS | run_keys
    records = [*RUNS.values(), EXPECTED["mixture"], EXPECTED["archive"]]
    files = {record["file"] for record in records if "file" in record}
    assert {path.name for path in RELEASED_DIRECTORY.iterdir()} == files | {"expected.json", "paretoboard.db.gz"}


def test_every_run_is_listed(released_server):
    assert {run["id"] for run in released_server.get("/runs")["items"]} == EXPECTED["runs"].keys()


@pytest.mark.parametrize("label", RUNS)
def test_a_run_keeps_its_summary_and_front(released_server, label):
    expected = RUNS[label]
    assert_contains(released_server.get(f"/runs/{expected['id']}"), {key: expected[key] for key in SUMMARY_KEYS})
    points = released_server.get_points(expected)
    assert_contains(sort_by_policy_id(points), sort_by_policy_id(expected["front"]))
    assert all((point["unconfirmed_reason"] is None) == point["confirmed"] for point in points)


@pytest.mark.parametrize("label", TRAINED_LABELS)
def test_stored_settings_parse_to_the_same_values(released_server, label):
    run = released_server.get(f"/runs/{RUNS[label]['id']}")
    assert_contains(
        find_algorithm(run["requested_algorithm"]).parse_settings(run["settings"]).model_dump(), run["settings"]
    )


@pytest.mark.parametrize("label", TRAINED_LABELS)
def test_a_stored_policy_repeats_its_episode(released_server, label):
    expected = RUNS[label]
    assert_episode_repeats(
        lambda request: released_server.post(f"/policies/{expected['policy_id']}/act", request), expected
    )


@pytest.mark.parametrize("label", [label for label, run in RUNS.items() if "file" in run])
def test_a_policy_file_repeats_its_episode(label):
    expected = RUNS[label]
    policy = paretoboard.load_policy(RELEASED_DIRECTORY / expected["file"])
    for key in ("environment", "environment_args", "objectives", "gamma"):
        assert getattr(policy, key) == expected[key]
    (point,) = (point for point in expected["front"] if point["policy_id"] == policy.id == expected["policy_id"])
    assert policy.value.tolist() == point["value"]
    assert (policy.confirmed, policy.exact, policy.stderr) == (False, False, None)  # none of them was recorded
    assert "does not record" in policy.unconfirmed_reason
    assert policy.policies[policy.id].agent.kind == expected["agent_kind"]
    assert_file_repeats_episode(policy, expected)


def test_the_voting_run_and_its_file_keep_their_action_probabilities(released_server):
    expected = RUNS["voting"]
    equilibrium = released_server.post(f"/runs/{expected['id']}/equilibrium")
    assert_contains(equilibrium["policy"], expected["chances"], tolerance=1e-6)
    policy = paretoboard.load_policy(RELEASED_DIRECTORY / expected["file"])
    assert policy.id == equilibrium["policy_id"]
    for observation, probabilities in enumerate(expected["chances"]):
        actions = [policy.act(observation)[0] for _ in range(1000)]
        frequencies = np.bincount(actions, minlength=len(probabilities)) / len(actions)
        assert frequencies == pytest.approx(probabilities, abs=0.1)  # over six standard errors


def test_the_mixture_is_selected_again_and_repeats_its_episodes(released_server):
    expected = EXPECTED["mixture"]
    selection = released_server.post(f"/runs/{expected['run_id']}/select", expected["preference"])
    assert_contains(selection, {key: expected[key] for key in ("run_id", "value", "mixture")}, tolerance=1e-6)
    assert_contains(
        released_server.get(f"/policies/{expected['policy_id']}")["value"], expected["value"], tolerance=1e-6
    )
    assert_episode_repeats(
        lambda request: released_server.post(f"/policies/{expected['policy_id']}/act", request), expected
    )
    policy = paretoboard.load_policy(RELEASED_DIRECTORY / expected["file"])
    assert (policy.id, policy.value.tolist()) == (expected["policy_id"], pytest.approx(expected["value"]))
    assert_file_repeats_episode(policy, expected)


def test_saved_choices_keep_their_history_and_act(released_server):
    assert_contains(released_server.get("/choices")["items"], EXPECTED["choices"])
    choice_paths = {choice["name"]: choice["act_url"].removeprefix("/api") for choice in EXPECTED["choices"]}
    assert_episode_repeats(lambda request: released_server.post(choice_paths["Production"], request), RUNS["planner"])
    assert_episode_repeats(lambda request: released_server.post(choice_paths["Mixture"], request), EXPECTED["mixture"])
    (network_choice,) = (choice for choice in EXPECTED["choices"] if choice["name"] == "Network")
    assert released_server.run_episode(RUNS["ppo"], choice_paths["Network"]) == pytest.approx(network_choice["value"])
    released_server.post(choice_paths["Imported row"], {"observation": 0}, status=409)


def test_the_study_keeps_its_runs_and_merged_front(released_server):
    expected = EXPECTED["study"]
    assert [run["id"] for run in released_server.get(f"/studies/{expected['id']}")["runs"]] == expected["run_ids"]
    points = released_server.get(f"/studies/{expected['id']}/front")["points"]
    assert_contains(sort_by_policy_id(points), sort_by_policy_id(expected["front"]))
    assert released_server.get(f"/studies/{expected['id']}/comparison")


def test_the_uploaded_table_keeps_its_id(released_server):
    environment = EXPECTED["uploaded_environment"]
    assert environment in [entry["id"] for entry in released_server.get("/environments")["items"]]
    with released_server.database.read() as session:
        assert find_environment_spec(session, environment).id == environment  # hashed again from the stored arrays
    assert released_server.post(f"/policies/{RUNS['uploaded-table']['policy_id']}/rollout")["steps"] > 0


def test_the_archive_restores_its_run(released_server):
    expected = EXPECTED["runs"][EXPECTED["archive"]["run_id"]]
    run = released_server.upload("/archives", (RELEASED_DIRECTORY / EXPECTED["archive"]["file"]).read_bytes())
    assert_contains(run, {key: expected[key] for key in SUMMARY_KEYS})
    points = released_server.get_points(run)  # with new ids, since the database has the original run
    expected_points = [{key: point[key] for key in point.keys() - {"policy_id"}} for point in expected["front"]]
    assert_contains(points, expected_points)
    assert released_server.run_episode(run, f"/policies/{points[-1]['policy_id']}/act") == pytest.approx(
        points[-1]["value"]
    )
    released_server.request("DELETE", f"/runs/{run['id']}")


# Last, since it changes the runs that the tests above read.
@pytest.mark.parametrize(
    ("label", "max_steps"),
    [("planner", 500), ("planner-noisy", 500), ("ppo", 300), ("dqn", 200), ("pcn", 200), ("a2c", 200)],
)
def test_train_more_continues_a_released_run(released_server, label, max_steps):
    expected = RUNS[label]
    released_server.post(f"/runs/{expected['id']}/continue", {"max_steps": max_steps})
    run = released_server.wait_for_run(expected["id"])
    assert run["status"] == "succeeded", run["error"]
    assert run["steps"] > expected["steps"] or label == "planner"  # which had explored every state already
    policy_ids = {point["policy_id"] for point in released_server.get_points(run)}
    assert {point["policy_id"] for point in expected["front"]} <= policy_ids
    assert_episode_repeats(
        lambda request: released_server.post(f"/policies/{expected['policy_id']}/act", request), expected
    )
