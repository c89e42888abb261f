"""A front's solution sets, weight regions and knee points."""

from pydantic import Field

from paretoboard.analysis.constraints import Bounds, Constraint
from paretoboard.analysis.explanation import find_compromises, find_knees
from paretoboard.analysis.families import Family
from paretoboard.analysis.regions import compute_weight_regions
from paretoboard.errors import InputError
from paretoboard.services.listing import Items, wrap_items
from paretoboard.services.stored_front import StoredFront
from paretoboard.services.summaries import summarise_front
from paretoboard.validation import Input, Output


def serialize_front(stored: StoredFront, limit: int) -> str:
    """Returns the `FrontSummary` as JSON, which is cached if it holds every point."""

    def serialize() -> str:
        return summarise_front(stored, limit).model_dump_json()

    return stored.memoize("json", serialize) if limit >= len(stored.ids) else serialize()


class WeightRegionSummary(Output):
    policy_id: str
    share: float
    """The fraction of the weight simplex in this region: exact up to three objectives, sampled beyond."""
    vertices: list[list[float]] | None
    """Weights: an interval's ends for two objectives, a polygon's corners for three."""


class SolutionSetRequest(Input):
    family: Family
    mixtures: bool = False


class SolutionSetSummary(Output):
    name: str
    explanation: str
    undominated: list[str]
    coverage: list[str]


class ConstraintsRequest(Input):
    constraints: list[Constraint] = Field(max_length=128)


def get_regions(stored: StoredFront, normalised: bool) -> Items[WeightRegionSummary]:
    def compute_regions() -> list[WeightRegionSummary]:
        return [
            WeightRegionSummary(
                policy_id=stored.ids[region.row],
                share=region.share,
                vertices=None if region.vertices is None else region.vertices.tolist(),
            )
            for region in compute_weight_regions(stored.require_front(), normalised)
        ]

    return wrap_items(stored.memoize(("regions", normalised), compute_regions))


def get_knees(stored: StoredFront) -> Items[str]:
    return wrap_items(stored.memoize("knees", lambda: stored.get_ids(find_knees(stored.front))))


def get_feasible_knees(stored: StoredFront, request: ConstraintsRequest) -> Items[str]:
    front = stored.require_front()
    bounds = Bounds.from_constraints(request.constraints, front)
    feasible_rows = bounds.find_feasible_rows(front.values)
    if len(feasible_rows) == 0:
        raise InputError("constraints", bounds.find_nearest_row(front)[1])
    return wrap_items(stored.get_ids(find_compromises(front, feasible_rows)))


def get_solution_set(stored: StoredFront, request: SolutionSetRequest) -> SolutionSetSummary:
    solution_set = request.family.solve(stored.require_front(), request.mixtures)
    sets = {"undominated": stored.get_ids(solution_set.undominated), "coverage": stored.get_ids(solution_set.coverage)}
    return SolutionSetSummary(name=solution_set.name, explanation=solution_set.explanation, **sets)


def get_feasible(stored: StoredFront, request: ConstraintsRequest) -> Items[str]:
    bounds = Bounds.from_constraints(request.constraints, stored.front)
    return wrap_items(stored.get_ids(bounds.find_feasible_rows(stored.front.values)))
