"""A run's quality, now and over training time."""

from fastapi import APIRouter

from paretoboard.api.dependencies import Server
from paretoboard.api.roles import require_role
from paretoboard.api.schemas import PathId
from paretoboard.services import indicators as indicator_service
from paretoboard.services.indicators import Indicators

router = APIRouter(tags=["fronts"])


@router.get("/runs/{run_id}/indicators")
@require_role("read")
def get_indicators(run_id: PathId, server: Server) -> Indicators:
    """The front's quality, now and over training time."""
    return indicator_service.get_indicators(server, run_id)
