"""Starting, watching, continuing and deleting runs."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Depends, Query
from fastapi.sse import EventSourceResponse

from paretoboard.api.dependencies import Server
from paretoboard.api.roles import require_role
from paretoboard.api.schemas import PathId
from paretoboard.errors import BusyError
from paretoboard.services import runs as run_service
from paretoboard.services.listing import Items
from paretoboard.services.run_requests import CloneRequest, ContinueRequest, RunRequest
from paretoboard.services.runs import Filters, LabelsRequest, RunIds, RunPageQuery, RunSearch, TagRequest
from paretoboard.services.summaries import RunSummary

router = APIRouter(prefix="/runs", tags=["runs"])
POLL_INTERVAL_SECONDS = 0.15
MAX_STREAMS = 200


@router.post("", status_code=201)
@require_role("full")
def create_run(request: RunRequest, server: Server) -> RunSummary:
    return run_service.create_run(server, request)


@router.get("")
@require_role("read")
def list_runs(server: Server, search: Annotated[RunPageQuery, Query()]) -> Items[RunSummary]:
    """Newest first. `total` counts all that match."""
    return run_service.list_runs(server.database, **search.model_dump())


@router.get("/ids")
@require_role("read")
def list_run_ids(server: Server, search: Annotated[RunSearch, Query()]) -> Items[str]:
    """The ids of all matching runs, for tagging, comparing or deleting them."""
    return run_service.list_run_ids(server.database, search)


@router.get("/filters")
@require_role("read")
def list_filters(server: Server) -> Filters:
    """The environments, algorithms and tags that runs have."""
    return run_service.list_filters(server.database)


@router.post("/tag", status_code=204)
@require_role("full")
def tag_runs(tagging: TagRequest, server: Server) -> None:
    run_service.tag_runs(server.database, tagging)


@router.post("/delete", status_code=204)
@require_role("full")
def delete_several_runs(selection: RunIds, server: Server) -> None:
    """Deletes the runs atomically: after an error, none is deleted."""
    run_service.delete_several_runs(server.database, selection)


@router.get("/{run_id}")
@require_role("read")
def get_run(run_id: PathId, server: Server) -> RunSummary:
    return run_service.get_run(server.database, run_id)


def _load_run(run_id: PathId, server: Server) -> RunSummary:
    return run_service.get_run(server.database, run_id)


async def _reserve_stream(server: Server) -> AsyncIterator[None]:
    if server.open_stream_count >= MAX_STREAMS:
        raise BusyError("events", f"{MAX_STREAMS} streams are open already, which is the limit; poll the run instead")
    server.open_stream_count += 1
    try:
        yield
    finally:
        server.open_stream_count -= 1


@router.get("/{run_id}/events", response_class=EventSourceResponse, dependencies=[Depends(_reserve_stream)])
@require_role("read")
async def watch_run(run: Annotated[RunSummary, Depends(_load_run)], server: Server) -> AsyncIterable[RunSummary]:
    """Server-sent events: the run now and at each change, until it has ended."""
    yield run
    while run_service.is_active(run):
        load_factor = 1 + server.open_stream_count / 20
        queue_factor = (1 + (run.queue_position or 0) // 20) ** 0.5
        await asyncio.sleep(POLL_INTERVAL_SECONDS * load_factor * queue_factor)
        latest = await to_thread.run_sync(run_service.poll_run, server.database, run, limiter=server.stream_limiter)
        if latest is None:
            return
        if latest != run:
            yield latest
        run = latest


@router.patch("/{run_id}")
@require_role("full")
def relabel_run(run_id: PathId, labels: LabelsRequest, server: Server) -> RunSummary:
    return run_service.relabel_run(server.database, run_id, labels)


@router.post("/{run_id}/clone", status_code=201)
@require_role("full")
def clone_run(run_id: PathId, server: Server, changes: CloneRequest | None = None) -> RunSummary:
    """Queues a new run like this one, with whatever the request changes."""
    return run_service.clone_run(server, run_id, changes)


@router.post("/{run_id}/cancel")
@require_role("full")
def cancel_run(run_id: PathId, server: Server) -> RunSummary:
    """A running job stops within two seconds and keeps the front that it had found."""
    return run_service.cancel_run(server.database, run_id)


@router.post("/{run_id}/continue")
@require_role("full")
def continue_run(run_id: PathId, server: Server, request: ContinueRequest | None = None) -> RunSummary:
    """Trains a finished run further from its checkpoint. Its confirmed policies all stay."""
    return run_service.continue_run(server, run_id, request)


@router.delete("/{run_id}", status_code=204)
@require_role("full")
def delete_run(run_id: PathId, server: Server) -> None:
    """Stops the run if it is training. Refused while a saved choice points at one of its policies."""
    run_service.delete_run(server.database, run_id)
