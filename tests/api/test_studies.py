from functools import cache

import pytest

from paretoboard.services.study_planning import check_against_a_baseline
from paretoboard.storage.models import Run
from tests.live import on_each_database, wait_until

DEEP_SEA = "deep-sea-treasure-v0"


def wait_for_study(server, study):
    return wait_until(lambda: (latest := server.get(f"/studies/{study['id']}"))["active_count"] == 0 and latest)


def post_invalid_request(server, path, request, status=422):
    error = server.post(path, request, status)["detail"][0]
    return f"{'.'.join(error['loc'])}: {error['msg']}"


@cache
def train_shared_study(server):
    request = {"environment": DEEP_SEA, "algorithms": ["auto", "dyna-q"], "seeds": 2, "weights": [[1, 1], [1, 4]]}
    return wait_for_study(server, server.post("/studies", request | {"max_steps": 12_000, "tags": ["first"]}, 201))


@pytest.fixture
def study(server):
    return train_shared_study(server)


@on_each_database
def test_a_study_trains_each_algorithm_with_each_seed(server, study):
    actual = [(run["algorithm"], run["seed"], run["status"], run["policy_count"]) for run in study["runs"]]
    policy_counts = {"pareto-planner": 10, "dyna-q": 2}
    assert actual == [
        (algorithm, seed, "succeeded", count) for seed in (0, 1) for algorithm, count in policy_counts.items()
    ]


@on_each_database
def test_the_comparison_has_metrics_regret_curves_and_a_summary(server, study):
    comparison = server.get(f"/studies/{study['id']}/comparison")
    planner, dyna = comparison["groups"]
    assert (comparison["gamma"], comparison["reference_point"]) == (0.99, [0, -50])
    assert planner["figures"]["hypervolume"] == {"mean": pytest.approx(854.85, abs=0.01), "margin": 0}
    assert dyna["figures"]["cardinality"]["mean"] == 2
    assert max(planner["regret"][0]["high"]) == 0
    regret = dyna["regret"][0]["mean"]
    assert (regret[20], regret[50], regret[100]) == pytest.approx((0, 0, 19.778 - 13.181), abs=1e-3)
    curve = dyna["curves"]["steps"]["expected_utility"]
    assert curve["mean"][-1] == pytest.approx(dyna["figures"]["expected_utility"]["mean"])
    assert [weight_comparison["weights"] for weight_comparison in comparison["duels"]] == [[0.2, 0.8], [0.5, 0.5]]
    assert "pareto-planner matched it under 2" in comparison["verdicts"][0]


@on_each_database
def test_the_merged_front_has_each_points_run_id_and_supports_selection(server, study):
    points = server.get(f"/studies/{study['id']}/front")["points"]
    assert {point["run_id"] for point in points} == {run["id"] for run in study["runs"]}
    choice = server.post(f"/studies/{study['id']}/select", {"utility": {"kind": "linear", "weights": [1, 0]}})
    run = server.get(f"/runs/{choice['run_id']}")
    assert run["algorithm"] == "pareto-planner"
    assert server.run_episode(run, f"/policies/{choice['policy_id']}/act") == pytest.approx(choice["value"])


@on_each_database
def test_a_saved_mixture_of_two_runs_protects_both(server):
    runs = [
        server.train_run("two-arms-v0", algorithm="q-learning", weights=[weights], max_steps=100)
        for weights in ([1, 0], [0, 1])
    ]
    created = server.post("/studies", {"run_ids": [run["id"] for run in runs]})
    assert server.post("/studies", {"run_ids": [run["id"] for run in reversed(runs)]})["id"] == created["id"]
    mixture = server.post(f"/studies/{created['id']}/select", {"utility": {"kind": "product"}, "mixtures": True})
    assert mixture["value"] == pytest.approx([0.5, 0.5], abs=1e-3)
    saved = server.post("/choices", {"name": "of two runs", "policy_id": mixture["policy_id"]})
    for run in runs:
        server.request("DELETE", f"/runs/{run['id']}", status=409)
    server.request("DELETE", f"/choices/{saved['id']}")
    server.request("DELETE", f"/studies/{created['id']}")
    server.post("/runs/delete", {"run_ids": [run["id"] for run in runs]}, 204)


