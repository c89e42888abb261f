"""From a preference to a policy, and help in finding the preference."""

from fastapi import APIRouter

from paretoboard.analysis.utilities import AnyUtility
from paretoboard.api.dependencies import LoadFront
from paretoboard.api.roles import require_role
from paretoboard.api.schemas import PathId
from paretoboard.services import decisions as decision_service
from paretoboard.services.decisions import ExplainRequest, Explanation, QuestionRequest, QuestionResponse
from paretoboard.services.selection import Selection, SelectRequest, select_from_front

router = APIRouter(tags=["decisions"])


@router.post("/select")
@require_role("read")
def select(request: SelectRequest, load_front: LoadFront) -> Selection:
    """The best policy for a preference."""
    return select_from_front(load_front(), request)


@router.post("/explain")
@require_role("read")
def explain(request: ExplainRequest, load_front: LoadFront) -> Explanation:
    """What a choice gains and gives up, and how it depends on the preference."""
    return decision_service.explain_selection(load_front(), request)


@router.get("/policies/{policy_id}/utility")
@require_role("read")
def get_utility_for(policy_id: PathId, load_front: LoadFront, normalised: bool = False) -> AnyUtility:
    """A utility that picks this policy: linear if one does, else Chebyshev."""
    return decision_service.get_utility_for(load_front(), policy_id, normalised)


@router.post("/question")
@require_role("read")
def next_question(request: QuestionRequest, load_front: LoadFront) -> QuestionResponse:
    """Finds a person's weights by pairwise questions. The server keeps nothing between calls."""
    return decision_service.get_next_question(load_front(), request)
