"""axe-core on every screen, in both themes; and Swagger UI, which loads nothing from another host."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.page_actions import open_run
from tests.live import skip_or_fail

AXE_PATH = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
GET_SERIOUS_VIOLATIONS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter((rule) => ["serious", "critical"].includes(rule.impact))
    .map((rule) => `${rule.id}: ${rule.nodes[0].html}`)"""


def visit_screens(page, server, run, voting_run):
    """Navigates to each screen and dialog, and yields its name."""
    study_id = server.post("/studies", {"run_ids": [run["id"]]})["id"]
    open_run(page, server, run)
    page.wait_for_selector(".player[aria-busy=false]")
    page.locator("details").evaluate_all("all => all.forEach((details) => { details.open = true; })")
    yield "explorer"
    for button in ("Help me choose", "Export", "Save choice", "New run", "Import"):
        page.get_by_role("button", name=button, exact=True).click()
        expect(page.get_by_role("dialog").get_by_role("heading").first).to_be_visible()
        yield button
        page.keyboard.press("Escape")
    for name, path, ready_selector in [
        ("runs", "", "main:has(search) tbody a"),
        ("study", f"studies/{study_id}", ".tall .js-plotly-plot"),
        ("studies", "studies", "main:has(h1:text-is('Studies')) tbody a"),
        ("voting", f"runs/{voting_run['id']}", ".player[aria-busy=false]"),
        ("choices", "choices", "h1:text('Saved choices')"),
        ("workers", "workers", "main:has(h1:text-is('Workers')) tbody tr"),
    ]:
        page.goto(f"{server.url}/#/{path}")
        page.wait_for_selector(ready_selector)
        yield name


@pytest.mark.parametrize(("theme", "width"), [("light", 1440), ("dark", 820)])
def test_no_screen_has_a_serious_axe_violation(page, server, deep_sea_run, voting_run, theme, width):
    script = AXE_PATH.read_text() if AXE_PATH.exists() else skip_or_fail("axe-core, which `make lint` installs")
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 900})
    for name in visit_screens(page, server, deep_sea_run, voting_run):
        if not page.evaluate("'axe' in window"):
            page.evaluate(f"() => {{ {script} }}")
        assert page.evaluate(GET_SERIOUS_VIOLATIONS) == [], name
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name


def test_swagger_ui_starts_a_run_and_imports_a_file(page, server, tmp_path):
    def execute_operation(operation, prepare=lambda form: None):
        form = page.locator(f".opblock[id$='-{operation}']")
        form.locator(".opblock-summary-control").click()
        prepare(form)
        form.get_by_role("button", name="Execute").click()
        expect(form.locator(".live-responses-table tbody .response-col_status")).to_have_text("201")
        return json.loads(form.locator(".live-responses-table .highlight-code pre").inner_text())

    page.goto(f"{server.url}/docs")
    assert server.wait_for_run(execute_operation("create_run")["id"])["status"] == "succeeded"
    (file := tmp_path / "front.csv").write_text("speed,safety\n1,2\n2,1\n")
    run = execute_operation("create_import", lambda form: form.locator("input[type=file]").set_input_files(file))
    assert [point["value"] for point in server.get_points(run)] == [[1, 2], [2, 1]]
