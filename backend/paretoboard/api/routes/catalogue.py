"""Environments, algorithms and the health check."""

from typing import Annotated

from fastapi import APIRouter, Query

from paretoboard.api.dependencies import Server
from paretoboard.api.roles import require_role
from paretoboard.api.schemas import PathId
from paretoboard.services import catalogue as catalogue_service
from paretoboard.services.catalogue import Algorithm, Environment, Health
from paretoboard.services.listing import Items

router = APIRouter(tags=["catalogue"])


@router.get("/health")
@require_role("public")
def health(server: Server) -> Health:
    return catalogue_service.check_health(server.database)


@router.get("/environments")
@require_role("read")
def list_environments(
    server: Server, environment_id: Annotated[str | None, Query(alias="id")] = None
) -> Items[Environment]:
    """Uploaded tables, then those of plugins, then the catalogue. `id` narrows the list to one."""
    return catalogue_service.list_environments(server.database, environment_id)


@router.delete("/environments/{environment_id}", status_code=204)
@require_role("full")
def delete_environment(environment_id: PathId, server: Server) -> None:
    """Deletes an uploaded table that no run uses."""
    catalogue_service.delete_environment(server.database, environment_id)


@router.get("/algorithms")
@require_role("read")
def list_algorithms() -> Items[Algorithm]:
    return catalogue_service.list_algorithms()
