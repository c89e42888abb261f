"""Every action applies to the policy that is shown once pending input has been applied."""

import ast
import json
import shlex

from playwright.sync_api import expect

from tests.browser.page_actions import (
    click_button,
    click_point,
    delay_requests,
    expect_chosen_policy,
    ignore_client_errors,
    open_run,
    set_utility_options,
    submit_field,
)

ACTION_NAMES = ("Save choice", "Export", "Compare", "Suggest a compromise", "Help me choose", "Copy")


def open_with_fastest_policy(page, server, space_traders_run):
    """Returns the points. The limit "success at least 0.88" moves the choice from the first to the fourth."""
    points = server.get_points(space_traders_run)
    open_run(page, server, space_traders_run)
    page.get_by_label("Weight of time").fill("100")
    expect_chosen_policy(page, points[0])
    page.get_by_text("Limits", exact=True).click()
    return points


def click_with_uncommitted_limit(page, minimum, button_name):
    with delay_requests(page, "**/select"):
        page.get_by_label("success at least").fill(minimum)
        click_button(page, button_name)


def test_saving_and_repointing_apply_an_uncommitted_limit(page, server, space_traders_run):
    points = open_with_fastest_policy(page, server, space_traders_run)
    click_with_uncommitted_limit(page, "0.88", "Save choice")
    expect(page.locator("dialog .decision")).to_have_attribute("data-policy", points[3]["policy_id"])
    page.get_by_label("Name", exact=True).fill("safe route")
    with page.expect_response("**/choices") as response:
        click_button(page, "Save")
    saved = response.value.json()
    assert saved["policy_id"] == points[3]["policy_id"]
    assert saved["preference"]["constraints"] == [{"objective": "success", "min": 0.88}]

    click_with_uncommitted_limit(page, "0.99", "Save choice")
    page.get_by_label("Save as").select_option(label="Re-point “safe route”")
    click_button(page, "Save")
    expect(page.locator("dialog")).to_have_count(0)
    assert server.get(f"/choices/{saved['id']}")["policy_id"] == points[4]["policy_id"]
    server.request("DELETE", f"/choices/{saved['id']}")


def test_exporting_comparing_and_copying_apply_an_uncommitted_limit(page, server, space_traders_run):
    points = open_with_fastest_policy(page, server, space_traders_run)
    click_with_uncommitted_limit(page, "0.88", "Export")
    expect(page.locator("dialog .decision")).to_have_attribute("data-policy", points[3]["policy_id"])
    for name in ("Policy file", "Report", "SVG"):
        with page.expect_download(), page.expect_request("**/api/**/{file,report,plot.svg*}") as request:
            click_button(page, name)
        assert points[3]["policy_id"] in request.value.url + (request.value.post_data or ""), name
    click_button(page, "Close")

    click_with_uncommitted_limit(page, "0.99", "Compare")
    expect(page.locator("dialog .values b").first).to_have_text("1")
    click_button(page, "Close")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    click_with_uncommitted_limit(page, "0.88", "Copy")
    expect(page.locator("#toast")).to_have_text("Copied.")
    assert points[3]["policy_id"] in page.evaluate("navigator.clipboard.readText()")


def test_an_action_waits_for_a_clicked_policy_and_a_later_move_replaces_the_click(page, server, deep_sea_run):
    points = server.get_points(deep_sea_run)
    open_run(page, server, deep_sea_run)
    with delay_requests(page, "**/utility?*"):
        click_button(page, f"Choose policy {points[1]['policy_id']}")
        click_button(page, "Export")
    expect(page.locator("dialog .decision")).to_have_attribute("data-policy", points[1]["policy_id"])
    click_button(page, "Close")

    with delay_requests(page, "**/utility?*"):
        click_button(page, f"Choose policy {points[4]['policy_id']}")
        page.get_by_label("Weight of treasure").fill("100")
        click_button(page, "Export")
    expect(page.locator("dialog .decision")).to_have_attribute("data-policy", points[-1]["policy_id"])


