"""Actions and assertions on the dashboard, shared by the browser tests."""

import io
from contextlib import contextmanager

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.live import wait_until

GET_PIXEL = """(plot, [x, y]) => {
    const {xaxis, yaxis} = plot._fullLayout, box = plot.getBoundingClientRect();
    return [box.left + xaxis._offset + xaxis.l2p(x), box.top + yaxis._offset + yaxis.l2p(y)];
}"""
# Plotly reports a click for the hovered point, which may still be that of an earlier mouse position.
IS_HOVERED = """({_hoverdata: points}, [x, y]) => (points ?? []).some(({xaxis, yaxis, ...point}) =>
    Math.hypot(xaxis.l2p(point.x) - xaxis.l2p(x), yaxis.l2p(point.y) - yaxis.l2p(y)) < 6)"""
POINT_COLOR = (0x00, 0x72, 0xB2)  # --ccs in the light theme


def open_run(page, server, run):
    """Returns once the plot marks a choice. The previous view's plot does not count."""
    page.evaluate("document.querySelector('.front .plot')?.classList.remove('plot')")
    page.goto(f"{server.url}/#/runs/{run['id']}")
    page.wait_for_selector(".front .plot[data-chosen]:not([data-chosen=''])")


def open_run_list(page, server):
    page.goto(f"{server.url}/#/")
    page.wait_for_selector("main search", state="attached")


def get_pixel(page, x, y):
    return page.locator(".front .plot").evaluate(GET_PIXEL, [x, y])


def click_point(page, x, y):
    def is_hover_label_visible():
        """A redraw removes the hover label until the next mouse move."""
        left, top = get_pixel(page, x, y)
        page.mouse.move(left + 2, top)
        page.mouse.move(left + 1, top)
        page.wait_for_timeout(350)  # above Plotly's doubleClickDelay, so that consecutive calls are single clicks
        return page.locator(".front .hovertext").count() and page.locator(".front .plot").evaluate(IS_HOVERED, [x, y])

    wait_until(is_hover_label_visible, 30)
    page.mouse.click(*get_pixel(page, x, y))


def expect_chosen_policy(page, point):
    """The card, the plot, the table and the snippet all show the policy of `point`."""
    policy_id = point["policy_id"]
    expect(page.locator(".card.chosen")).to_have_attribute("data-policy", policy_id)
    expect(page.locator(".front .plot")).to_have_attribute("data-chosen", policy_id)
    expect(page.locator("tr[aria-current=true]")).to_contain_text(policy_id)
    expect(page.locator("pre")).to_contain_text(policy_id)


def set_utility_options(page, **options):
    """Sets fields under "How objectives combine", by the start of their labels."""
    if not page.get_by_label("Judge by").is_visible():
        page.get_by_text("How objectives combine").click()
    for label, value in options.items():
        page.locator(".preference label", has_text=label).locator("select").first.select_option(value)


def submit_field(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def ignore_client_errors(page):
    """Chromium logs every 4xx response as a console error."""
    page.errors[:] = [error for error in page.errors if "status of 4" not in error]


@contextmanager
def delay_requests(page, url_pattern):
    """Holds matching requests until the block ends, and yields the list of held routes."""
    routes, is_holding = [], True
    page.route(url_pattern, lambda route: routes.append(route) if is_holding else route.continue_())
    yield routes
    wait_until(lambda: page.wait_for_timeout(50) or routes, 30)
    is_holding = False
    for route in routes:
        route.continue_()


def count_point_pixels(plot):
    """The pixels in a screenshot of `plot` that have the color of the CCS, at any opacity over white."""
    pixels = np.asarray(Image.open(io.BytesIO(plot.screenshot())).convert("RGB"), dtype=float)
    darkness, point_darkness = 255 - pixels, 255 - np.array(POINT_COLOR)
    opacity = darkness[..., :1] / point_darkness[0]
    return int(((opacity[..., 0] > 0.3) & (np.abs(darkness - opacity * point_darkness).max(axis=-1) < 12)).sum())
