"""How quickly the page, the API and the analysis answer on large fronts.

The fronts are synthetic: points on a sphere, all of them in the convex coverage set, which is the hardest case.
They are stored as if a run had found them.
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import print_table
from paretoboard.analysis.front import Front
from paretoboard.storage.models import PolicyRow, Run
from paretoboard.storage.policies import record_policies_changed
from paretoboard.training.archive import generate_id
from tests.browser.conftest import OFFLINE_FLAGS, SOFTWARE_RENDERING_FLAGS
from tests.browser.page_actions import count_point_pixels
from tests.live import LiveServer

MOVE_COUNT = 100
# Points, objectives and kind of plot.
SLIDER_CASES = [
    (1_000, 2, "2d"),
    (1_000, 3, "2d"),
    (1_000, 3, "3d"),
    (1_000, 6, "parallel"),
    (50_000, 2, "2d"),
    (50_000, 3, "2d"),
    (50_000, 3, "3d"),
    (50_000, 3, "parallel"),
]
MIN_POINT_PIXELS = 200
# Matches once Plotly has drawn the points and the overlay has marked the choice.
DRAWN_PLOT = (
    ".plot-wrapper:has(.overlay circle) "
    ".plot[data-chosen]:not([data-chosen='']):has(.scatterlayer :is(.point, .js-line), .gl-container canvas)"
)
SLIDER_SCRIPT = """async (moves) => {
    const slider = document.querySelector(".slider input"), plot = document.querySelector(".front .plot");
    const overlay = document.querySelector(".overlay");
    const times = [], pause = (ms) => new Promise((done) => setTimeout(done, ms));
    const getRings = () => [...overlay.querySelectorAll("circle")].map((ring) => ring.outerHTML).join();
    let redrawCount = 0;
    plot.on("plotly_afterplot", () => { redrawCount += 1; });
    for (let move = 0; move < moves; move++) {
        const before = plot.dataset.chosen, ringsBefore = getRings(), begun = performance.now();
        const redrawn = new Promise((done) => {
            const observer = new MutationObserver(() => {
                if (plot.dataset.chosen === before) return;
                observer.disconnect();
                requestAnimationFrame(() => setTimeout(done));  // the frame has been handed over
            });
            observer.observe(plot, {attributeFilter: ["data-chosen"]});
        });
        slider.value = 10 + (37 * move) % 80;
        slider.dispatchEvent(new Event("input"));
        await redrawn;
        times.push(performance.now() - begun);
        if (!getRings() || getRings() === ringsBefore) throw new Error(`move ${move} did not move the choice's ring`);
        await pause(16);
    }
    return {times, redrawCount};
}"""
COUNT_DRAWN_POLICIES = "plot => new Set(plot.data.flatMap((trace) => trace.customdata ?? []).filter(Boolean)).size"


def sample_sphere(count: int, objectives: int) -> np.ndarray:
    points = np.abs(np.random.default_rng(0).normal(size=(count, objectives)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def time_call(call: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    call()
    return time.perf_counter() - start_time


def store_synthetic_front(server: LiveServer, values: np.ndarray) -> str:
    """A run whose policies have these values. They all act as one real policy does, so that rollouts work."""
    run_id = server.train_run("deep-sea-treasure-v0")["id"]
    with server.database.write() as session:
        run, real = session.get(Run, run_id), session.query(PolicyRow).filter_by(run_id=run_id)
        fields = {column.name: getattr(real.first(), column.name) for column in PolicyRow.__table__.columns}
        real.delete()
        objectives = values.shape[1]
        run.objectives, run.reference_point = [f"goal {k + 1}" for k in range(objectives)], [0] * objectives
        fields["stderr"] = [0] * objectives
        rows = [fields | {"id": generate_id(), "value": value} for value in values.tolist()]
        session.bulk_insert_mappings(PolicyRow, rows)
        record_policies_changed(session, run)
    return run_id


def report_analysis() -> None:
    rows = []
    for count, objectives in [(100_000, 3), (5_000, 6)]:
        cloud = np.random.default_rng(0).normal(size=(count, objectives))
        times = [
            time_call(lambda v=values: Front(v, [""] * v.shape[1]).ccs)
            for values in (cloud, sample_sphere(count, objectives))
        ]
        rows.append([f"{count:,}", objectives, *times])
    print_table(["Points", "Objectives", "Front and CCS of a normal cloud, s", "Of a sphere, s"], rows)


def report_select(server: LiveServer) -> None:
    run = {"id": store_synthetic_front(server, sample_sphere(1_000, 3))}
    pairs = [
        (time_call(lambda: server.get("/health")), time_call(lambda: server.select_policy(run, [1, 2, 3])))
        for _ in range(500)
    ]
    health, select = 1000 * np.median(pairs, axis=0)
    print_table(["Health check, ms", "Select on 1,000 points, ms", "Ratio"], [[health, select, select / health]])


def wait_for_plot(page: Page) -> None:
    """Returns after the first frame that shows the points and the choice."""
    page.wait_for_selector(DRAWN_PLOT, timeout=120_000)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")


def verify_plot(page: Page) -> None:
    """Raises unless a screenshot shows the points. Call it outside the timed section."""
    pixel_count = count_point_pixels(page.locator(".front .plot"))
    if pixel_count < MIN_POINT_PIXELS:
        raise RuntimeError(f"{page.url}: {pixel_count} pixels show points, expected at least {MIN_POINT_PIXELS}")


def report_slider(server: LiveServer, page: Page) -> None:
    rows = []
    for count, objectives, view in SLIDER_CASES:
        url = f'{server.url}/#/runs/{store_synthetic_front(server, sample_sphere(count, objectives))}?view="{view}"'
        page.goto("about:blank")
        start_time = time.perf_counter()
        page.goto(url)
        wait_for_plot(page)
        opening = time.perf_counter() - start_time
        verify_plot(page)
        page.wait_for_selector(".player[aria-busy=false]")
        page.wait_for_selector(".weight-regions [data-policy]", state="attached", timeout=120_000)
        page.wait_for_timeout(2_000)
        result = page.evaluate(SLIDER_SCRIPT, MOVE_COUNT)
        verify_plot(page)
        drawn_count = page.locator(".front .plot").evaluate(COUNT_DRAWN_POLICIES)
        percentiles = np.percentile(result["times"], [50, 95]).round().astype(int)
        rows.append([f"{count:,}", objectives, view, f"{drawn_count:,}", opening, *percentiles, result["redrawCount"]])
    timings = ["Opening, s", "Slider to new choice, median ms", "95th percentile"]
    print_table(["Points", "Objectives", "Plot", "Drawn", *timings, "Redraws of the points"], rows)


def report_first_fronts(server: LiveServer, page: Page) -> None:
    rows = []
    for environment in ("deep-sea-treasure-v0", "deep-sea-treasure-concave-v0", "fruit-tree-v0"):
        page.goto(server.url)
        page.get_by_role("button", name="New run").click()
        page.get_by_role("dialog").get_by_label("Environment").select_option(environment)
        train = page.get_by_role("button", name="Train", exact=True)
        shown = time_call(lambda: (train.click(), wait_for_plot(page)))  # noqa: B023
        rows.append([environment, shown, time_call(lambda: server.train_run(environment))])  # noqa: B023
    print_table(["Environment", "Click to front on the page, s", "Request to finished run over REST, s"], rows)


def print_report() -> None:
    report_analysis()
    with (
        tempfile.TemporaryDirectory() as directory,
        LiveServer(Path(directory)) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=OFFLINE_FLAGS + SOFTWARE_RENDERING_FLAGS
        )
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        report_first_fronts(server, page)
        page.goto("about:blank")
        report_select(server)
        report_slider(server, page)
