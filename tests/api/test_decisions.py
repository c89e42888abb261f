from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.live import on_each_database, wait_until
from tests.stored import DRIFT_REASON, restore_network_run, store_evaluation

SUCCESS_CONSTRAINTS = [{"objective": "success", "min": 0.88}]


def test_select_maximizes_the_weighted_sum_subject_to_constraints(server, deep_sea_run, space_traders_run):
    assert server.select_policy(deep_sea_run, [0, 5])["value"] == pytest.approx([0.7, -1])
    assert server.select_policy(deep_sea_run, [0, 5])["utility"] == -1
    constrained = server.select_policy(space_traders_run, [0, 1], constraints=SUCCESS_CONSTRAINTS)
    assert constrained["value"] == pytest.approx([0.9, -14.5], rel=0.02)


def test_infeasible_constraints_are_rejected_unless_nearest_is_set(server, space_traders_run):
    request = {"utility": {"kind": "linear"}, "constraints": [*SUCCESS_CONSTRAINTS, {"objective": "time", "min": -9}]}
    (error,) = server.post(f"/runs/{space_traders_run['id']}/select", request, 422)["detail"]
    nearest = server.post(f"/runs/{space_traders_run['id']}/select", request | {"nearest": True})
    assert error["loc"] == ["constraints"]
    assert nearest["unmet"] == "no policy has success at least 0.88 together with time at least -9"
    assert nearest["policy_id"] in error["msg"]
    assert (
        len(server.post(f"/runs/{space_traders_run['id']}/feasible", {"constraints": SUCCESS_CONSTRAINTS})["items"])
        == 2
    )


def test_knees_meet_the_constraints(server, space_traders_run):
    path = f"/runs/{space_traders_run['id']}"
    feasible_ids = server.post(f"{path}/feasible", {"constraints": SUCCESS_CONSTRAINTS})["items"]
    (knee_id,) = server.post(f"{path}/knees", {"constraints": SUCCESS_CONSTRAINTS})["items"]
    assert knee_id in feasible_ids
    assert server.post(f"{path}/knees", {"constraints": []}) == server.get(f"{path}/knees")
    (error,) = server.post(f"{path}/knees", {"constraints": [{"objective": "success", "min": 2}]}, 422)["detail"]
    assert error["msg"].startswith("no policy has success at least 2")


@on_each_database
def test_an_even_mixture_has_positive_ser_and_zero_esr(server):
    run = server.get_shared_run("two-arms-v0")
    request = {"utility": {"kind": "product"}, "mixtures": True}
    explanation = server.post(f"/runs/{run['id']}/explain", request)
    assert (explanation["ser"], explanation["esr"]) == pytest.approx((0.25, 0))
    assert server.post(f"/runs/{run['id']}/select", request | {"criterion": "esr"})["utility"] == 0


def test_esr_avoids_the_high_variance_policy_that_ser_selects(server, space_traders_run):
    request = {"utility": {"kind": "formula", "formula": "time - 100 * (1 - success)^2"}}
    ser_choice, esr_choice = (
        server.post(f"/runs/{space_traders_run['id']}/select", request | {"criterion": criterion})
        for criterion in ("ser", "esr")
    )
    assert ser_choice["value"][1] == 0
    assert esr_choice["value"] == [1, -22]


def test_a_non_monotonic_formula_gets_a_warning(server, deep_sea_run):
    request = {"utility": {"kind": "formula", "formula": "-abs(treasure - 13)"}}
    choice = server.post(f"/runs/{deep_sea_run['id']}/select", request)
    assert choice["value"][0] == pytest.approx(13.18, abs=0.01)
    assert "not monotonic" in choice["warning"]


def test_each_concave_point_is_selected_by_its_own_utility(server):
    run = server.get_shared_run("deep-sea-treasure-concave-v0")
    points = server.get_points(run)
    assert [point["hull"] for point in points] == [True] + [False] * 8 + [True]
    for point in points:
        utility = server.get(f"/runs/{run['id']}/policies/{point['policy_id']}/utility")
        assert server.post(f"/runs/{run['id']}/select", {"utility": utility})["policy_id"] == point["policy_id"]


def test_weight_regions_include_the_narrowest_one(server, deep_sea_run):
    weight_fractions = [region["share"] for region in server.get(f"/runs/{deep_sea_run['id']}/regions")["items"]]
    assert (len(weight_fractions), min(weight_fractions)) == (10, pytest.approx(0.0063, abs=1e-4))


def test_the_size_of_a_solution_set_depends_on_the_utility_family(server, space_traders_run):
    def count_policies(family, mixtures=False):
        request = {"family": family, "mixtures": mixtures}
        return len(server.post(f"/runs/{space_traders_run['id']}/solution-set", request)["coverage"])

    assert count_policies({"kind": "monotonic"}) == 5
    assert count_policies({"kind": "monotonic"}, mixtures=True) == count_policies({"kind": "linear"}) == 3
    assert count_policies({"kind": "linear", "min_weights": [0, 0.5]}) == 1


def test_pairwise_questions_converge_to_the_preferred_policy(server, deep_sea_run):
    utilities = {
        point["policy_id"]: 0.45 * point["value"][0] + 0.55 * point["value"][1]
        for point in server.get_points(deep_sea_run)
    }
    answers = []
    while (response := server.post(f"/runs/{deep_sea_run['id']}/question", {"answers": answers}))["question"]:
        a, b = response["question"]
        answers.append({"a": a, "b": b, "prefers": "a" if utilities[a] > utilities[b] else "b"})
    assert response["policy_id"] == max(utilities, key=utilities.get)
    assert 1 <= len(answers) <= 5


