"""Every kind of plot draws a large front under the content security policy, and stays interactive."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.page_actions import (
    click_button,
    click_point,
    count_point_pixels,
    get_pixel,
    open_run,
    open_run_list,
    submit_field,
)
from tests.live import wait_until

GET_DRAWN_VALUES = """(plot) => plot.data.filter((trace) => trace.customdata)
    .flatMap(({x, y}) => x.map((_, index) => [x[index], y[index]]))"""
# Resolves after 400 ms without a redraw, which exceeds Plotly's resize debounce and its doubleClickDelay.
WAIT_FOR_IDLE_PLOT = """(plot) => new Promise((resolve) => {
    let timer;
    const restartTimer = () => {
        clearTimeout(timer);
        timer = setTimeout(() => requestIdleCallback(() => resolve()), 400);
    };
    plot.on("plotly_afterplot", restartTimer);
    restartTimer();
})"""
COUNT_REDRAWS = """(plot) => {
    plot.redrawCount = 0;
    plot.on("plotly_afterplot", () => { plot.redrawCount += 1; });
}"""


def import_sphere(server, point_count):
    values = np.abs(np.random.default_rng(0).normal(size=(point_count, 3)))
    values = (values / np.linalg.norm(values, axis=1, keepdims=True)).round(7)
    text = "a,b,c\n" + "\n".join(",".join(map(str, row)) for row in values.tolist())
    return server.upload("/imports", text.encode()) | {"values": values}


@pytest.fixture(scope="module")
def large_run(server):
    return import_sphere(server, 50_000)


def drag_mouse(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def get_center(page, selector):
    """In one step, because the overlay replaces its marks at each camera move."""
    box = page.evaluate("selector => document.querySelector(selector).getBoundingClientRect().toJSON()", selector)
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def double_click(page, selector):
    """Plotly counts two separate clicks if a redraw or 300 ms of other work falls between them."""
    page.mouse.move(*get_center(page, selector))
    page.locator(".front .plot").evaluate(WAIT_FOR_IDLE_PLOT)
    page.mouse.dblclick(*get_center(page, selector))


def assert_slider_does_not_redraw(page, weight):
    plot = page.locator(".front .plot")
    previous_id = plot.get_attribute("data-chosen")
    plot.evaluate(COUNT_REDRAWS)
    page.get_by_label("Weight of a").fill(weight)
    expect(plot).not_to_have_attribute("data-chosen", previous_id)
    assert plot.evaluate("plot => plot.redrawCount") == 0


def test_50000_points_are_drawn_clicked_and_zoomed(page, server, large_run):
    values = large_run["values"][:, :2]
    open_run(page, server, large_run)
    plot, card = page.locator(".front .plot"), page.locator(".card.chosen")
    markers = plot.locator(".scatterlayer .point")
    assert 1_500 < markers.count() < 5_000
    assert count_point_pixels(plot) > 30_000
    drawn = np.array(plot.evaluate(GET_DRAWN_VALUES))
    assert (drawn.max(axis=0) == values.max(axis=0)).all()
    assert np.abs(values[::100, None] - drawn).max(axis=2).min(axis=1).max() < 0.025

    target = drawn[len(drawn) // 2]
    click_point(page, *target)
    expect(card.locator(".values b").first).to_have_text(f"{target[0]:.4g}")
    assert_slider_does_not_redraw(page, "70")

    chosen_id = card.get_attribute("data-policy")
    drag_mouse(page, get_pixel(page, 0.1, 0.9), get_pixel(page, 0.2, 0.8))
    expect(page.get_by_role("button", name="Show all")).to_be_visible()
    low, high = np.transpose(plot.evaluate("({layout}) => [layout.xaxis.range, layout.yaxis.range]"))
    visible_count = int(((values >= low) & (values <= high)).all(axis=1).sum())
    assert visible_count > 5 * ((drawn >= low) & (drawn <= high)).all(axis=1).sum()
    expect(markers).to_have_count(visible_count)
    expect(page.locator(".overlay .pointer")).to_be_visible()
    double_click(page, ".front .point")
    expect(page.get_by_role("button", name="Show all")).to_be_hidden()
    expect(page.locator(".overlay .dot")).to_be_visible()
    click_button(page, "Export")
    expect(page.locator("dialog .decision")).to_have_attribute("data-policy", chosen_id)
    click_button(page, "Close")

    page.get_by_label("Kind of plot").select_option("parallel")
    expect(page.locator(".front")).to_contain_text("of the 50,000 lines in view")
    assert count_point_pixels(plot) > 30_000
    assert_slider_does_not_redraw(page, "20")
    page.get_by_text("Limits", exact=True).click()
    submit_field(page, "c at least", "0.9998")
    feasible_count = (large_run["values"][:, 2] >= 0.9998).sum()
    count_opaque = "plot => new Set(plot.data.filter((t) => t.opacity > 0.2).flatMap((t) => t.customdata)).size - 1"
    wait_until(lambda: plot.evaluate(count_opaque) == feasible_count, 30)


def test_a_studys_plot_draws_50000_points(page, server, large_run):
    study_id = server.post("/studies", {"run_ids": [large_run["id"]]})["id"]
    page.goto(f"{server.url}/#/studies/{study_id}")
    plot = page.get_by_role("group", name="Fronts")
    expect(plot.locator(".scatterlayer .point").nth(1_500)).to_be_attached()
    assert count_point_pixels(plot) > 20_000
    page.mouse.move(*get_center(page, ".tall .point:nth-child(1500)"), steps=2)
    expect(plot.locator(".hovertext")).to_contain_text("c: 0.")


def test_a_dense_3d_plot_is_drawn_and_its_ring_follows_the_camera(page, server):
    run = import_sphere(server, 2_000)  # software WebGL needs seconds for each frame of 50,000
    page.goto(f'{server.url}/#/runs/{run["id"]}?view="3d"')
    plot, dot = page.locator(".front .plot"), ".overlay .dot"
    expect(page.locator(dot)).to_be_visible()
    wait_until(lambda: count_point_pixels(plot) > 2_000, 30)
    assert_slider_does_not_redraw(page, "60")
    x, y = get_center(page, dot)
    drag_mouse(page, (x + 200, y), (x + 240, y + 10))
    wait_until(lambda: abs(get_center(page, dot)[0] - x) > 5, 30)
    chosen = np.array(page.locator(".chosen .values b").all_text_contents(), dtype=float)

    def is_hover_label_near_choice():
        page.mouse.move(*np.add(get_center(page, dot), 1))
        page.mouse.move(*get_center(page, dot))
        lines = plot.locator(".hovertext .line").all_text_contents()
        return lines and np.allclose([float(line.split(": ")[1]) for line in lines[:3]], chosen, atol=0.06)

    wait_until(is_hover_label_near_choice, 30)


def test_the_content_security_policy_blocks_eval_and_the_fixture_records_it(page, server):
    page.route("**/probe.js", lambda route: route.fulfill(content_type="text/javascript", body="try{eval('1')}catch{}"))
    open_run_list(page, server)
    page.evaluate("document.head.append(Object.assign(document.createElement('script'), {src: '/probe.js'}))")
    wait_until(lambda: page.wait_for_timeout(50) or page.violations, 30)
    assert page.violations.pop().startswith("script-src blocked eval")
    page.errors[:] = [error for error in page.errors if "script-src" not in error]
