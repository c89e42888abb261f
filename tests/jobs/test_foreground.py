"""`train` and `study` beside a server on the same database."""

import json
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.jobs.servers import get_newest_job, make_server, wait_for_exit, wait_for_progress
from tests.live import wait_until

pytestmark = pytest.mark.slow

ENDLESS_ARGUMENTS = ["endless-v0", "--algorithm", "q-learning", "--weights", "1,1", "--max-steps", "1000000000"]


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with make_server(tmp_path_factory.mktemp("foreground"), "--workers", "1") as server:
        yield server


@contextmanager
def start_command(live, *arguments):
    command = [*live.program, *arguments, "--json"]
    with subprocess.Popen(command, env=live.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def interrupt_command(process):
    """Returns its JSON output."""
    process.send_signal(signal.SIGINT)
    output, errors = process.communicate()
    assert (process.returncode, errors.strip()) == (1, b"")
    return json.loads(output)


def wait_for_running_runs(live, run_count):
    def list_runs_with_policies():
        items = [run for run in live.get("/runs")["items"] if run["status"] == "running" and run["policy_count"]]
        return len(items) == run_count and items

    return wait_until(list_runs_with_policies)


def test_train_retries_its_own_crashed_run_although_the_server_is_idle(live):
    with start_command(live, "train", *ENDLESS_ARGUMENTS) as process:
        (run,) = wait_for_running_runs(live, 1)
        job = get_newest_job(process)
        job.kill()
        wait_for_exit([job])
        assert wait_for_progress(live, run)["worker_id"] == run["worker_id"]
        slots_by_worker = {worker["id"]: worker["slots"] for worker in live.get("/workers")["items"]}
        assert slots_by_worker[run["worker_id"]] == 0
        output = interrupt_command(process)
    assert output["status"] == "cancelled"
    assert output["front"]["points"]


def test_a_server_helps_a_study_and_an_interrupt_cancels_all_its_runs(live):
    with start_command(live, "study", *ENDLESS_ARGUMENTS, "--seeds", "3", "--workers", "1") as process:
        assert len({run["worker_id"] for run in wait_for_running_runs(live, 2)}) == 2
        assert live.get("/workers")["queued"] == 1
        output = interrupt_command(process)
    assert [run["status"] for run in output["runs"]] == ["cancelled"] * 3
    assert sum(run["policy_count"] > 0 for run in output["runs"]) == 2


def test_a_study_without_workers_only_queues(live):
    with start_command(
        live, "study", "two-arms-v0", "--algorithm", "auto", "--seeds", "1", "--workers", "0"
    ) as process:
        output = json.loads(process.communicate()[0])
    assert (process.returncode, list(output)) == (0, ["id"])
    (run,) = live.get(f"/studies/{output['id']}")["runs"]
    assert live.wait_for_run(run["id"])["status"] == "succeeded"