@pytest.fixture
def planner_run(server):
    """Has a step limit, so that a check's baseline does not depend on the machine's speed."""
    return server.get_shared_run(DEEP_SEA, max_steps=200_000)


def run_check(server, run, **request):
    study = wait_for_study(server, server.post(f"/runs/{run['id']}/check", request, 201))
    return study, server.get(f"/studies/{study['id']}/comparison")


@on_each_database
def test_checking_a_choice_trains_the_counterpart_for_its_weights_with_the_steps_used(server, planner_run):
    study, comparison = run_check(server, planner_run, weights=[1, 3])
    baseline = study["runs"][1]
    assert (baseline["algorithm"], baseline["weights"]) == ("dyna-q", [[0.25, 0.75]])
    assert (baseline["max_steps"], baseline["max_seconds"]) == (planner_run["steps"], None)
    assert study["check"]["policy_id"] == server.select_policy(planner_run, [1, 3])["policy_id"]
    assert comparison["check"]["outcome"] == "matched"
    assert "matched it there" in comparison["verdicts"][0]


def test_a_check_compares_the_given_policy_and_not_the_best_of_its_run(server, planner_run):
    slowest = server.select_policy(planner_run, [1, 0])
    _, comparison = run_check(server, planner_run, weights=[1, 3], policy_id=slowest["policy_id"])
    assert (comparison["check"]["outcome"], comparison["check"]["value"]) == ("trailed", slowest["value"])
    assert "trailed it there" in comparison["verdicts"][0]
    utility = 0.25 * slowest["value"][0] + 0.75 * slowest["value"][1]
    assert comparison["duels"][0]["utilities"][0]["mean"] == pytest.approx(utility)


def test_a_check_reports_that_the_baseline_violates_the_constraints(server, planner_run):
    constraints = [{"objective": "time", "min": -2}]
    choice = server.select_policy(planner_run, [4, 1], constraints=constraints)
    study, comparison = run_check(server, planner_run, weights=[4, 1], constraints=constraints)
    assert study["check"]["policy_id"] == choice["policy_id"]
    assert comparison["check"]["outcome"] == "baseline_infeasible"
    assert comparison["check"]["baseline_value"][1] < -2
    assert "its policy breaks the limits" in comparison["verdicts"][0]
    assert "(limit: time at least -2)" in comparison["verdicts"][0]


@pytest.mark.parametrize(
    ("changes", "status", "field"),
    [
        ({"policy_id": "0123"}, 404, "policy_id"),
        ({"constraints": [{"objective": "gold", "min": 1}]}, 422, "constraints.0.objective"),
        ({"weights": [1, 1, 1]}, 422, "weights"),
    ],
)
def test_an_invalid_check_is_rejected(server, planner_run, changes, status, field):
    assert post_invalid_request(
        server, f"/runs/{planner_run['id']}/check", {"weights": [1, 1]} | changes, status
    ).startswith(field)


@pytest.mark.parametrize(("status", "message"), [("cancelled", "was stopped"), ("failed", "failed")])
def test_an_unfinished_baseline_is_never_reported_as_outperformed(server, status, message):
    run = server.get_shared_run("two-arms-v0", max_steps=100)
    check, _ = run_check(server, run, weights=[1, 0])
    with server.database.write() as session:
        session.get(Run, check["created_run_ids"][0]).status = status
    plain_study = server.post("/studies", {"run_ids": [study_run["id"] for study_run in check["runs"]]})
    assert (plain_study["check"], plain_study["created_run_ids"]) == (None, [])
    for study in (check, plain_study):
        (summary,) = server.get(f"/studies/{study['id']}/comparison")["verdicts"]
        assert f"dyna-q {message} after" in summary
        assert summary.endswith("there is no verdict.")


