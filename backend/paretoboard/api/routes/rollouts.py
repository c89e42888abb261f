"""Rollouts of a policy, with rendered frames."""

from fastapi import APIRouter

from paretoboard.api.dependencies import Server
from paretoboard.api.roles import require_role
from paretoboard.api.schemas import PathId
from paretoboard.services import rollouts as rollout_service
from paretoboard.services.rollouts import Rollout, RolloutRequest

router = APIRouter(tags=["policies"])


@router.post("/policies/{policy_id}/rollout")
@require_role("read")
def roll_out(policy_id: PathId, server: Server, request: RolloutRequest | None = None) -> Rollout:
    """One episode in a fresh environment."""
    return rollout_service.roll_out(server, policy_id, request)
