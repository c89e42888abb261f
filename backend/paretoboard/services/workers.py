"""The live workers and their runs."""

from sqlalchemy import func, select

from paretoboard.services.context import ServiceContext
from paretoboard.services.listing import Items
from paretoboard.storage.models import Run, Status
from paretoboard.storage.workers import select_live_workers
from paretoboard.validation import Output


class Job(Output):
    id: str
    name: str
    progress: float


class WorkerSummary(Output):
    id: str
    host: str
    slots: int
    """How many runs it takes from the queue at once; 0 for a command that trains only its own."""
    silent_seconds: float
    """Since its last heartbeat. After the heartbeat timeout, its runs are requeued."""
    runs: list[Job]


class Workers(Items[WorkerSummary]):
    queued: int
    """The number of queued runs."""


def list_workers(context: ServiceContext) -> Workers:
    database = context.database
    with database.read() as session:
        now = session.scalar(select(database.get_clock_expression())) or 0
        running = session.scalars(select(Run).where(Run.status == Status.RUNNING).order_by(Run.queued_at)).all()
        queued = session.scalar(select(func.count()).where(Run.status == Status.QUEUED)) or 0
        rows = session.scalars(select_live_workers(database, context.config)).all()
    items = [
        WorkerSummary(id=row.id, host=row.host, slots=row.slots, silent_seconds=max(now - row.heartbeat, 0), runs=jobs)
        for row in rows
        if (jobs := [Job.model_validate(run) for run in running if run.worker_id == row.id]) or row.slots
    ]
    return Workers(items=items, total=len(items), queued=queued)
