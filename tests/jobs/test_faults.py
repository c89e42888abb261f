"""Real servers, workers and jobs that are stopped, killed or suspended, or lose their database or disk."""

import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
from sqlalchemy import select, text

from paretoboard.storage.models import Run
from tests.jobs.servers import (
    cancel_run,
    get_child_processes,
    get_job_processes,
    get_newest_job,
    make_server,
    make_worker,
    start_endless_run,
    wait_for_exit,
    wait_for_progress,
)
from tests.live import LAB_PLUGIN, LiveServer, wait_until
from tests.postgres import Postgres

pytestmark = pytest.mark.slow

OUTAGE_SECONDS = 1.5  # longer than the heartbeat interval, so that every periodic write fails at least once
STALL_SECONDS = 9


@pytest.fixture(scope="module")
def cluster():
    """Not the session's PostgreSQL server, because a test restarts it."""
    with Postgres() as server:
        yield server


@contextmanager
def start_server_pair(data_directory, **options):
    """Starts servers with 1 and 2 slots at the same moment, so that they race to migrate an empty database."""
    servers = [make_server(data_directory, "--workers", slots, **options) for slots in ("1", "2")]
    with ThreadPoolExecutor() as pool:
        starts = [pool.submit(live.__enter__) for live in servers]
    try:
        first, second = (start.result() for start in starts)
        yield first, second
    finally:
        for live in servers:
            live.stop()


def expire_heartbeats(live):
    """Saves waiting for the heartbeat timeout. A live worker's next heartbeat undoes it."""
    with live.database.write() as session:
        session.execute(text("UPDATE workers SET heartbeat = heartbeat - 60"))


def suspend_processes(live, processes):
    with live.database.write() as session:  # so that none is suspended while it holds a lock
        if not live.database.is_sqlite:
            session.execute(text("LOCK TABLE runs, workers IN EXCLUSIVE MODE"))
        for process in processes:
            process.suspend()


def save_choice(live):
    """Returns a function that asserts that the saved choice and its run's front are unchanged."""
    run = live.train_run("deep-sea-treasure-v0")
    points = live.get_points(run)
    selection = live.select_policy(run, [1, 1])
    choice = live.post("/choices", {"name": run["id"], "policy_id": selection["policy_id"]})

    def assert_choice_intact():
        assert live.get_points(run) == points
        assert live.run_episode(run, f"/choices/{choice['id']}/act") == pytest.approx(selection["value"])

    return assert_choice_intact


class SharedServerTests:
    """What depends on the database. A subclass supplies `server_pair`; its tests share the first server, in order."""

    @pytest.fixture(scope="class")
    @classmethod
    def live(cls, server_pair):
        first, second = server_pair
        second.stop()
        return first

    def test_two_servers_on_one_database_train_each_run_exactly_once(self, server_pair):
        run_ids = [live.start_run("two-arms-v0", seed=seed) for seed in range(6) for live in server_pair]
        finished_runs = [server_pair[0].wait_for_run(run_id) for run_id in run_ids]
        assert {(run["status"], run["policy_count"]) for run in finished_runs} == {("succeeded", 2)}
        assert {run["steps"] for run in finished_runs} == {256}
        with server_pair[1].database.read() as session:
            assert set(session.scalars(select(Run.attempt))) == {0}

    def test_a_backup_taken_while_a_run_trains_is_complete(self, live, tmp_path, request):
        finished_run = live.train_run("deep-sea-treasure-v0")
        run = start_endless_run(live)
        backup_path = tmp_path / "paretoboard.db"
        command = [*live.program, "backup", backup_path]
        subprocess.run(command, env=live.environment, check=True)
        assert subprocess.run(command, env=live.environment).returncode == 2  # it never overwrites a file
        cancel_run(live, run)
        variables = {}
        if not live.database.is_sqlite:
            cluster = request.getfixturevalue("cluster")
            variables["PARETOBOARD_DATABASE_URL"] = url = cluster.new_database()
            subprocess.run([cluster.programs / "pg_restore", f"--dbname={url}", backup_path], check=True)
        restored = make_server(tmp_path, **variables)
        expire_heartbeats(restored)
        with restored:
            assert restored.get_points(finished_run) == live.get_points(finished_run)
            assert wait_for_progress(restored, run)["status"] == "running"

    def test_queued_suspended_and_deleted_runs_are_stopped(self, live):
        suspended_run = start_endless_run(live)
        first_id, second_id = (live.start_run("two-arms-v0") for _ in range(2))
        assert [live.get(f"/runs/{run_id}")["queue_position"] for run_id in (first_id, second_id)] == [1, 2]
        assert live.post(f"/runs/{first_id}/cancel")["status"] == "cancelled"
        assert live.get(f"/runs/{second_id}")["queue_position"] == 1
        suspend_processes(live, [get_newest_job(live.process)])
        cancel_run(live, suspended_run)

        deleted_run = start_endless_run(live)
        job = get_newest_job(live.process)
        live.request("DELETE", f"/runs/{deleted_run['id']}")
        wait_for_exit([job])
        assert live.train_run("two-arms-v0")["policy_count"] == 2
        assert live.get(f"/runs/{first_id}")["steps"] == 0


