"""The job queue, which `serve`, `worker`, `train` and `study` all use.

The `runs` table records what is to be trained. DBOS orders the attempts, deduplicates them, limits each worker's
concurrency, and recovers a dead worker's workflows. It cannot do the rest:

- Enqueue in the transaction that stores the run: on SQLite it has its own file, and backups leave it out. So each
  worker enqueues the attempts that its queue lacks.
- Detect a dead worker, without its hosted Conductor. So workers write heartbeats.
- Stop a step that runs in a child process, and let it save its front. So cancelling sets `Run.stop_requested`.
- Delete finished workflows, without Conductor. So `prune_workflows` does.
"""

import time
from contextlib import suppress
from datetime import UTC, datetime

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, SetEnqueueOptions
from sqlalchemy import Row, select

from paretoboard.config import Config
from paretoboard.jobs import processes
from paretoboard.jobs.worker import Worker
from paretoboard.storage import runs
from paretoboard.storage.database import UNAVAILABLE_ERRORS, Database, create_database_engine
from paretoboard.storage.models import ACTIVE_STATUSES, Run

APPLICATION_NAME = "paretoboard"
APPLICATION_VERSION = "1"  # DBOS ignores workflows of other versions, so this changes only with their arguments
IDLE_POLL_SECONDS = 0.5
BUSY_POLL_SECONDS = 0.05  # while runs are queued; DBOS does not poll by itself when a slot becomes free
STALE_CHECK_INTERVAL_SECONDS = 1.0
PRUNE_INTERVAL_SECONDS = 60.0
PRUNE_BATCH_SIZE = 500
RECONCILE_LOOKAHEAD = 32  # queued runs that are checked, beyond one for each slot
SHUTDOWN_TIMEOUT_SECONDS = 3
PRIORITY_EPOCH = datetime(2020, 1, 1, tzinfo=UTC)  # a priority is a positive 32-bit integer
FINISHED_WORKFLOW_STATUSES = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


def _get_private_queue_name(worker_id: str) -> str:
    return f"private-{worker_id}"


def _get_deduplication_id(run: Run | Row) -> str:
    return f"{run.id}.{run.attempt}"