def expect_actions_rejected(page, cause, *more_actions):
    for name in (*ACTION_NAMES, *more_actions):
        page.locator("#toast").evaluate("toast => toast.replaceChildren()")
        click_button(page, name)
        expect(page.locator("#toast")).to_contain_text(cause)
        expect(page.locator("dialog")).to_have_count(0)
    expect(page.locator(".preference .error")).to_contain_text(cause)


def test_invalid_input_rejects_every_action_until_it_is_corrected(page, server, deep_sea_run):
    open_run(page, server, deep_sea_run)
    set_utility_options(page, Utility="formula")
    page.get_by_label("Formula", exact=True).fill("tresure")
    expect_actions_rejected(page, "tresure")
    expect(page.locator(".card.chosen")).to_contain_text("not up to date")

    set_utility_options(page, Utility="linear")
    page.get_by_text("Limits", exact=True).click()
    page.get_by_label("time at least").press_sequentially("-5e")
    expect_actions_rejected(page, "“time at least” is not a number", "Check this choice against a baseline")

    page.get_by_label("time at least").fill("-5")
    click_button(page, "Save choice")
    expect(page.locator("dialog .decision")).to_have_attribute(
        "data-policy", server.get_points(deep_sea_run)[2]["policy_id"]
    )
    ignore_client_errors(page)


def test_a_compromise_meets_the_limits_and_an_infeasible_point_is_marked_as_outside_them(
    page, server, space_traders_run
):
    points = open_with_fastest_policy(page, server, space_traders_run)
    click_with_uncommitted_limit(page, "0.88", "Suggest a compromise")
    expect(page.locator("#toast")).to_contain_text("within your limits")
    card = page.locator(".card.chosen")
    constraints = [{"objective": "success", "min": 0.88}]
    (compromise_id,) = server.post(f"/runs/{space_traders_run['id']}/knees", {"constraints": constraints})["items"]
    assert compromise_id in [point["policy_id"] for point in points[3:]]  # these two are tied within sampling noise
    expect(card).to_have_attribute("data-policy", compromise_id)
    page.wait_for_url(f"**picked=%22{compromise_id}%22**")

    click_point(page, *points[0]["value"])
    expect_chosen_policy(page, points[0])
    expect(card).to_contain_text("This policy is outside your limits: success at least 0.88.")
    click_button(page, "Save choice")
    expect(page.get_by_role("dialog")).to_contain_text("outside your limits")
    click_button(page, "Close")

    submit_field(page, "time at least", "-9")
    expect(card).to_contain_text("This policy comes nearest")
    click_button(page, f"Choose policy {points[4]['policy_id']}")
    expect(card).to_contain_text("outside your limits: time at least -9")
    expect(card).to_contain_text("Your limits cannot be met")
    click_button(page, "Suggest a compromise")
    expect(page.locator("#toast")).to_contain_text("no compromise within your limits")


def test_user_text_reaches_the_snippets_as_literals(page, server, deep_sea_run):
    text = "x=print('a')) #\"\\\n$(echo b) `echo c`\x1b\x9b\u202e"
    environment_args = {text: text, "nested": [True, None, {"a": 1.5}]}

    def replace_fields(url_pattern, **fields):
        page.route(url_pattern, lambda route: route.fulfill(json=route.fetch().json() | fields))

    replace_fields(f"**/api/runs/{deep_sea_run['id']}", environment=text, environment_args=environment_args)
    replace_fields("**/rollout", first_observation={text: text})
    page.route("**/api/environments?*", lambda route: route.fulfill(json={"items": []}))
    open_run(page, server, deep_sea_run)
    snippet = page.locator("pre")
    expect(snippet).to_contain_text("echo b")
    assert json.loads(shlex.split(snippet.text_content())[-1]) == {"observation": {text: text}}

    page.get_by_label("Language").select_option(index=1)
    source = snippet.text_content()
    make_call = ast.parse(source).body[1].value
    (keyword,) = make_call.keywords
    assert (ast.literal_eval(make_call.args[0]), ast.literal_eval(keyword.value)) == (text, environment_args)
    assert source.replace("\n", "").isprintable()