@pytest.mark.parametrize(
    ("limits", "steps", "expected"),
    [
        ({"max_seconds": 3600}, 900, (None, 17)),
        ({"max_steps": 10**6}, 900, (900, None)),
        ({"max_steps": 10**6}, 0, (None, 17)),
    ],
)
def test_a_checks_baseline_gets_the_budget_that_the_run_used(limits, steps, expected):
    algorithms = {"algorithm": "conditioned-ppo", "requested_algorithm": "auto"}
    run = Run(id="a1", name="stopped", seed=0, steps=steps, elapsed_seconds=17, **algorithms, **limits)
    request = check_against_a_baseline(run, [1, 1])
    assert (request.max_steps, request.max_seconds) == expected


@on_each_database
def test_deleting_a_study_with_runs_deletes_only_those_that_it_created(server):
    run = server.get_shared_run("two-arms-v0", max_steps=100)
    study = server.post(f"/runs/{run['id']}/check", {"weights": [1, 0]}, 201)
    assert study["created_run_ids"] == [study["runs"][1]["id"]]
    server.request("DELETE", f"/studies/{study['id']}?with_runs=true", status=204)
    server.get(f"/runs/{study['created_run_ids'][0]}", 404)
    server.get(f"/runs/{run['id']}", 200)


@on_each_database
def test_a_clone_repeats_the_original_request_after_more_training(server):
    run = server.train_run("two-arms-v0", max_steps=100)
    server.post(f"/runs/{run['id']}/continue", {"max_seconds": 30})
    assert server.wait_for_run(run["id"])["continuation"] == {"max_steps": None, "max_seconds": 30}
    clone = server.post(f"/runs/{run['id']}/clone", status=201)
    assert (clone["max_steps"], clone["max_seconds"], clone["continuation"]) == (100, None, None)


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ({"environment": DEEP_SEA, "gamma": 0.9}, "gamma 0.9, not 0.99"),
        ({"environment": DEEP_SEA, "environment_args": {"float_state": True}, "max_steps": 50}, "float_state is True"),
        ({"environment": "two-arms-v0"}, "its environment is two-arms-v0"),
    ],
)
def test_runs_that_are_not_comparable_are_rejected_with_the_reason(server, deep_sea_run, other, reason):
    assert reason in post_invalid_request(
        server, "/studies", {"run_ids": [deep_sea_run["id"], server.start_run(**other)]}, 409
    )


@pytest.mark.parametrize(
    ("request_fields", "message"),
    [
        ({"algorithms": ["auto", "pp0"]}, "algorithm: 'pp0' is unknown"),
        ({"algorithms": ["auto", "auto"]}, "algorithms: auto is listed twice"),
        ({"algorithms": ["auto"], "weights": [[1, 1]]}, "weights: these are for baselines"),
        ({"algorithms": ["ppo"], "weights": [[1, 1, 1]]}, "weights.0: expected 2"),
        ({"algorithms": ["auto", "ppo"], "seeds": 501}, "seeds: that makes 1,002 runs"),
        ({}, "environment: this applies only to new runs"),
    ],
)
def test_an_invalid_study_creates_no_run(server, request_fields, message):
    before = server.get("/runs")["total"]
    assert post_invalid_request(server, "/studies", {"environment": DEEP_SEA, **request_fields}).startswith(message)
    assert server.get("/runs")["total"] == before


@pytest.mark.parametrize(
    ("request_fields", "field"),
    [
        ({"weights": [[1, 1]], "settings": {"weighting": "even"}}, "settings.weighting"),
        ({"settings": {"trainings": 5}}, "settings.trainings"),
        ({"settings": {"utility": "gold * time"}}, "settings.utility"),
        ({"weights": [[0, 0]]}, "weights.0"),
        ({"max_steps": 1}, "max_steps"),
    ],
)
def test_conflicting_or_invalid_baseline_weight_settings_are_rejected(server, request_fields, field):
    assert post_invalid_request(
        server, "/runs", {"environment": DEEP_SEA, "algorithm": "reinforce", **request_fields}
    ).startswith(field)


def test_linear_support_reports_a_loss_bound_that_more_training_lowers(server):
    run = server.train_run(
        DEEP_SEA, algorithm="dyna-q", settings={"weighting": "linear-support", "trainings": 3}, max_steps=9_000
    )
    before = server.get(f"/runs/{run['id']}/front")["metrics"]["loss_bound"]
    server.post(f"/runs/{run['id']}/continue", {"max_steps": 9_000})
    assert server.wait_for_run(run["id"])["policy_count"] == 6
    assert 0 < server.get(f"/runs/{run['id']}/front")["metrics"]["loss_bound"] < before


