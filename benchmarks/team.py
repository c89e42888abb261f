"""Workers on PostgreSQL, and a server under load. Wall-clock times; it needs the machine to itself."""

import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import psutil
from sqlalchemy import select

from benchmarks.harness import print_table
from paretoboard.storage.models import Run
from tests.live import LiveServer, LiveWorker, wait_until
from tests.postgres import Postgres

CLIENT_COUNT, LOAD_SECONDS, RATE_SECONDS = 50, 60, 5
STUDY = {"environment": "resource-gathering-v0", "algorithms": ["q-learning"], "seeds": 20, "max_steps": 200_000}
TINY_STUDY = {"environment": "two-arms-v0", "algorithms": ["auto"], "seeds": 1_000}


def time_study(server: LiveServer, request: dict) -> tuple[float, list[str]]:
    """The seconds that a study takes, and its runs."""
    start_time, study = time.monotonic(), server.post("/studies", request)
    while any(server.get(f"/runs?limit=1&status={status}")["total"] for status in ("queued", "running")):
        time.sleep(0.25)
    return time.monotonic() - start_time, [run["id"] for run in study["runs"]]


def report_worker_scaling(directory: Path) -> None:
    with Postgres() as postgres, ExitStack() as stack:
        variables = {"PARETOBOARD_DATABASE_URL": postgres.new_database()}
        server, times = stack.enter_context(LiveServer(directory, "--workers", "0", **variables)), []
        for count in (1, 2):
            stack.enter_context(LiveWorker(directory, 1, **variables))
            wait_until(lambda count=count: server.get("/workers")["total"] == count)
            time.sleep(4)  # for its imports
            times.append(time_study(server, STUDY)[0])
        seconds, ids = time_study(server, TINY_STUDY)
        with server.database.read() as session:
            ends = Counter(
                session.execute(select(Run.status, Run.attempt, Run.steps, Run.policy_count).where(Run.id.in_(ids)))
            )
    print_table(["20 runs on one worker, s", "On two, s", "Ratio"], [[*times, times[0] / times[1]]])
    print_table(["Tiny runs", "Finished exactly once", "Seconds"], [[len(ids), ends["succeeded", 0, 256, 2], seconds]])


def measure_load(
    server: LiveServer, requests: list[tuple[str, str, dict | None]], seconds: float
) -> tuple[float, int, float]:
    """Requests a second, failures, and the 95th percentile of the wait in milliseconds."""

    def client(number: int) -> list[tuple[bool, float]]:
        answers = []
        with httpx.Client(base_url=server.http.base_url, timeout=60, trust_env=False, verify=False) as http:
            while (start_time := time.monotonic()) < deadline:
                method, path, body = requests[(number + len(answers)) % len(requests)]
                answers.append((http.request(method, path, json=body).is_success, time.monotonic() - start_time))
        return answers

    deadline = time.monotonic() + seconds
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        succeeded, latencies = np.array(
            [answer for answers in pool.map(client, range(CLIENT_COUNT)) for answer in answers]
        ).T
    return (
        len(succeeded) / (seconds + max(time.monotonic() - deadline, 0)),
        int((succeeded == 0).sum()),
        1000 * np.percentile(latencies, 95),
    )


def report_server_load(directory: Path) -> None:
    with LiveServer(directory, "--workers", "2") as server:
        table_run = server.train_run("deep-sea-treasure-v0")
        network = server.train_run("minecart-v0", max_steps=20_000)
        acts = [
            ("POST", f"/policies/{server.get_points(run)[0]['policy_id']}/act", {"observation": observation})
            for run, observation in [(table_run, [0, 0]), (network, [0.0] * 7)]
        ]
        server.request(*acts[1])
        busy = [server.start_run("mo-mountaincar-v0", max_seconds=600, seed=seed) for seed in range(2)]
        for run_id in busy:
            server.wait_for_run(run_id, lambda run: run["policy_count"])
        mixed = [
            *acts,
            ("GET", f"/runs/{busy[0]}/front", None),
            ("POST", f"/runs/{busy[1]}/select", {"utility": {"kind": "linear"}}),
        ]
        rates = {
            "Front, select and act, on runs that train": measure_load(server, mixed, LOAD_SECONDS),
            "Health check": measure_load(server, [("GET", "/health", None)], RATE_SECONDS),
            "Act, by a table": measure_load(server, acts[:1], RATE_SECONDS),
            "Act, by a network": measure_load(server, acts[1:], RATE_SECONDS),
        }
        rows = [[name, *metrics, f"{metrics[0] / rates['Health check'][0]:.2f}"] for name, metrics in rates.items()]
        print_table(["Requests", "Per second", "Failed", "95th percentile, ms", "Of the health check's rate"], rows)
        start_time = time.monotonic()
        for run_id in busy:
            server.post(f"/runs/{run_id}/cancel")
        assert [server.wait_for_run(run_id)["status"] for run_id in busy] == ["cancelled"] * 2
        cancel_seconds = time.monotonic() - start_time

        weights = np.random.default_rng(0).random((1_000, 2)).tolist()  # a baseline has a network for each
        many = server.train_run("two-arms-v0", algorithm="reinforce", weights=weights, max_steps=1_000)
        process, sizes = psutil.Process(server.process.pid), []
        for count, point in enumerate(server.get_points(many), 1):
            server.post(f"/policies/{point['policy_id']}/act", {"observation": 0})
            if count in (1, 250, 500, 1_000):
                sizes.append(round(process.memory_info().rss / 2**20))
        print_table(
            ["Cancelling both, s", "Server's MB after 1 network", "250", "500", "1,000"], [[cancel_seconds, *sizes]]
        )


def print_report() -> None:
    for part in (report_worker_scaling, report_server_load):
        with tempfile.TemporaryDirectory() as directory:
            part(Path(directory))
