"""Policy details, actions, and evaluation of a network under new weights."""

from fastapi import APIRouter

from paretoboard.api.dependencies import Server
from paretoboard.api.roles import require_role
from paretoboard.api.schemas import PathId
from paretoboard.services import policies as policy_service
from paretoboard.services.policies import (
    ActRequest,
    ActResponse,
    AskRequest,
    BatchRequest,
    BatchResponse,
    PolicyDetails,
)

router = APIRouter(tags=["policies"])


@router.post("/policies/{policy_id}/act-batch")
@require_role("read")
def act_in_batch(policy_id: PathId, request: BatchRequest, server: Server) -> BatchResponse:
    """`act` for many episodes at once."""
    return policy_service.act_in_batch(server, policy_id, request)


@router.post("/policies/{policy_id}/act")
@require_role("read")
def act(policy_id: PathId, request: ActRequest, server: Server) -> ActResponse:
    """The policy's action. Pass it to the environment, and hand `state` back with the next observation."""
    return policy_service.act(server, policy_id, request)


@router.get("/policies/{policy_id}")
@require_role("read")
def get_policy_details(policy_id: PathId, server: Server) -> PolicyDetails:
    return policy_service.get_policy_details(server.database, policy_id)


@router.post("/runs/{run_id}/ask", status_code=201)
@require_role("full")
def ask_for_weights(run_id: PathId, request: AskRequest, server: Server) -> PolicyDetails:
    """Gives the run's network these weights, evaluates it on held-out seeds, and adds the result to the front."""
    return policy_service.ask_for_weights(server, run_id, request)