class JobQueue:
    """Trains up to `slots` runs at once. DBOS is a singleton, so a process can have only one of these open.

    DBOS stores the concurrency limit with the queue, so workers share a queue only if they have the same `slots`.
    An attempt can thus be in several queues, and the first worker to claim the run's row trains it.
    A `private` queue is a command's: it trains only the runs that are passed to `submit`.
    """

    def __init__(self, config: Config, database: Database, slots: int, private: bool = False) -> None:
        self.config = config
        self.database = database
        self.slots = slots
        self.private = private
        self.worker = Worker(config, database, 0 if private else slots)
        self.name = _get_private_queue_name(self.worker.id) if private else f"runs-{slots}"
        self._private_run_ids: set[str] = set()
        self._executing_workflow_ids: set[str | None] = set()
        self._has_queued_runs = False

    def open(self) -> None:
        processes.start_fork_server()
        self._engine = create_database_engine(self.config.queue_url)
        self._configure_dbos()
        self.worker.open()  # before it can claim a run, so that the run is requeued if this process dies
        with self.database.migration_lock():
            self._launch_dbos()
        self._recover_stale_workers()
        self.prune_workflows()
        self.worker.start_periodic_task(self._recover_stale_workers, STALE_CHECK_INTERVAL_SECONDS)
        self.worker.start_periodic_task(self.prune_workflows, PRUNE_INTERVAL_SECONDS)
        if self.slots:
            self.reconcile_queue()
            self.worker.start_periodic_task(self.reconcile_queue, IDLE_POLL_SECONDS)
            self.worker.start_periodic_task(self._wake_if_runs_are_queued, BUSY_POLL_SECONDS)

    def _configure_dbos(self) -> None:
        DBOS(
            config={
                "name": APPLICATION_NAME,
                "system_database_url": self.config.queue_url,
                "system_database_engine": self._engine,
                "application_version": APPLICATION_VERSION,
                "executor_id": self.worker.id,
                "serializer": DBOSPortableJSONSerializer(),
                "use_listen_notify": False,
                "notification_listener_polling_interval_sec": BUSY_POLL_SECONDS,  # `destroy` waits for one interval
                "log_level": "WARNING",
            }
        )

        @DBOS.step(name="execute_attempt")
        def execute_attempt(run_id: str, attempt: int) -> None:
            self._executing_workflow_ids.add(DBOS.workflow_id)
            try:
                self.worker.execute_attempt(run_id, attempt)
            finally:
                self._executing_workflow_ids.discard(DBOS.workflow_id)

        @DBOS.workflow(name="train", max_recovery_attempts=10)
        def train_run(run_id: str, attempt: int) -> None:
            execute_attempt(run_id, attempt)

        self._workflow = train_run
        DBOS.listen_queues([self.name] if self.slots else [])

    def _launch_dbos(self) -> None:
        """Registers the queue first, through a client: after its launch, DBOS notices a queue up to 1 s late."""
        DBOS.migrate(self.config.queue_url)
        if self.slots:
            client = DBOSClient(system_database_engine=self._engine, application_name=APPLICATION_NAME)
            client.register_queue(self.name, worker_concurrency=self.slots, polling_interval_sec=IDLE_POLL_SECONDS)
            client.destroy()
        DBOS.launch()

    def submit(self, run: Run) -> None:
        """Call after the run is committed. Other workers find it by `reconcile_queue`, which also retries a failure."""
        if self.private:
            self._private_run_ids.add(run.id)
        if self.slots:
            with suppress(*UNAVAILABLE_ERRORS):
                self._enqueue_attempt(run)

    def _enqueue_attempt(self, run: Run | Row) -> None:
        """The priority is the run's queuing time, so an attempt that is enqueued late keeps its position."""
        assert run.queued_at is not None
        with SetEnqueueOptions(
            deduplication_id=_get_deduplication_id(run),
            duplication_policy="return-existing",
            priority=max(int((run.queued_at - PRIORITY_EPOCH).total_seconds()), 1),
        ):
            DBOS.enqueue_workflow(self.name, self._workflow, run.id, run.attempt)
        self._has_queued_runs = True
        DBOS.wake_queue(self.name)

    def _wake_if_runs_are_queued(self) -> None:
        if self._has_queued_runs:
            DBOS.wake_queue(self.name)

    def reconcile_queue(self) -> None:
        """Enqueues the oldest queued runs that this worker may claim, unless its DBOS queue has them."""
        query = runs.QUEUED_RUNS.where(Run.worker_id.is_(None) | (Run.worker_id == self.worker.id))
        if self.private:
            query = query.where(Run.id.in_(list(self._private_run_ids)))
        with self.database.read() as session:
            queued_runs = session.execute(query.limit(self.slots + RECONCILE_LOOKAHEAD)).all()
        self._has_queued_runs = bool(queued_runs)
        if not queued_runs:
            return
        if self.private and DBOS.retrieve_queue(self.name) is None:  # deleted while this process was suspended
            DBOS.register_queue(self.name, worker_concurrency=self.slots, polling_interval_sec=IDLE_POLL_SECONDS)
        workflows = DBOS.list_queued_workflows(
            queue_name=self.name, limit=self.slots + 2 * len(queued_runs), load_input=False, load_output=False
        )
        enqueued_ids = {workflow.deduplication_id for workflow in workflows}
        for run in queued_runs:
            if _get_deduplication_id(run) not in enqueued_ids:
                self._enqueue_attempt(run)

    def _recover_stale_workers(self) -> None:
        def recover_workflows(worker_ids: list[str]) -> None:
            DBOS.recover_workflows(worker_ids)
            for worker_id in worker_ids:
                DBOS.delete_queue(_get_private_queue_name(worker_id))

        self.worker.requeue_stale_runs(recover_workflows)

    def prune_workflows(self) -> None:
        """Deletes finished workflows, and enqueued ones whose attempt is over: their queue may have no worker left."""
        enqueued = DBOS.list_workflows(status="ENQUEUED", load_input=False, load_output=False)
        with self.database.read() as session:  # read second, so that it includes the run of every workflow listed
            active_runs = session.execute(select(Run.id, Run.attempt).where(Run.status.in_(ACTIVE_STATUSES)))
            active_ids = set(map(_get_deduplication_id, active_runs))
        obsolete_ids = [workflow.workflow_id for workflow in enqueued if workflow.deduplication_id not in active_ids]
        for start in range(0, len(obsolete_ids), PRUNE_BATCH_SIZE):
            DBOS.cancel_workflows(obsolete_ids[start : start + PRUNE_BATCH_SIZE])
        while finished := DBOS.list_workflows(
            status=FINISHED_WORKFLOW_STATUSES, limit=PRUNE_BATCH_SIZE, load_input=False, load_output=False
        ):
            DBOS.delete_workflows([workflow.workflow_id for workflow in finished])

    def drain_private_queue(self) -> None:
        """Call when its runs have finished. `close` then has no workflow to wait for, which DBOS does 1 s at a time."""
        self.worker.stop_periodic_tasks()
        # Or one that is dequeued from here on would start while DBOS shuts down.
        enqueued = DBOS.list_workflows(queue_name=self.name, status="ENQUEUED", load_input=False, load_output=False)
        DBOS.cancel_workflows([workflow.workflow_id for workflow in enqueued])
        DBOS.delete_queue(self.name)
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT_SECONDS
        while time.monotonic() < deadline and DBOS.list_workflows(executor_id=self.worker.id, status="PENDING"):
            time.sleep(BUSY_POLL_SECONDS / 5)

    def close(self) -> None:
        """Kills the jobs in progress and requeues their runs."""
        timeout = SHUTDOWN_TIMEOUT_SECONDS if self._executing_workflow_ids else 0
        self.worker.stop_periodic_tasks()
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=timeout)
        self.worker.close()
        self._engine.dispose()
