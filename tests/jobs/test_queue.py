"""The job queue in this process, with a worker that records its attempts instead of starting jobs."""

import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
from dbos import DBOS
from sqlalchemy import event

from paretoboard.config import Config
from paretoboard.jobs import processes
from paretoboard.jobs.queue import JobQueue
from paretoboard.jobs.worker import Worker
from paretoboard.services.run_building import build_run
from paretoboard.services.run_requests import RunRequest
from paretoboard.storage import runs
from paretoboard.storage.database import Database
from paretoboard.storage.models import Status, get_utc_now
from tests.live import wait_until

pytestmark = pytest.mark.slow


class RecordingWorker(Worker):
    """Each claimed run succeeds as soon as `may_finish` is set."""

    def __init__(self, *args):
        super().__init__(*args)
        self.claimed_ids = []
        self.may_finish = threading.Event()

    def _supervise_job(self, run):
        self.claimed_ids.append(run.id)
        self.may_finish.wait()
        with self.database.write() as session:
            runs.mark_finished(runs.get_run(session, run.id), Status.SUCCEEDED)


def open_database(config):
    database = Database(config.store_url)
    database.migrate()
    return database


@pytest.fixture
def config(tmp_path):
    return Config(data_dir=tmp_path, database_url=None)


@pytest.fixture
def config_on_each_database(tmp_path, variables):
    return Config(data_dir=tmp_path, database_url=variables.get("PARETOBOARD_DATABASE_URL"))


@pytest.fixture
def open_queue(monkeypatch):
    monkeypatch.setattr(processes, "start_fork_server", lambda: None)
    monkeypatch.setattr("paretoboard.jobs.queue.Worker", RecordingWorker)

    @contextmanager
    def open_queue(config, private=False):
        queue = JobQueue(config, open_database(config), 1, private)
        queue.open()
        try:
            yield queue
        finally:
            queue.worker.may_finish.set()
            wait_until(lambda: not DBOS.list_workflows(status="PENDING"))
            queue.close()

    return open_queue


def add_runs(database, run_count, seconds_apart=1, worker_id=None):
    """Stores queued runs, oldest first, without submitting them."""
    start_time = get_utc_now()
    with database.write() as session:
        queued_runs = [build_run(session, RunRequest(environment="two-arms-v0")) for _ in range(run_count)]
        for index, run in enumerate(queued_runs):
            run.queued_at = start_time + timedelta(seconds=int(index * seconds_apart))
            run.worker_id = worker_id
        session.add_all(queued_runs)
    return queued_runs


def wait_for_claims(queue, claim_count):
    wait_until(lambda: len(queue.worker.claimed_ids) >= claim_count)
    return queue.worker.claimed_ids


def test_attempts_are_deduplicated_and_start_in_queuing_order(config, open_queue):
    with open_queue(config) as queue:
        (blocking_run,) = add_runs(queue.database, 1)  # never submitted, so `reconcile_queue` must find it
        wait_for_claims(queue, 1)
        queued_runs = add_runs(queue.database, 4)
        for run in queued_runs[::-1] * 2:
            queue.submit(run)
        assert len(DBOS.list_workflows()) == 5
        queue.worker.may_finish.set()
        assert wait_for_claims(queue, 5) == [run.id for run in (blocking_run, *queued_runs)]


def test_pruning_deletes_finished_and_obsolete_workflows_only(config_on_each_database, open_queue):
    with open_queue(config_on_each_database) as queue:
        queue.worker.may_finish.set()
        queue.submit(*add_runs(queue.database, 1))
        wait_until(lambda: DBOS.list_workflows(status="SUCCESS"))
        queue.worker.may_finish.clear()
        running_run, cancelled_run, queued_run = add_runs(queue.database, 3)
        for run in (running_run, cancelled_run, queued_run):
            queue.submit(run)
        wait_for_claims(queue, 2)
        queue.worker.stop_periodic_tasks()  # or `reconcile_queue` could enqueue the run just as it is cancelled
        with queue.database.write() as session:
            runs.request_cancel(runs.get_run(session, cancelled_run.id))
        queue.prune_workflows()
        remaining = {(workflow.deduplication_id, workflow.status) for workflow in DBOS.list_workflows()}
        assert remaining == {(f"{running_run.id}.0", "PENDING"), (f"{queued_run.id}.0", "ENQUEUED")}


def test_a_shared_queue_never_takes_a_reserved_run(config, open_queue):
    with open_queue(config) as queue:
        queue.worker.may_finish.set()
        queue.submit(*add_runs(queue.database, 1, worker_id="command"))
        (run,) = add_runs(queue.database, 1)
        assert wait_for_claims(queue, 1) == [run.id]


def test_a_private_queue_takes_only_its_own_runs_even_after_it_was_presumed_dead(config_on_each_database, open_queue):
    with open_queue(config_on_each_database, private=True) as queue:
        queue.worker.may_finish.set()
        DBOS.delete_queue(queue.name)  # as another worker does when this one's heartbeat times out
        _, own_run = add_runs(queue.database, 2)
        queue.reconcile_queue()
        queue.submit(own_run)
        assert wait_for_claims(queue, 1) == [own_run.id]
        queue.drain_private_queue()
        assert DBOS.list_queues() == []


def test_a_restored_run_continues_although_its_id_was_queued_before(server):
    def continue_run():
        server.post(f"/runs/{run_id}/continue", {"max_steps": 100})
        assert server.wait_for_run(run_id)["status"] == "succeeded"

    run_id = server.train_run("two-arms-v0", max_steps=100)["id"]
    continue_run()
    archive = server.download(f"/runs/{run_id}/archive")
    server.request("DELETE", f"/runs/{run_id}")
    assert server.upload("/archives", archive)["id"] == run_id
    continue_run()


def test_queue_positions_are_found_without_fetching_the_queue(config):
    database = open_database(config)
    queued_runs = sorted(add_runs(database, 60, seconds_apart=0.25), key=lambda run: (run.queued_at, run.id))
    fetched_rows = []

    @event.listens_for(database.engine, "checkout")
    def record_rows(connection, *_):
        connection.row_factory = lambda _, row: fetched_rows.append(row) or row

    with database.read() as session:
        runs.assign_queue_positions(session, [queued_runs[41]])
        assert (queued_runs[41].queue_position, len(fetched_rows)) == (42, 2)
        runs.assign_queue_positions(session, queued_runs[::-7])
    assert [run.queue_position for run in queued_runs[::-7]] == list(range(60, 0, -7))
