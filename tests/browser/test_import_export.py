from playwright.sync_api import expect

import paretoboard
from tests.browser.page_actions import open_run, open_run_list
from tests.formats.conftest import EXAMPLES

DROP_FILE = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def test_a_dropped_file_is_previewed_imported_and_chosen_from(page, server):
    open_run_list(page, server)
    page.evaluate(DROP_FILE, ["farms.csv", "seed;cost;yield;<i>farm\n1;1;5;<img src=x>\n2;2,5;7;south\n3;;9;east\n"])
    expect(page.get_by_label("Role of seed")).to_have_value("label")
    expect(page.get_by_role("dialog")).to_contain_text("in row 4, cost is blank")
    page.get_by_label("Skip bad rows").check()
    page.get_by_label("Role of cost").select_option("minimise")
    page.get_by_role("dialog").get_by_role("button", name="Import").click()
    expect(page.locator(".run-header")).to_contain_text("Skipped row 4")
    expect(page.locator(".card.front")).to_contain_text("cost: less is better")
    page.locator(".slider input").first.fill("100")
    expect(page.locator(".card.chosen")).to_contain_text("<i>farm<img src=x>")
    page.get_by_role("button", name="Help me choose").click()
    expect(page.get_by_role("dialog")).to_contain_text("Question 1")


def test_a_dropped_table_of_transitions_is_solved(page, server):
    open_run_list(page, server)
    page.evaluate(DROP_FILE, ["commute.csv", (EXAMPLES / "commute.csv").read_text()])
    page.get_by_label("Terminal states").fill("office")
    page.get_by_role("button", name="Solve").click()
    expect(page.locator(".card.chosen")).to_contain_text("worked out from the table")
    expect(page.locator(".card.front")).to_contain_text("money (EUR)")


def test_a_file_dropped_before_the_session_response_is_accepted(page, server):
    page.route("**/api/session", lambda route: None)
    page.goto(server.url)
    page.evaluate(DROP_FILE, ["early.csv", "a,b\n1,2\n2,1\n"])
    expect(page.get_by_label("Role of a")).to_be_visible()


def test_the_choice_is_exported_from_the_page(page, server, deep_sea_run):
    open_run(page, server, deep_sea_run)
    chosen_id = page.locator(".card.chosen").get_attribute("data-policy")
    page.get_by_role("button", name="Export").click()
    files = {}
    for name in ("Policy file", "Report", "SVG", "Archive"):
        with page.expect_download() as download:
            page.get_by_role("button", name=name).click()
        files[name] = download.value.path()
    assert paretoboard.load_policy(files["Policy file"]).id == chosen_id
    assert chosen_id in files["Report"].read_text()
    assert "Chosen" in files["SVG"].read_text()
