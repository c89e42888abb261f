"""FastAPI dependencies: the server's context, and the front that a path names."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, Request

from paretoboard.api.schemas import PathId
from paretoboard.api.tokens import Tokens
from paretoboard.config import Config
from paretoboard.environments.plugins import set_plugin_config
from paretoboard.jobs.processes import ProcessPool
from paretoboard.jobs.queue import JobQueue
from paretoboard.jobs.task_checks import TaskChecker
from paretoboard.services.context import ServiceContext
from paretoboard.services.stored_front import StoredFront
from paretoboard.storage.database import Database

PROCESS_POOL_SIZE = 2


class ServerContext(ServiceContext):
    """Binds the services to DBOS and the process pools, and adds the state that only HTTP needs."""

    queue: JobQueue

    def __init__(self, config: Config, workers: int) -> None:
        set_plugin_config(config)
        database = Database(config.store_url)
        super().__init__(
            config,
            database,
            JobQueue(config, database, workers),
            TaskChecker(config, database),
            ProcessPool(config, PROCESS_POOL_SIZE, "environment"),
            # Not reused, so that a large file's memory is freed when its process exits.
            ProcessPool(config, PROCESS_POOL_SIZE, "file", reuse=False),
        )
        self.tokens = Tokens(config)
        self.open_stream_count = 0
        self.stream_limiter = CapacityLimiter(2)  # threads that poll for event streams, apart from request threads

    def close(self) -> None:
        self.process_pool.close()
        self.queue.close()
        self.database.engine.dispose()


async def _get_context(request: Request) -> ServerContext:
    return request.app.state.services


Server = Annotated[ServerContext, Depends(_get_context)]


# Front routes serve both runs and studies. These only bind a loader: loading blocks, so the route's thread calls it.
async def bind_run_front(run_id: PathId, request: Request) -> None:
    request.state.load_front = partial(request.app.state.services.load_front, run_id)


async def bind_study_front(study_id: PathId, request: Request) -> None:
    request.state.load_front = partial(request.app.state.services.load_merged_front, study_id)


async def _get_front_loader(request: Request) -> Callable[[], StoredFront] | None:
    return getattr(request.state, "load_front", None)  # None if the id is malformed, for which the route is refused


LoadFront = Annotated[Callable[[], StoredFront], Depends(_get_front_loader)]
