"""Studies: runs of one task, compared. Their merged front takes the same requests as a run's."""

from typing import Annotated

from fastapi import APIRouter, Query

from paretoboard.api.dependencies import Server
from paretoboard.api.roles import require_role
from paretoboard.api.schemas import Limit, Offset, PathId
from paretoboard.services import studies as study_service
from paretoboard.services.checks import CheckRequest
from paretoboard.services.comparison import Comparison
from paretoboard.services.listing import Items
from paretoboard.services.studies import RenameRequest, StudyDetails, StudySummary
from paretoboard.services.study_planning import StudyRequest

router = APIRouter(tags=["studies"])


@router.post("/studies", status_code=201)
@require_role("full")
def start_study(request: StudyRequest, server: Server) -> StudyDetails:
    """Queues a run for each algorithm and seed, to be compared with each other and with any `run_ids`."""
    return study_service.start_study(server, request)


@router.post("/runs/{run_id}/check", status_code=201)
@require_role("full")
def check_against_baseline(run_id: PathId, request: CheckRequest, server: Server) -> StudyDetails:
    """Trains a baseline for these weights alone, with the budget that the run used, to judge one policy against."""
    return study_service.check_against_baseline(server, run_id, request)


@router.get("/studies")
@require_role("read")
def list_studies(server: Server, limit: Limit = 100, offset: Offset = 0) -> Items[StudySummary]:
    """Newest first."""
    return study_service.list_studies(server.database, limit, offset)


@router.get("/studies/{study_id}")
@require_role("read")
def get_study(study_id: PathId, server: Server) -> StudyDetails:
    return study_service.get_study(server.database, study_id)


@router.get("/studies/{study_id}/comparison")
@require_role("read")
def get_comparison(study_id: PathId, server: Server) -> Comparison:
    """Metrics, learning curves and regret for each algorithm over its seeds."""
    return study_service.get_comparison(server, study_id)


@router.patch("/studies/{study_id}")
@require_role("full")
def rename_study(study_id: PathId, renaming: RenameRequest, server: Server) -> StudyDetails:
    return study_service.rename_study(server.database, study_id, renaming)


@router.post("/studies/{study_id}/cancel")
@require_role("full")
def cancel_study(study_id: PathId, server: Server) -> StudyDetails:
    return study_service.cancel_study(server.database, study_id)


@router.delete("/studies/{study_id}", status_code=204)
@require_role("full")
def delete_study(
    study_id: PathId,
    server: Server,
    with_runs: Annotated[bool, Query(description="Also delete the runs that it created.")] = False,
) -> None:
    study_service.delete_study(server.database, study_id, with_runs)
