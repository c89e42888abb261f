import json

import pytest
from playwright.sync_api import expect

from tests.browser.page_actions import ignore_client_errors
from tests.live import ENDLESS_PLUGIN_VARIABLES, ENDLESS_RUN_REQUEST, LiveServer

# Eight plots that redraw at each revision would take most of the test's time, and so would `page.route`, which
# disables the HTTP cache. Every front is empty, and plotly.min.js is not loaded.
STUB_PLOTS = """(emptyFront) => {
    const {fetch} = window, {append} = Element.prototype;
    window.fetch = async (url, options) => url.includes("/front?") ? Response.json(emptyFront) : fetch(url, options);
    HTMLHeadElement.prototype.append = function (node) {
        return node.src?.endsWith("/plotly.min.js") ? node.onload() : append.call(this, node);
    };
}"""


@pytest.fixture(scope="module")
def shared_token_server(tmp_path_factory):
    tokens = {"PARETOBOARD_TOKEN": "full", "PARETOBOARD_READ_TOKEN": "reader"}
    with LiveServer(tmp_path_factory.mktemp("data"), "--workers", "1", **tokens, **ENDLESS_PLUGIN_VARIABLES) as live:
        live.http.headers["authorization"] = "Bearer full"
        yield live


@pytest.fixture
def live(shared_token_server, page):
    """A server with one worker slot, tokens and no runs."""
    yield shared_token_server
    page.goto("about:blank")
    shared_token_server.post("/runs/delete", {"run_ids": shared_token_server.get("/runs/ids")["items"]})


def test_a_read_only_token_hides_write_actions_and_shows_the_queue(page, live):
    finished_run = live.train_run("two-arms-v0")
    live.start_run(**ENDLESS_RUN_REQUEST, name="<b>endless</b>")
    queued_ids = [live.start_run("two-arms-v0") for _ in range(2)]
    page.goto(f"{live.url}/#/runs/{finished_run['id']}")
    page.get_by_label("Token").fill("reader")
    page.keyboard.press("Enter")
    expect(page.locator(".card.chosen")).to_contain_text("Your policy")
    for name in ("New run", "Delete", "Save choice"):
        expect(page.get_by_role("button", name=name)).to_be_hidden()

    page.get_by_role("link", name="Workers").click()
    expect(page.get_by_role("row", name="1 of 1")).to_contain_text("<b>endless</b>")
    page.get_by_role("link", name="See the queue").click()
    expect(page.get_by_role("row", name=queued_ids[1])).to_contain_text("place 2")
    page.get_by_role("button", name="sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_eight_tabs_poll_active_runs_and_a_deleted_run_is_reported(page, live):
    running_id, queued_id = live.start_run(**ENDLESS_RUN_REQUEST), live.start_run(**ENDLESS_RUN_REQUEST)
    empty_front = live.get(f"/runs/{queued_id}/front") | {"revision": 10**9}
    assert page.request.post(f"{live.url}/api/session", data={"token": "full"}).ok
    tabs = [page.context.new_page() for _ in range(8)]
    for index, tab in enumerate(tabs):
        tab.add_init_script(f"({STUB_PLOTS})({json.dumps(empty_front)})")
        tab.goto(f"{live.url}/#/runs/{running_id if index else queued_id}")
        expect(tab.locator(".run-header .status")).to_contain_text("Training" if index else "Queued")
    page.goto(live.url)
    expect(page.locator("tbody a")).to_have_count(2)

    live.request("DELETE", f"/runs/{queued_id}")
    expect(tabs[0].locator("main")).to_contain_text("This run has been deleted.")
    tabs[-1].get_by_role("button", name="Stop").click()
    for tab in tabs[1:]:
        expect(tab.locator(".run-header .status")).to_contain_text("Stopped")
    ignore_client_errors(page)