@pytest.mark.parametrize(
    "request_fields", [{"algorithm": "a3c"}, {"algorithm": "reinforce", "settings": {"utility": "treasure + time"}}]
)
def test_a_baselines_return_over_rest_equals_its_value(server, request_fields):
    run = server.train_run(DEEP_SEA, max_steps=1_500, **request_fields)
    point = server.get_points(run)[0]
    assert server.run_episode(run, f"/policies/{point['policy_id']}/act") == pytest.approx(point["value"])
    rollout = server.post(f"/policies/{point['policy_id']}/rollout", {"frames": False})
    assert rollout["running_return"][-1] == pytest.approx(point["value"])


@on_each_database
def test_runs_are_found_tagged_cloned_and_deleted_together(server):
    def find_run_ids(query):
        return {run["id"] for run in server.get(f"/runs?{query}")["items"]}

    first = server.train_run(
        "two-arms-v0",
        algorithm="q-learning",
        name="100% Odd_one",
        max_steps=50,
        weights=[[1, 3]],
        settings={"epsilon": 0.5},
    )
    clone = server.post(
        f"/runs/{first['id']}/clone", {"seed": 4, "name": "its clone", "settings": {"learning_rate": 0.5}}, 201
    )
    assert clone["settings"] == first["settings"] | {"learning_rate": 0.5}
    assert (clone["seed"], clone["weights"], clone["max_steps"]) == (4, [[0.25, 0.75]], 50)
    assert server.post(f"/runs/{first['id']}/clone", {"algorithm": "auto", "name": "other"})["weights"] is None
    run_ids = [first["id"], clone["id"]]
    server.post("/runs/tag", {"run_ids": run_ids, "add": ["pair", "old"]}, 204)
    server.post("/runs/tag", {"run_ids": run_ids[1:], "remove": ["old"]}, 204)
    assert find_run_ids("tag=pair&algorithm=q-learning") == set(server.get("/runs/ids?q=PAIR")["items"]) == set(run_ids)
    assert find_run_ids("tag=pair&tag=old") == find_run_ids("q=%25+odd_&status=succeeded") == {first["id"]}
    assert "pair" in server.get("/runs/filters")["tags"]
    server.post("/runs/delete", {"run_ids": [*run_ids, "missing"]}, 404)
    assert find_run_ids("tag=pair") == set(run_ids)
    server.post("/runs/delete", {"run_ids": run_ids}, 204)
    assert find_run_ids("tag=pair") == set()


def test_a_world_model_is_checked_against_itself_with_fixed_weights(server):
    settings = {"updates_per_step": 0.5, "hidden_layers": [16], "simulations": 4}
    run = server.train_run("two-arms-v0", algorithm="muzero", max_steps=60, settings=settings)
    study = server.post(f"/runs/{run['id']}/check", {"weights": [1, 0]})
    baseline = server.wait_for_run(next(other["id"] for other in study["runs"] if other["id"] != run["id"]))
    assert (run["baseline"], baseline["baseline"], baseline["settings"]) == (False, True, run["settings"])
    assert [(point["trained_for"], point["value"]) for point in server.get_points(baseline)] == [([1, 0], [1, 0])]
    assert "matched it there" in server.get(f"/studies/{study['id']}/comparison")["verdicts"][0]


@pytest.mark.parametrize("algorithm", ["conditioned-ppo", "conditioned-dqn"])
def test_a_check_gives_the_baseline_the_settings_of_the_conditioned_agent(server, algorithm):
    run = server.train_run("two-arms-v0", algorithm=algorithm, max_steps=60, settings={"hidden_layers": [8]})
    baseline = server.post(f"/runs/{run['id']}/check", {"weights": [1, 3]}, 201)["runs"][1]
    assert f"conditioned-{baseline['algorithm']}" == algorithm
    assert run["settings"].items() <= baseline["settings"].items()
