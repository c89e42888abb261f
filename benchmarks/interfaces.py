"""Each feature through the page, REST, the command line and the Python client, on usual and on tenfold inputs.

Wall-clock times of a first use: each interface gets a front of its own, so that none is served from another's cache.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import mo_gymnasium
import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import print_table
from benchmarks.importing import write_front, write_transitions
from benchmarks.workbench import DRAWN_PLOT, sample_sphere, store_synthetic_front, time_call, verify_plot, wait_for_plot
from paretoboard import Client
from paretoboard.services.run_building import build_run
from paretoboard.services.run_requests import RunRequest
from paretoboard.storage.models import Status
from tests.browser.conftest import OFFLINE_FLAGS, SOFTWARE_RENDERING_FLAGS
from tests.live import CLI_COMMAND, LiveServer, wait_until

INTERFACES = ("Page", "REST", "CLI", "Python")
Step = Callable[[], object]
Row = tuple[str, Step | None, Step | None, Step | None, Step | None]


class Size(NamedTuple):
    scale: int
    objectives: int
    small_task: str
    rendered_task: str
    voting_task: str


SIZES = (
    Size(1, 3, "deep-sea-treasure-v0", "deep-sea-treasure-v0", "meal-time-v0"),
    Size(10, 5, "resource-gathering-v0", "minecart-v0", "load-unload-v0"),
)


class FeatureTimer:
    """Each generator prepares off the clock, and yields a feature with its step through each interface."""

    def __init__(self, server: LiveServer, page: Page, size: Size) -> None:
        self.server, self.page, self.size, self.client = server, page, size, Client(server.url)

    def make_cli_step(self, *arguments: object) -> Step:
        command = [*CLI_COMMAND, *map(str, arguments), "--data-dir", self.server.data_dir]
        return lambda: subprocess.run(command, check=True, capture_output=True, cwd=self.server.data_dir)

    def open_page(self, path: str, selector: str) -> None:
        self.page.goto("about:blank")
        self.page.goto(f"{self.server.url}/#{path}")
        self.page.wait_for_selector(selector)

    def click_and_wait(self, name: str, until: str) -> None:
        self.page.get_by_role("button", name=name, exact=True).last.click()
        self.page.wait_for_selector(until)

    def make_download_step(self, name: str) -> Step:
        def step() -> None:
            with self.page.expect_download():
                self.page.get_by_role("button", name=name, exact=True).click()

        return step

    def iterate_training_features(self) -> Iterator[Row]:
        server, client, task = self.server, self.client, self.size.small_task
        self.open_page("/", "main h1:visible")
        self.click_and_wait("New run", "dialog select")
        self.page.get_by_role("dialog").get_by_label("Environment").first.select_option(task)
        yield (
            "Train, until the run has ended",
            lambda: self.click_and_wait("Train", ".run-header :text('Finished')"),
            lambda: server.train_run(task),
            self.make_cli_step("train", task),
            lambda: client.wait(client.start(task), progress=False),
        )
        seeds, task = 3 * self.size.scale, "deep-sea-treasure-v0"

        def study() -> None:
            created_id = server.post("/studies", {"environment": task, "algorithms": ["auto"], "seeds": seeds})["id"]
            wait_until(lambda: not server.get(f"/studies/{created_id}")["active_count"])
            server.get(f"/studies/{created_id}/comparison")

        self.open_page("/studies", "main h1:visible")
        self.click_and_wait("New study", "dialog select")
        self.page.get_by_label("Environment").first.select_option(task)
        self.page.get_by_label("PPO", exact=True).uncheck()
        self.page.get_by_label("Seeds").fill(str(seeds))
        yield (
            "Study of 3 or 30 runs",
            lambda: self.click_and_wait("Train and compare", f"main :text-is('{task} · {seeds} runs')"),
            study,
            self.make_cli_step("study", task, "--algorithm", "auto", "--seeds", seeds),
            None,
        )
        with server.database.write() as session:
            for _ in range(200 * self.size.scale):
                run = build_run(session, RunRequest(environment="two-arms-v0"))
                run.status = Status.SUCCEEDED
                session.add(run)
        yield (
            "List 200 or 2,000 runs",
            lambda: self.open_page("/", "tbody a"),
            lambda: server.get("/runs"),
            self.make_cli_step("runs"),
            client.runs,
        )

    def iterate_selection_features(self) -> Iterator[Row]:
        server, client, page = self.server, self.client, self.page
        values, weights = sample_sphere(200 * self.size.scale, self.size.objectives), [1] * self.size.objectives
        shown, run, printed, scripted = (store_synthetic_front(server, values) for _ in INTERFACES)
        yield (
            "Open a front",
            lambda: (self.open_page(f"/runs/{shown}", DRAWN_PLOT), wait_for_plot(page)),
            lambda: server.get(f"/runs/{run}/front"),
            self.make_cli_step("show", printed),
            lambda: client.front(scripted),
        )
        verify_plot(page)
        page.wait_for_selector(".player[aria-busy=false]")
        page.wait_for_timeout(3_000)
        before = page.locator(".front .plot").get_attribute("data-chosen")

        def slide() -> None:
            page.locator(".slider input").first.fill("90")
            page.wait_for_selector(f"{DRAWN_PLOT}:not([data-chosen='{before}'])")

        yield (
            "Select",
            slide,
            lambda: server.select_policy({"id": run}, weights),
            self.make_cli_step("select", printed),
            lambda: client.select(scripted, weights),
        )
        yield (
            "First question",
            lambda: self.click_and_wait("Help me choose", "dialog :text('Question 1')"),
            lambda: server.post(f"/runs/{run}/question", {}),
            None,
            None,
        )
        page.keyboard.press("Escape")
        self.click_and_wait("Export", "dialog")
        yield (
            "Report",
            self.make_download_step("Report"),
            lambda: server.http.post(f"/runs/{run}/report", json={"utility": {"kind": "linear"}}).raise_for_status(),
            self.make_cli_step("select", printed, "--report", "report.html"),
            None,
        )
        for name, route, extension in [
            ("CSV", "front.csv", "csv"),
            ("PNG", "plot.png", "png"),
            ("Archive", "archive", "paretoboard"),
        ]:
            yield (
                f"Export: {name}",
                self.make_download_step(name),
                lambda route=route: server.download(f"/runs/{run}/{route}"),
                self.make_cli_step("export", printed, f"front.{extension}"),
                None,
            )

    def iterate_policy_features(self) -> Iterator[Row]:
        server, client, directory = self.server, self.client, self.server.data_dir
        settings = {"hidden_layers": [round(128 * self.size.scale**0.5)] * 2}
        run = server.train_run(
            self.size.rendered_task, algorithm="conditioned-ppo", max_steps=20_000, settings=settings
        )
        policy = server.get_points(run)[-1]["policy_id"]
        self.open_page(f"/runs/{run['id']}", ".player[aria-busy=false]")
        yield (
            "Rollout with frames",
            lambda: self.click_and_wait("Another", ".player[aria-busy=false]"),
            lambda: server.post(f"/policies/{policy}/rollout", {"seed": 7}),
            None,
            None,
        )
        seen = mo_gymnasium.make(run["environment"]).reset(seed=0)[0].tolist()
        client.act(policy, seen)
        yield (
            "Act",
            None,
            lambda: server.post(f"/policies/{policy}/act", {"observation": seen}),
            None,
            lambda: client.act(policy, seen),
        )
        many = [seen] * 100 * self.size.scale
        yield (
            "Act on 100 or 1,000 observations",
            None,
            lambda: server.post(f"/policies/{policy}/act-batch", {"observations": many}),
            None,
            lambda: client.act_batch(policy, np.array(many)),
        )
        self.click_and_wait("Export", "dialog")
        for name, route, extension in [("Policy file", "file", "safetensors"), ("ONNX", "onnx", "onnx")]:
            yield (
                f"Export: {name}",
                self.make_download_step(name),
                lambda route=route: server.download(f"/policies/{policy}/{route}"),
                self.make_cli_step("export", policy, f"policy.{extension}"),
                lambda extension=extension: client.download(policy, directory / f"own.{extension}"),
            )
        vote = server.train_run(self.size.voting_task, algorithm="voting")["id"]
        self.open_page(f"/runs/{vote}", ".player[aria-busy=false]")

        def leave() -> None:
            self.page.get_by_role("switch").last.uncheck()
            self.page.wait_for_selector("main :text('(away)')")

        yield "Equilibrium", leave, lambda: server.post(f"/runs/{vote}/equilibrium", {"sources": [1]}), None, None

    def iterate_import_features(self) -> Iterator[Row]:
        server, client, front = self.server, self.client, self.server.data_dir / "own.csv"
        write_front(front, 10_000 * self.size.scale, self.size.objectives)

        def pick(kind: int, file: Path, preview: str, action: str, until: str) -> Step:
            self.open_page("/", "main h1:visible")
            self.click_and_wait("Import", "dialog")

            def step() -> None:
                self.page.locator("dialog input[type=file]").nth(kind).set_input_files(file)
                self.page.wait_for_selector(preview)
                self.click_and_wait(action, until)

            return step

        yield (
            "Import 10,000 or 100,000 rows, and show them",
            pick(0, front, "dialog table", "Import", DRAWN_PLOT),
            lambda: server.get(f"/runs/{server.upload('/imports', front.read_bytes())['id']}/front"),
            self.make_cli_step("import", front),
            lambda: client.front(client.import_front(front)),
        )
        tables = [server.data_dir / f"table{seed}.csv" for seed in range(len(INTERFACES))]
        for seed, file in enumerate(tables):
            write_transitions(file, 50 * self.size.scale, 2, seed)
        yield (
            "Upload 1,000 or 10,000 transitions",
            pick(1, tables[0], "dialog input", "Solve", ".run-header"),
            lambda: server.upload("/environments", tables[1].read_bytes()),
            self.make_cli_step("upload", tables[2]),
            lambda: client.upload_table(tables[3]),
        )


def report_startup(page: Page) -> None:
    help_seconds = min(
        time_call(lambda: subprocess.run([*CLI_COMMAND, "--help"], capture_output=True)) for _ in range(3)
    )
    with tempfile.TemporaryDirectory() as directory:
        server = LiveServer(Path(directory), quiet=True)
        startup_seconds = time_call(server.__enter__)
        try:
            first_paint_seconds = time_call(lambda: (page.goto(server.url), page.wait_for_selector(".welcome")))
            example = page.get_by_role("button", name="Start the first example")
            front = time_call(lambda: (example.click(), wait_for_plot(page)))
            first_frame_seconds = time_call(lambda: page.wait_for_selector(".player img"))
        finally:
            page.goto("about:blank")
            server.stop()
    header = [
        "`--help`, s",
        "Until a new installation serves",
        "First paint",
        "Click to first front",
        "Then its first frame",
    ]
    print_table(header, [[help_seconds, startup_seconds, first_paint_seconds, front, first_frame_seconds]])


def print_report() -> None:
    times: dict[str, list[list[str]]] = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=OFFLINE_FLAGS + SOFTWARE_RENDERING_FLAGS
        )
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(60_000)
        report_startup(page)
        for size in SIZES:
            with tempfile.TemporaryDirectory() as directory, LiveServer(Path(directory), quiet=True) as server:
                timer = FeatureTimer(server, page, size)
                for part in (
                    timer.iterate_training_features,
                    timer.iterate_selection_features,
                    timer.iterate_policy_features,
                    timer.iterate_import_features,
                ):
                    for feature, *steps in part():
                        for cell, step in zip(times.setdefault(feature, [[] for _ in steps]), steps, strict=True):
                            cell += [f"{1000 * time_call(step):,.0f}"] if step else []
                page.goto("about:blank")
    print_table(["Feature, ms", *INTERFACES], [[feature, *map(" / ".join, cells)] for feature, cells in times.items()])
