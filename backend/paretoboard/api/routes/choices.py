"""Saved choices: a stable URL for clients, which a person points at one policy after another."""

from fastapi import APIRouter

from paretoboard.api.dependencies import Server
from paretoboard.api.roles import require_role
from paretoboard.api.schemas import PathId
from paretoboard.services import choices as choice_service
from paretoboard.services.choices import ChoiceDetails, ChoiceRequest, ChoiceUpdate
from paretoboard.services.listing import Items
from paretoboard.services.policies import ActRequest, ActResponse

router = APIRouter(prefix="/choices", tags=["choices"])


@router.post("", status_code=201)
@require_role("full")
def create_choice(choice: ChoiceRequest, server: Server) -> ChoiceDetails:
    return choice_service.create_choice(server.database, choice)


@router.patch("/{choice_id}")
@require_role("full")
def change_choice(choice_id: PathId, change: ChoiceUpdate, server: Server) -> ChoiceDetails:
    """Renames or re-points it. A new policy or note becomes a new version; the old ones stay in the history."""
    return choice_service.change_choice(server.database, choice_id, change)


@router.get("")
@require_role("read")
def list_choices(server: Server) -> Items[ChoiceDetails]:
    return choice_service.list_choices(server.database)


@router.get("/{choice_id}")
@require_role("read")
def get_saved_choice(choice_id: PathId, server: Server) -> ChoiceDetails:
    return choice_service.get_saved_choice(server.database, choice_id)


@router.delete("/{choice_id}", status_code=204)
@require_role("full")
def delete_choice(choice_id: PathId, server: Server) -> None:
    choice_service.delete_choice(server.database, choice_id)


@router.post("/{choice_id}/act")
@require_role("read")
def act_by_choice(choice_id: PathId, request: ActRequest, server: Server) -> ActResponse:
    """Like a policy's `act`. An episode that is under way finishes with the policy that began it."""
    return choice_service.act_by_choice(server, choice_id, request)
