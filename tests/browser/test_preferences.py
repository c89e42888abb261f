from playwright.sync_api import expect

from tests.browser.page_actions import (
    click_point,
    expect_chosen_policy,
    get_pixel,
    open_run,
    set_utility_options,
    submit_field,
)


def test_clicking_a_concave_point_sets_a_preference_that_picks_it(page, server):
    run = server.get_shared_run("deep-sea-treasure-concave-v0")
    open_run(page, server, run)
    expect(page.locator(".legend")).to_contain_text("beyond any weights 8")
    point = server.get_points(run)[6]
    click_point(page, *point["value"])
    expect_chosen_policy(page, point)
    set_utility_options(page, Judge="ser")  # clears `picked`, so that only the preference selects
    expect(page.locator(".preference")).to_contain_text("Chebyshev) of normalised")
    expect_chosen_policy(page, point)


def test_each_utility_kind_selects_the_expected_policy(page, server, deep_sea_run):
    points = server.get_points(deep_sea_run)
    open_run(page, server, deep_sea_run)
    page.get_by_label("Weight of time").fill("55")
    for kind in ["sum-of-squares", "product", "min", "chebyshev"]:
        set_utility_options(page, Utility=kind)
        utility = {"kind": kind, "weights": [45, 55], "normalised": True}
        expect_chosen_policy(page, server.post(f"/runs/{deep_sea_run['id']}/select", {"utility": utility}))

    set_utility_options(page, Utility="lexicographic")
    expect_chosen_policy(page, points[9])
    submit_field(page, "Enough treasure", "14")
    expect_chosen_policy(page, points[4])
    page.get_by_role("button", name="Put time earlier").click()
    expect_chosen_policy(page, points[0])

    set_utility_options(page, Utility="reference-point")
    submit_field(page, "Aim for treasure", "17")
    submit_field(page, "Aim for time", "-12.5")
    expect_chosen_policy(page, points[6])

    set_utility_options(page, Utility="formula", Objectives="false")
    submit_field(page, "Formula", "-abs(treasure - 8)")
    expect_chosen_policy(page, points[1])
    expect(page.locator(".preference .notice")).to_contain_text("not monotonic")


def test_constraints_mixtures_and_the_criterion_change_the_selected_policy(page, server, space_traders_run):
    points = server.get_points(space_traders_run)
    open_run(page, server, space_traders_run)
    page.get_by_label("Weight of time").fill("100")
    page.get_by_text("Limits", exact=True).click()
    submit_field(page, "success at least", "0.88")
    expect_chosen_policy(page, points[3])
    expect(page.locator("tr.dimmed")).to_have_count(3)

    submit_field(page, "time at least", "-12.5")
    expect(page.locator(".chosen .notice")).to_contain_text("cannot be met")
    set_utility_options(page)
    page.get_by_label("Allow mixtures").check()
    expect(page.locator(".card.chosen")).to_contain_text("A mixture:")
    expect(page.locator("pre")).to_contain_text("/mix-")

    page.get_by_role("button", name="Clear limits").click()
    set_utility_options(page, Utility="formula", Objectives="false", Judge="esr")
    submit_field(page, "Formula", "time - 100 * (1 - success)^2")
    expect_chosen_policy(page, points[4])


def test_brushing_sets_constraints(page, server, deep_sea_run):
    open_run(page, server, deep_sea_run)
    page.get_by_role("button", name="Draw limits").click()
    expect(page.locator(".front")).to_contain_text("Drag a box")
    page.mouse.move(*get_pixel(page, 16, -10))
    page.mouse.down()
    page.mouse.move(*get_pixel(page, 20.5, -14), steps=5)
    page.mouse.up()
    expect(page.locator("tr.dimmed")).to_have_count(8)
    assert 15.8 < float(page.get_by_label("treasure at least").input_value()) < 16.2
    expect_chosen_policy(page, server.get_points(deep_sea_run)[6])


def test_the_guide_highlights_the_matching_solution_set(page, server, space_traders_run):
    open_run(page, server, space_traders_run)
    page.get_by_text("Which policies could be best?").click()
    expect(page.locator(".preference")).to_contain_text("Pareto coverage set: 5 policies")
    page.get_by_label("drawn at random").select_option("yes")
    expect(page.locator(".preference")).to_contain_text("with mixtures: 3 policies")
    expect(page.locator("tr.dimmed")).to_have_count(2)
    page.get_by_label("Do you know it?").select_option("yes")
    expect(page.locator("tr.dimmed")).to_have_count(4)


def test_elicitation_supports_undo_and_indifference_and_selects_the_preferred_policy(page, server, deep_sea_run):
    open_run(page, server, deep_sea_run)
    page.get_by_role("button", name="Help me choose").click()
    heading = page.locator("dialog h3")
    expect(heading).to_contain_text("Question 1")
    page.get_by_role("button", name="No preference").click()
    expect(heading).not_to_contain_text("Question 1")
    page.get_by_role("button", name="Undo").click()
    expect(heading).to_contain_text("Question 1")
    while (question := heading.inner_text()).startswith("Question"):
        value_a, value_b = (float(card.locator("b").first.inner_text()) for card in page.locator("dialog .card").all())
        page.get_by_role("button", name="I prefer A" if value_a > value_b else "I prefer B").click()
        expect(heading).not_to_have_text(question)
    page.get_by_role("button", name="Use the best guess").click()
    expect_chosen_policy(page, server.get_points(deep_sea_run)[-1])


def test_a_knee_is_saved_compared_and_repointed(page, server):
    run = server.train_run("deep-sea-treasure-v0")
    open_run(page, server, run)
    page.get_by_label("Weight of time").fill("100")
    page.get_by_role("button", name="Suggest a compromise").click()
    expect_chosen_policy(page, {"policy_id": server.get(f"/runs/{run['id']}/knees")["items"][0]})
    expect(page.locator(".explanation")).to_contain_text("gives up")

    page.get_by_role("button", name="Save choice").click()
    page.get_by_label("Name", exact=True).fill("harbour")
    page.get_by_label("Why this one?").fill("a <i>fair</i> start")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#toast")).to_contain_text("harbour")

    page.get_by_role("button", name="Compare").click()
    expect(page.locator("dialog img:visible")).to_have_count(2)
    previous_id = page.locator(".card.chosen").get_attribute("data-policy")
    page.get_by_role("button", name="Switch to the other").click()
    expect(page.locator(".card.chosen")).not_to_have_attribute("data-policy", previous_id)
    page.get_by_role("button", name="Save choice").click()
    page.get_by_label("Save as").select_option(label="Re-point “harbour”")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("dialog")).to_have_count(0)

    page.get_by_role("link", name="Saved choices").click()
    card = page.locator(".card", has_text="harbour")
    card.get_by_text("History: 2 versions").click()
    expect(card).to_contain_text("a <i>fair</i> start")


def test_indicators_and_the_return_distribution_are_shown(page, server, space_traders_run):
    open_run(page, server, space_traders_run)
    page.get_by_label("Weight of time").fill("100")
    quality = page.get_by_role("region", name="Quality of the front")
    quality.scroll_into_view_if_needed()
    expect(quality).to_contain_text("Reference point: success 0, time -25")
    expect(page.get_by_role("region", name="Spread of returns").locator(".bars .point").first).to_be_attached()