@on_each_database
def test_indicators_compare_with_the_best_known_front(server, deep_sea_run):
    gamma = 0.991  # which no other test uses, so only these two runs are comparable; `deep_sea_run` is not
    best = server.train_run("deep-sea-treasure-v0", gamma=gamma)
    weak = server.train_run("deep-sea-treasure-v0", gamma=gamma, max_steps=40)
    indicators = server.get(f"/runs/{weak['id']}/indicators")
    assert indicators["reference_runs"] == [weak["id"], best["id"]]
    assert indicators["current"]["maximum_utility_loss"] > 5
    assert indicators["history"][-1]["hypervolume"] == indicators["current"]["hypervolume"]
    assert server.get(f"/runs/{best['id']}/indicators")["current"]["igd"] == 0


@on_each_database
def test_a_saved_choice_keeps_its_url_history_and_policy(server):
    run, other = server.train_run("deep-sea-treasure-v0"), server.get_shared_run("two-arms-v0")
    first, second = server.get_points(run)[2], server.get_points(run)[7]
    saved = server.post("/choices", {"name": "live", "policy_id": first["policy_id"], "note": "quick"}, 201)
    path, act_path = f"/choices/{saved['id']}", saved["act_url"].removeprefix("/api")
    assert server.run_episode(run, act_path) == pytest.approx(first["value"])
    episode_state = server.post(act_path, {"observation": [0, 0]})["state"]

    updated = server.request("PATCH", path, {"policy_id": second["policy_id"], "note": "richer"})
    assert server.run_episode(run, act_path) == pytest.approx(second["value"])
    assert (
        server.post(act_path, {"observation": [0, 1], "state": episode_state})["state"]["policy_id"]
        == first["policy_id"]
    )
    assert [version["note"] for version in updated["history"]] == ["quick", "richer"]

    server.post("/choices", {"name": "live", "policy_id": first["policy_id"]}, 409)
    server.request("PATCH", path, {"policy_id": server.get_points(other)[0]["policy_id"]}, 409)
    assert "live" in server.request("DELETE", f"/runs/{run['id']}", status=409)["detail"][0]["msg"]
    server.request("DELETE", path)
    server.request("DELETE", f"/runs/{run['id']}")


def test_a_policy_saved_during_training_is_kept_after_it_becomes_dominated(server):
    run = {"id": server.start_run("mo-mountaincarcontinuous-v0", max_steps=60_000)}

    def save_first_policy():
        for point in server.get_points(run)[:1]:
            response = server.http.post("/choices", json={"name": "early", "policy_id": point["policy_id"]})
            return response.is_success and point["policy_id"]  # training may have replaced it meanwhile
        return None

    def get_saved_point():
        (point,) = (point for point in server.get_points(run) if point["policy_id"] == policy_id)
        return point

    policy_id = wait_until(save_first_policy)
    server.wait_for_run(run["id"], lambda latest: latest["status"] != "running" or not get_saved_point()["pareto"])
    server.http.post(f"/runs/{run['id']}/cancel")
    server.wait_for_run(run["id"])
    assert get_saved_point()


@on_each_database
def test_a_saved_choice_shows_the_latest_evaluation_and_keeps_it_after_its_run_is_deleted(server, deep_sea_run):
    def get_evaluation(record):
        return pytest.approx(record["value"]), record["confirmed"], record["unconfirmed_reason"]

    run_id, (first, second, *_) = restore_network_run(server.database)
    store_evaluation(server.database, first, DRIFT_REASON, value=[4.0, -8.0])
    store_evaluation(server.database, second, value=[8.0, -4.0])
    saved = server.post("/choices", {"name": "evaluated again", "policy_id": first}, 201)
    assert get_evaluation(saved) == ([4, -8], False, DRIFT_REASON)
    path = f"/choices/{saved['id']}"
    mixture_choice = server.request("PATCH", path, {"policy_id": f"mix-{second}_3-{first}_1"})
    assert get_evaluation(mixture_choice) == ([7, -5], False, DRIFT_REASON)

    store_evaluation(server.database, first, value=[0.0, -4.0])
    choice = server.get(path)
    assert get_evaluation(choice) == ([6, -4], True, None)
    assert get_evaluation(choice["history"][0]) == ([0, -4], True, None)
    assert choice in server.get("/choices")["items"]

    server.request("PATCH", path, {"policy_id": server.get_points(deep_sea_run)[0]["policy_id"]})
    server.request("DELETE", f"/runs/{run_id}")
    history = server.get(path)["history"]
    assert [version["value"] for version in history[:2]] == [[0, -4], [6, -4]]
    assert [version["confirmed"] for version in history] == [False, False, True]
    assert "deleted" in history[0]["unconfirmed_reason"]
    server.request("DELETE", path)


@on_each_database
def test_of_concurrent_saves_under_one_name_one_succeeds_and_the_others_conflict(server, deep_sea_run):
    runs = deep_sea_run, server.get_shared_run("two-arms-v0")  # two runs, so two row locks
    policy_ids = [server.get_points(run)[0]["policy_id"] for run in runs]

    def save_choice(index):
        return server.http.post("/choices", json={"name": "contended", "policy_id": policy_ids[index % 2]})

    with ThreadPoolExecutor(8) as pool:
        created, *rejected = sorted(pool.map(save_choice, range(8)), key=lambda response: response.status_code)
    assert [(response.status_code, response.json()["detail"][0]["loc"]) for response in rejected] == [
        (409, ["name"])
    ] * 7
    other = server.post("/choices", {"name": "uncontended", "policy_id": policy_ids[0]}, 201)
    server.request("PATCH", f"/choices/{other['id']}", {"name": "contended", "note": "is not stored"}, 409)
    assert server.get(f"/choices/{other['id']}") == other
    for choice in (created.json(), other):
        server.request("DELETE", f"/choices/{choice['id']}")
