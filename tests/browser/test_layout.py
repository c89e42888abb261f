"""Every control can be reached by scrolling, on a laptop, a desktop and a phone."""

import pytest
from playwright.sync_api import expect

from tests.browser.page_actions import click_button, open_run

# Scrolls in steps, and at each step hit-tests the centre of every control that lies within the viewport.
HIT_TEST = """async (root) => {
    const controls = [...root.querySelectorAll("button, input, select, textarea, summary, a[href], h2, .plot")]
        .filter((node) => node.checkVisibility() && !node.closest(".modebar"));
    const scroller = root.matches("dialog") ? root : document.scrollingElement;
    const describe = (node) => node.ariaLabel || node.textContent.trim() || node.outerHTML;
    const unreachable = new Set(controls), covered = new Set();
    for (let top = 0; top < scroller.scrollHeight; top += 100) {
        scroller.scrollTo(0, top);
        for (const node of controls) {
            const [box] = node.getClientRects(), x = box.left + box.width / 2, y = box.top + box.height / 2;
            const table = node.closest(".scroll")?.getBoundingClientRect();
            if (table && x >= table.right) unreachable.delete(node);  // reached by scrolling its table sideways
            else if (x >= 0 && x < innerWidth && y >= 0 && y < innerHeight - 1) {
                const hit = document.elementFromPoint(x, y);
                if (node.contains(hit)) unreachable.delete(node);
                else if (scroller !== root) covered.add(`${describe(node)} under ${hit?.className}`);
            }
        }
    }
    scroller.scrollTo(0, 0);
    const overflow = scroller.scrollWidth - scroller.clientWidth;
    return {count: controls.length, unreachable: [...unreachable].map(describe), covered: [...covered], overflow};
}"""


def assert_controls_reachable(root, min_count):
    result = root.evaluate(HIT_TEST)
    assert result.pop("count") >= min_count
    assert result == {"unreachable": [], "covered": [], "overflow": 0}


@pytest.mark.parametrize(("width", "height"), [(1366, 657), (1920, 1080), (390, 750)])
def test_no_control_is_covered_or_cut_off_at_any_scroll_position(page, server, space_traders_run, width, height):
    page.set_viewport_size({"width": width, "height": height})
    open_run(page, server, space_traders_run)
    expect(page.locator("pre")).to_contain_text("observation")
    assert page.locator(".front .plot").bounding_box()["width"] > 300
    assert_controls_reachable(page.locator("body"), 40)
    page.locator("details").evaluate_all("all => all.forEach((details) => { details.open = true; })")
    assert_controls_reachable(page.locator("body"), 50)

    for name in ("Save choice", "Export", "Compare", "Help me choose", "New run"):
        click_button(page, name)
        dialog = page.get_by_role("dialog")
        expect(dialog).to_be_in_viewport(ratio=0.99)
        assert_controls_reachable(dialog, 4)
        page.keyboard.press("Escape")


def test_the_plot_and_the_actions_fit_in_a_laptop_viewport(page, server, deep_sea_run):
    page.set_viewport_size({"width": 1366, "height": 657})
    open_run(page, server, deep_sea_run)
    for selector in (".front", ".chosen .values", ".chosen .player-viewport", "button:text('Save choice')"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
