"""Downloads of a front, its plot and a decision report."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from paretoboard.api.dependencies import LoadFront, Server
from paretoboard.api.downloads import FILE_ROUTE_OPTIONS, make_file_response
from paretoboard.api.roles import require_role
from paretoboard.services import files as file_service
from paretoboard.services.exports import export_front_csv, export_front_json
from paretoboard.services.plots import draw_front, resolve_axes
from paretoboard.services.reports import ReportRequest, render_report
from paretoboard.validation import Id

router = APIRouter(tags=["files"])
Axis = Annotated[str | None, Query(max_length=200, description="An objective's name.")]


def _get_title_loader(request: Request, server: Server) -> Callable[[], str]:
    """Returns a loader of the run's or study's name, which can change while its front stays cached."""
    # The route calls it, once the id has been validated.
    if study_id := request.path_params.get("study_id"):
        return partial(file_service.get_study_name, server.database, study_id)
    return partial(file_service.get_run_name, server.database, request.path_params["run_id"])


LoadTitle = Annotated[Callable[[], str], Depends(_get_title_loader)]


@router.get("/front.{kind}", **FILE_ROUTE_OPTIONS)
@require_role("read")
def export_front(kind: Literal["csv", "json"], load_front: LoadFront, load_title: LoadTitle) -> Response:
    """Every point. Either file imports back with the same names, directions and values."""
    stored = load_front()
    stored.require_front()
    return make_file_response((export_front_csv if kind == "csv" else export_front_json)(stored), load_title(), kind)


@router.get("/plot.{kind}", **FILE_ROUTE_OPTIONS)
@require_role("read")
def export_plot(
    kind: Literal["svg", "png"],
    load_front: LoadFront,
    load_title: LoadTitle,
    x: Axis = None,
    y: Axis = None,
    policy_id: Id | None = None,
) -> Response:
    """Objective `x` against `y`, or else all of them, with `policy_id` marked."""
    stored = load_front()
    title = load_title()
    return make_file_response(draw_front(stored, title, kind, resolve_axes(stored, x, y), policy_id), title, kind)


@router.post("/report", **FILE_ROUTE_OPTIONS)
@require_role("read")
def export_report(request: ReportRequest, load_front: LoadFront, load_title: LoadTitle) -> Response:
    """One HTML page with the chosen policy, the preference, and the neighbouring policies."""
    stored = load_front()
    title = load_title()
    return make_file_response(
        render_report(stored, request, title).encode(errors="replace"), f"decision {title}", "html"
    )
