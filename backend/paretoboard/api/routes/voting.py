"""The equilibrium of a voting run, for any set of sources."""

from fastapi import APIRouter, Request

from paretoboard.api.dependencies import Server
from paretoboard.api.roles import require_role
from paretoboard.api.schemas import PathId
from paretoboard.services import voting as voting_service
from paretoboard.services.voting import Equilibrium, EquilibriumRequest

router = APIRouter(tags=["voting"])


@router.post("/runs/{run_id}/equilibrium")
@require_role("read")
def solve_equilibrium(
    run_id: PathId, request: Request, server: Server, audience: EquilibriumRequest | None = None
) -> Equilibrium:
    """The policy that these sources vote for. Nothing is learned again, and `policy_id` runs like any other."""
    return voting_service.solve_equilibrium(server, run_id, request.state.role == "full", audience)
