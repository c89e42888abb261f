"""Stored values stay correct when policies are saved early, budgets run out, and plugins are edited."""

import json
import subprocess

import pytest

from tests.live import CLI_COMMAND, make_clean_environment, wait_until, write_editable_plugin_inputs


def get_values(plugin_server, path):
    points = plugin_server.get(f"{path}/front")["points"]
    assert all(point["confirmed"] for point in points)
    return sorted({tuple(point["value"]) for point in points})


@pytest.mark.parametrize("edit", [{"reward": 1, "scale": 1}, {"reward": 10, "scale": 0.1}], ids=["code", "data"])
def test_train_more_evaluates_again_after_an_edit_and_keeps_the_ids(plugin_server, edit):
    write_editable_plugin_inputs(plugin_server.data_dir, reward=10, scale=1)
    run = plugin_server.train_run("choice-v0")
    policy_id = plugin_server.select_policy(run, [1, 0])["policy_id"]
    choice = plugin_server.post("/choices", {"name": run["id"], "policy_id": policy_id})
    assert plugin_server.post(f"/policies/{policy_id}/rollout")["running_return"][-1] == choice["value"] == [10, 0]
    write_editable_plugin_inputs(plugin_server.data_dir, **edit)
    plugin_server.post(f"/runs/{run['id']}/continue")
    assert "evaluated again" in plugin_server.wait_for_run(run["id"])["algorithm_reason"]
    assert get_values(plugin_server, f"/runs/{run['id']}") == [(0, 1), (1, 0)]
    assert plugin_server.post(f"/policies/{policy_id}/rollout")["running_return"][-1] == [1, 0]
    assert plugin_server.get(f"/choices/{choice['id']}")["value"] == [1, 0]


def test_a_study_never_mixes_values_of_two_versions_of_a_plugin(plugin_server):
    write_editable_plugin_inputs(plugin_server.data_dir, reward=10, scale=1)
    old = plugin_server.train_run("choice-v0")
    write_editable_plugin_inputs(plugin_server.data_dir, reward=2, scale=1)
    new = plugin_server.train_run("choice-v0")
    path = f"/studies/{plugin_server.post('/studies', {'run_ids': [old['id'], new['id']]})['id']}"
    assert plugin_server.wait_for_run(old["id"])["steps"] == old["steps"]
    assert get_values(plugin_server, path) == [(0, 2), (2, 0)]
    write_editable_plugin_inputs(plugin_server.data_dir, reward=3, scale=1)
    plugin_server.post(f"/runs/{new['id']}/continue")
    plugin_server.wait_for_run(new["id"])
    reasons = {
        max(point["value"]): point["unconfirmed_reason"] for point in plugin_server.get(f"{path}/front")["points"]
    }
    assert reasons == {2: "the environment has changed since it was evaluated", 3: None}


def test_a_policy_saved_during_training_gets_the_final_evaluation(plugin_server):
    run = {"id": plugin_server.start_run("noise-v0", algorithm="conditioned-ppo", max_steps=10**9)}

    def save_most_overestimated_policy():
        if points := plugin_server.get_points(run):
            highest_point = max(points, key=lambda point: sum(point["value"]))
            response = plugin_server.http.post(
                "/choices", json={"name": "early", "policy_id": highest_point["policy_id"]}
            )
            return response.is_success and response.json()  # training may have replaced it meanwhile
        return None

    saved = wait_until(save_most_overestimated_policy)
    assert not saved["confirmed"]
    plugin_server.post(f"/runs/{run['id']}/cancel")
    plugin_server.wait_for_run(run["id"])
    plugin_server.post(
        f"/runs/{run['id']}/continue", {"max_steps": 200}
    )  # evaluates what the cancelled job had no time for
    plugin_server.wait_for_run(run["id"])
    policy, choice = plugin_server.get(f"/policies/{saved['policy_id']}"), plugin_server.get(f"/choices/{saved['id']}")
    assert (policy["confirmed"], choice["confirmed"], choice["value"]) == (True, True, policy["value"])
    assert choice["value"] != saved["value"]
    for point in plugin_server.get_points(run):
        assert point["confirmed"]
        assert abs(sum(point["value"])) < 4 * sum(point["stderr"])  # a + b is 0 for every policy


@pytest.mark.parametrize(("environment", "reason"), [("tiny-budget-v0", "the budget"), ("wear-v0", "drifts")])
def test_a_finished_run_reports_why_its_values_are_unconfirmed(plugin_server, environment, reason):
    run = plugin_server.train_run(environment, algorithm="pareto-planner", max_steps=500)
    points, selection = plugin_server.get_points(run), plugin_server.select_policy(run, [1, 0])
    assert points
    assert all(not entry["confirmed"] and reason in entry["unconfirmed_reason"] for entry in [*points, selection])


def test_check_reports_carried_state_and_a_wrong_declaration(plugin_server):
    command = [*CLI_COMMAND, "check", str(plugin_server.data_dir / "editable.py"), "--json"]
    findings = json.loads(subprocess.check_output(command, env=make_clean_environment(PYTHONDONTWRITEBYTECODE="1")))
    warnings = {
        name: " ".join(entry["text"] for entry in environment_findings if entry["level"] != "ok")
        for name, environment_findings in findings.items()
    }
    assert "carries state across resets" in warnings["wear-v0"]
    assert "declared deterministic, but" in warnings["undeclared-v0"]
    assert "determin" not in warnings["choice-v0"] + warnings["noise-v0"]
