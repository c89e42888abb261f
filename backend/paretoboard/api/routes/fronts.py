"""A front and its solution sets."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from paretoboard.api.dependencies import LoadFront
from paretoboard.api.roles import require_role
from paretoboard.services import fronts as front_service
from paretoboard.services.fronts import ConstraintsRequest, SolutionSetRequest, SolutionSetSummary, WeightRegionSummary
from paretoboard.services.listing import Items
from paretoboard.services.summaries import MAX_LISTED_POINTS, FrontSummary

router = APIRouter(tags=["fronts"])


@router.get("/front", response_model=FrontSummary)
@require_role("read")
def get_front(
    load_front: LoadFront, limit: Annotated[int, Query(ge=1, le=MAX_LISTED_POINTS)] = MAX_LISTED_POINTS
) -> Response:
    """Every policy, up to the limit. Available during training."""
    return Response(front_service.serialize_front(load_front(), limit), media_type="application/json")


@router.get("/regions")
@require_role("read")
def get_regions(load_front: LoadFront, normalised: bool = False) -> Items[WeightRegionSummary]:
    """For each policy of the convex coverage set, the weights under which it wins."""
    return front_service.get_regions(load_front(), normalised)


@router.get("/knees")
@require_role("read")
def get_knees(load_front: LoadFront) -> Items[str]:
    """Policies at which a small gain on one objective costs much on another: a good starting point."""
    return front_service.get_knees(load_front())


@router.post("/knees")
@require_role("read")
def get_feasible_knees(request: ConstraintsRequest, load_front: LoadFront) -> Items[str]:
    """The knees among the policies that meet the constraints; if they have none, the best balanced of them."""
    return front_service.get_feasible_knees(load_front(), request)


@router.post("/solution-set")
@require_role("read")
def get_solution_set(request: SolutionSetRequest, load_front: LoadFront) -> SolutionSetSummary:
    """The undominated set and a minimal coverage set for a family of utilities."""
    return front_service.get_solution_set(load_front(), request)


@router.post("/feasible")
@require_role("read")
def get_feasible(request: ConstraintsRequest, load_front: LoadFront) -> Items[str]:
    """The policies that meet the constraints."""
    return front_service.get_feasible(load_front(), request)