class TestSQLite(SharedServerTests):
    @pytest.fixture(scope="class")
    @classmethod
    def server_pair(cls, tmp_path_factory):
        # Quiet, since the file size limit would also apply to pytest's capture file.
        with start_server_pair(tmp_path_factory.mktemp("sqlite"), quiet=True) as servers:
            yield servers

    def test_the_third_crash_of_a_job_fails_its_run(self, live):
        run = start_endless_run(live)
        for _ in range(3):
            wait_for_progress(live, run)
            job = get_newest_job(live.process)
            job.kill()
            wait_for_exit([job])
            wait_until(lambda: live.get(f"/runs/{run['id']}")["status"] == "failed" or get_job_processes(live.process))
        run = live.wait_for_run(run["id"])
        assert (run["status"], run["error"]) == ("failed", "the training process died with exit code -9, 3 times")
        assert live.get_points(run)

    def test_a_run_survives_a_full_disk(self, live):
        def limit_file_size(byte_count):
            """Fails writes as a full disk does, and needs no privileges."""
            for process in [psutil.Process(live.process.pid), *get_child_processes(live.process)]:
                process.rlimit(resource.RLIMIT_FSIZE, (byte_count, resource.RLIM_INFINITY))

        assert_choice_intact = save_choice(live)
        run = start_endless_run(live)
        limit_file_size(1)
        assert "its disk is full" in str(live.post("/runs", {"environment": "two-arms-v0"}, 503))
        time.sleep(OUTAGE_SECONDS)
        assert_choice_intact()
        limit_file_size(resource.RLIM_INFINITY)
        assert wait_for_progress(live, run)["status"] == "running"
        cancel_run(live, run)
        assert live.train_run("two-arms-v0")["policy_count"] == 2
        with live.database.read() as session:
            assert session.scalar(text("PRAGMA integrity_check")) == "ok"

    def test_a_stopped_or_killed_server_leaves_no_process_and_the_next_resumes_its_run(self, live):
        assert_choice_intact = save_choice(live)
        run = start_endless_run(live)
        for signal_number, exit_code in [(signal.SIGINT, 0), (signal.SIGKILL, -signal.SIGKILL)]:
            children = get_child_processes(live.process)
            assert live.stop(signal_number) == exit_code
            wait_for_exit(children)
            expire_heartbeats(live)
            live.__enter__()
            previous, run = run, wait_for_progress(live, run)
            assert run["status"] == "running"
            assert run["cpu_seconds"] > previous["cpu_seconds"]
            assert_choice_intact()
        cancel_run(live, run)


class TestPostgreSQL(SharedServerTests):
    @pytest.fixture(scope="class")
    @classmethod
    def server_pair(cls, tmp_path_factory, cluster):
        variables = {"PARETOBOARD_DATABASE_URL": cluster.new_database()}
        with start_server_pair(tmp_path_factory.mktemp("postgresql"), **variables) as servers:
            yield servers

    def test_a_run_survives_a_restart_of_the_database(self, live, cluster):
        assert_choice_intact = save_choice(live)
        run = start_endless_run(live)
        job = get_newest_job(live.process)
        cluster.stop()
        try:
            assert live.get("/runs", 503)["detail"][0]["msg"] == "the database does not answer; try again"
            assert live.upload("/imports", b"a,b\n1,2\n2,1\n", 503, minimize="all")["detail"][0]["loc"] == ["database"]
            time.sleep(OUTAGE_SECONDS)
        finally:
            cluster.start()
        assert wait_for_progress(live, run)["status"] == "running"
        assert job.is_running()
        assert_choice_intact()
        cancel_run(live, run)
        assert live.train_run("two-arms-v0")["policy_count"] == 2


