"""Queries on workers' heartbeats."""

from sqlalchemy import Select, select

from paretoboard.config import Config
from paretoboard.storage.database import Database
from paretoboard.storage.models import WorkerRow


def select_stale_workers(database: Database, config: Config) -> Select:
    """The ids of workers whose last heartbeat is older than `config.heartbeat_timeout_seconds`."""
    cutoff = database.get_clock_expression() - config.heartbeat_timeout_seconds
    return select(WorkerRow.id).where(WorkerRow.heartbeat < cutoff)


def select_live_workers(database: Database, config: Config) -> Select:
    stale_ids = select_stale_workers(database, config)
    return select(WorkerRow).where(WorkerRow.id.not_in(stale_ids)).order_by(WorkerRow.host, WorkerRow.id)
