from playwright.sync_api import expect

from tests.browser.page_actions import click_button, delay_requests, open_run


def test_a_study_is_created_from_the_form_and_its_merged_front_opens(page, server):
    page.goto(f"{server.url}/#/studies")
    page.get_by_role("button", name="New study").click()
    page.get_by_label("Environment").select_option("deep-sea-treasure-v0")
    page.get_by_label("PPO", exact=True).uncheck()
    page.get_by_label("Dyna-Q").check()
    page.get_by_label("Weights for baselines").fill("1, 1\n1 4")
    page.get_by_label("Seeds").fill("2")
    page.get_by_role("button", name="Train and compare").click()
    expect(page.locator(".summaries")).to_contain_text("pareto-planner matched it under 2")
    expect(page.get_by_role("region", name="Quality and cost")).to_contain_text("854.9")
    expect(page.get_by_role("region", name="Fronts").locator(".scatterlayer .point")).to_have_count(24)
    page.get_by_role("link", name="Choose from the merged front").click()
    expect(page.locator(".card.chosen")).to_contain_text("From pareto-planner, seed")


def test_a_check_evaluates_the_shown_policy_and_deleting_it_keeps_the_checked_run(page, server):
    run = server.train_run("deep-sea-treasure-v0", name="original")
    expected_id = server.get_points(run)[2]["policy_id"]
    open_run(page, server, run)
    page.get_by_label("Weight of treasure").fill("80")
    page.get_by_text("Limits", exact=True).click()
    with delay_requests(page, "**/select"):
        page.get_by_label("time at least").fill("-5")
        click_button(page, "Check this choice against a baseline")
    expect(page.locator("dialog .decision")).to_have_attribute("data-policy", expected_id)
    expect(page.get_by_role("dialog")).to_contain_text("time at least -5")
    with page.expect_response("**/check") as response:
        click_button(page, "Start the check")
    request = response.value.request.post_data_json
    assert (request["policy_id"], request["constraints"]) == (expected_id, [{"objective": "time", "min": -5}])
    expect(page.locator(".run-header .hint")).to_have_text("deep-sea-treasure-v0 · 2 runs")
    expect(page.locator(".summaries")).to_contain_text("The checked policy meets them")
    expect(page.locator(".summaries a")).to_have_text("treasure 11.05, time -4.901")

    click_button(page, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text("1 run will be kept: “original”")
    page.get_by_label("the 1 run that it created").check()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", name="Studies")).to_be_visible()
    server.get(f"/runs/{run['id']}")
    server.get(f"/runs/{response.value.json()['created_run_ids'][0]}", 404)


def test_runs_are_cloned_searched_tagged_and_deleted_from_the_page(page, server):
    name = "<b>needle</b>"
    run = server.train_run("two-arms-v0", algorithm="q-learning", name=name, max_steps=50, settings={"epsilon": 0.5})
    open_run(page, server, run)
    page.get_by_role("button", name="Clone").click()
    expect(page.get_by_label("Epsilon")).to_have_value("0.5")
    page.get_by_label("Seed", exact=True).fill("7")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator(".run-header")).to_contain_text("seed 7")
    page.get_by_role("link", name="Runs").click()
    page.get_by_label("Search the runs").fill("needle")
    expect(page.locator("tbody a")).to_have_text([name, name])
    page.get_by_label("Select all runs shown").check()
    page.get_by_role("button", name="Tag", exact=True).click()
    page.get_by_label("Tags to add").fill("<i>spare")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".tag")).to_have_text(["<i>spare"] * 2)
    page.get_by_label("Select all runs shown").check()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No run matches.")).to_be_visible()
