import json
import subprocess
import sys

from playwright.sync_api import expect

from tests.browser.page_actions import (
    click_point,
    delay_requests,
    expect_chosen_policy,
    ignore_client_errors,
    open_run,
    open_run_list,
)
from tests.live import LiveServer


def test_the_first_example_is_trained_selected_played_and_run_from_its_snippets(page, tmp_path):
    page.emulate_media(reduced_motion="no-preference")  # the episode plays by itself
    with LiveServer(tmp_path) as live:
        page.goto(live.url)
        page.get_by_role("button", name="Start the first example").click()
        expect(page.locator(".run-header")).to_contain_text("Finished")
        expect(page.locator(".legend")).to_contain_text("(CCS) 10")
        (run,) = live.get("/runs")["items"]
        points = live.get_points(run)

        slider = page.get_by_label("Weight of treasure").bounding_box()
        page.mouse.move(slider["x"] + slider["width"] / 2, slider["y"] + slider["height"] / 2)
        page.mouse.down()
        page.mouse.move(slider["x"] + slider["width"], slider["y"] + slider["height"] / 2, steps=8)
        page.mouse.up()
        expect_chosen_policy(page, points[-1])
        expect(page.locator(".running-return")).to_contain_text(
            "Step 19 of 19. Return so far: treasure 19.78, time -17.38"
        )
        assert page.locator(".player img").evaluate("image => image.naturalWidth") > 100

        click_point(page, *points[1]["value"])
        expect_chosen_policy(page, points[1])
        page.get_by_role("button", name=f"Choose policy {points[2]['policy_id']}").click()
        expect_chosen_policy(page, points[2])
        page.wait_for_url(f"**{points[2]['policy_id']}**")
        page.reload()
        expect_chosen_policy(page, points[2])

        expect(page.locator("pre")).to_contain_text('{"observation":[0,0]}')
        curl_result = subprocess.run(page.locator("pre").inner_text(), shell=True, capture_output=True, check=True)
        assert json.loads(curl_result.stdout)["action"] in (1, 3)
        page.get_by_label("Language").select_option(index=1)
        python_result = subprocess.run(
            [sys.executable, "-c", page.locator("pre").inner_text()], capture_output=True, text=True
        )
        assert python_result.stdout.splitlines()[-1] == "[11.5 -1. ]"
        page.goto("about:blank")


def add_step_limit(route):
    """The form only sets max_seconds, with which the number of steps would depend on the machine's speed."""
    route.continue_(post_data=route.request.post_data_json | {"max_steps": 2_000})


def test_a_network_is_trained_from_the_form_stopped_queried_reconditioned_and_continued(page, server):
    open_run_list(page, server)
    page.get_by_role("button", name="New run").click()
    page.get_by_role("dialog").get_by_label("Environment").select_option("deep-sea-treasure-v0")
    page.get_by_role("dialog").get_by_label("Algorithm").select_option("conditioned-ppo")
    page.get_by_text("More settings").click()
    page.get_by_label("Hidden layers").fill("48, 48")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator(".front")).to_contain_text("provisional")
    expect(page.locator(".policies")).to_contain_text("11.05")  # the front grows while it trains
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".run-header")).to_contain_text("Stopped")
    run = server.get("/runs?limit=1")["items"][0]
    assert run["settings"]["hidden_layers"] == [48, 48]

    page.get_by_label("Weight of treasure").fill("83")
    page.get_by_role("button", name="Try these weights").click()
    expect(page.locator("#toast")).to_contain_text("on the plot")
    assert len(server.get_points(run)) == run["policy_count"] + 1

    page.get_by_label("Steer live").check()
    expect(page.locator("#toast")).to_contain_text("Move a slider")
    with page.expect_response(
        lambda response: response.url.endswith("/rollout") and '"weights":[0,1]' in response.request.post_data
    ):
        page.get_by_label("Weight of treasure").fill("0")

    with delay_requests(page, "**/select"):
        page.get_by_label("Weight of treasure").fill("100")
        page.get_by_role("button", name="Train more").click()
    expect(page.get_by_role("dialog")).to_contain_text("treasure 100%, time 0%")
    page.route("**/continue", add_step_limit)
    page.get_by_label("For how many seconds?").fill("80")
    page.get_by_label("Concentrate").check()
    with page.expect_request("**/continue") as request:
        page.get_by_role("button", name="Train", exact=True).click()
    assert request.value.post_data_json["focus"] == [1, 0]
    expect(page.locator(".run-header")).to_contain_text("Finished")
    assert server.get(f"/runs/{run['id']}")["steps"] > run["steps"]


def test_three_objectives_default_to_3d_and_six_to_parallel_axes(page, server):
    open_run(page, server, server.get_shared_run("resource-gathering-v0", max_steps=60_000))
    expect(page.locator(".front canvas").first).to_be_visible()
    page.locator(".weight-regions polygon").first.click()
    expect(page.locator(".weight-regions polygon").first).to_have_class("current")

    fruit_tree_run = server.get_shared_run("fruit-tree-v0")
    open_run(page, server, fruit_tree_run)
    expect(page.get_by_label("Kind of plot")).to_have_value("parallel")
    click_point(page, 2, 1)
    expect_chosen_policy(page, max(server.get_points(fruit_tree_run), key=lambda point: point["value"][2]))


def test_run_names_are_not_parsed_as_html_and_runs_can_be_deleted(page, server):
    name = '<img src="/nowhere"> & <b>bold</b>'
    run = server.train_run("two-arms-v0")
    open_run(page, server, run)
    page.get_by_role("button", name="Rename").click()
    page.get_by_label("Name", exact=True).fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(name)
    page.get_by_role("link", name="Runs").click()
    page.get_by_role("link", name=name).click()
    page.wait_for_selector(".player img:visible")
    # The explorer's last request. After the deletion it would log a 404.
    expect(page.get_by_role("region", name="Spread of returns")).to_contain_text("episode")
    page.get_by_role("button", name="Delete").click()
    page.locator("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", name="Runs")).to_be_visible()
    server.get(f"/runs/{run['id']}", 404)


def test_rejected_requests_and_missing_runs_show_the_error(page, server):
    page.goto(f"{server.url}/#/runs/abc")
    expect(page.get_by_role("alert")).to_have_text("There is no run abc")
    page.get_by_role("button", name="New run").click()
    page.get_by_role("dialog").get_by_label("Environment").select_option("water-reservoir-v0")
    page.get_by_role("dialog").get_by_label("Algorithm").select_option("pareto-planner")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator("dialog .error")).to_contain_text("needs discrete actions")
    ignore_client_errors(page)
