"""Workers and their runs."""

from fastapi import APIRouter

from paretoboard.api.dependencies import Server
from paretoboard.api.roles import require_role
from paretoboard.services import workers as worker_service
from paretoboard.services.workers import Workers

router = APIRouter(tags=["runs"])


@router.get("/workers")
@require_role("read")
def list_workers(server: Server) -> Workers:
    return worker_service.list_workers(server)