def test_a_dead_workers_run_is_taken_over_and_one_presumed_dead_cannot_write(tmp_path, cluster):
    # After its suspension, the first worker waits one heartbeat timeout before it declares another stale.
    variables = {"PARETOBOARD_DATABASE_URL": cluster.new_database(), "PARETOBOARD_HEARTBEAT_TIMEOUT_SECONDS": "6"}
    with make_server(tmp_path, "--workers", "0", **variables) as live, make_worker(tmp_path, 1, **variables) as first:
        run = start_endless_run(live)
        with make_worker(tmp_path, 2, **variables) as second:
            wait_until(lambda: sorted(worker["slots"] for worker in live.get("/workers")["items"]) == [1, 2])
            stale_job = get_newest_job(first.process)
            suspended = [psutil.Process(first.process.pid), stale_job]
            suspend_processes(live, suspended)
            try:
                with live.database.write() as session:
                    session.execute(text("UPDATE workers SET heartbeat = 0 WHERE slots = 1"))
                taken = live.wait_for_run(run["id"], lambda row: row["worker_id"] not in (None, run["worker_id"]))
            finally:
                for process in suspended:
                    process.resume()
            wait_for_exit([stale_job])
            assert wait_for_progress(live, run)["worker_id"] == taken["worker_id"]

            children = get_child_processes(second.process)
            second.stop(signal.SIGKILL)
            wait_for_exit(children)
        live.wait_for_run(run["id"], lambda row: row["worker_id"] == run["worker_id"])  # by the real timeout
        assert wait_for_progress(live, run)["steps"] > taken["steps"]

        assert first.stop() == 0
        assert live.get(f"/runs/{run['id']}")["status"] == "queued"
    assert list(tmp_path.iterdir()) == []  # no shared disk


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The last test that uses it kills it."""
    variables = {
        "PARETOBOARD_STALL_SECONDS": str(STALL_SECONDS),
        "PARETOBOARD_MAX_MEMORY_MB": "400",
        "PARETOBOARD_TOKEN": "open-sesame",
    }
    with LiveServer(tmp_path_factory.mktemp("lab"), "--plugin", LAB_PLUGIN, "--workers", "7", **variables) as live:
        live.http.headers["authorization"] = "Bearer open-sesame"
        yield live


def test_a_faulty_environment_fails_its_run_with_the_reason_but_a_slow_one_does_not(lab):
    expected_errors = {
        "raises-v0": "IndexError: list index out of range",
        "leaks-v0": "RuntimeError: no answer from postgresql://lab:***@host with ***",
        "nan-v0": "NaN or infinite",
        "hangs-v0": f"the environment did not respond for {STALL_SECONDS} s",
        "greedy-v0": "it took more than 400 MB of memory; the operator can raise PARETOBOARD_MAX_MEMORY_MB",
    }
    slow_max_steps = {"slow-v0": 11, "slow-at-first-v0": 5_000}
    run_ids = {
        name: lab.start_run(name, algorithm="q-learning", weights=[[1, 0]], max_steps=slow_max_steps.get(name, 5_000))
        for name in [*expected_errors, *slow_max_steps]
    }
    finished_runs = {name: lab.wait_for_run(run_id) for name, run_id in run_ids.items()}
    for name, expected_error in expected_errors.items():
        assert expected_error in finished_runs[name]["error"]
    for name in slow_max_steps:
        assert finished_runs[name]["error"] is None
        assert finished_runs[name]["elapsed_seconds"] > STALL_SECONDS
    wait_until(lambda: len(get_child_processes(lab.process)) == 2)  # the fork server and the resource tracker


def test_a_simulator_that_holds_the_gil_and_has_a_child_dies_with_the_server(lab):
    lab.start_run("hangs-v0")
    wait_until(lambda: any(child.name() == "sleep" for child in get_child_processes(lab.process)))
    children = get_child_processes(lab.process)
    lab.stop(signal.SIGKILL)
    wait_for_exit(children)
