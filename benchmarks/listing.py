"""The run list at 10,000 runs, a large study, and the voting page's request. Wall-clock times over REST."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from benchmarks.workbench import time_call
from paretoboard.services.run_building import build_run
from paretoboard.services.run_requests import RunRequest
from paretoboard.storage.models import Status
from tests.live import LiveServer, wait_until

RUN_COUNT = 10_000


def print_report() -> None:
    with tempfile.TemporaryDirectory() as directory, LiveServer(Path(directory)) as server:
        voting_run = server.train_run("load-unload-v0", algorithm="voting")
        study = server.post("/studies", {"environment": "fruit-tree-v0", "algorithms": ["auto"], "seeds": 50})
        wait_until(lambda: not server.get(f"/studies/{study['id']}")["active_count"])
        with server.database.write() as session:
            for number in range(RUN_COUNT):
                run = build_run(
                    session, RunRequest(environment="two-arms-v0", name=f"trial {number}", tags=[f"batch{number % 20}"])
                )
                run.status = Status.SUCCEEDED
                session.add(run)

        def time_median_request(method: str, path: str, body: object = None) -> float:
            return float(np.median([time_call(lambda: server.request(method, path, body)) for _ in range(15)]))

        ids = server.get("/runs/ids?q=trial")["items"]
        times = {
            "First page of 50 runs": time_median_request("GET", "/runs?limit=50"),
            "Last page": time_median_request("GET", f"/runs?limit=50&offset={RUN_COUNT}"),
            "Search by two words": time_median_request("GET", "/runs?limit=50&q=trial+77"),
            "Filter by tag and status": time_median_request("GET", "/runs?limit=50&tag=batch7&status=succeeded"),
            "Tag all": time_call(lambda: server.post("/runs/tag", {"run_ids": ids, "add": ["old"]})),
            "Delete all": time_call(lambda: server.post("/runs/delete", {"run_ids": ids})),
            "Compare 50 runs of fruit tree": time_call(lambda: server.get(f"/studies/{study['id']}/comparison")),
            "A default voting run on load-unload": voting_run["elapsed_seconds"],
            "Its equilibrium for two sources": time_median_request(
                "POST", f"/runs/{voting_run['id']}/equilibrium", {"sources": [0, 1]}
            ),
        }
    print_table(["Request", "ms"], [[name, 1000 * elapsed_seconds] for name, elapsed_seconds in times.items()])
