"""Downloads of policies and run archives."""

from fastapi import APIRouter, Response

from paretoboard.api.dependencies import Server
from paretoboard.api.downloads import FILE_ROUTE_OPTIONS, make_file_response
from paretoboard.api.roles import require_role
from paretoboard.api.schemas import PathId
from paretoboard.services import files as file_service

router = APIRouter(tags=["files"])


@router.get("/policies/{policy_id}/file", **FILE_ROUTE_OPTIONS)
@require_role("read")
def download_policy(policy_id: PathId, server: Server) -> Response:
    """For `paretoboard.load_policy`, which acts as this server does."""
    return make_file_response(
        file_service.export_policy(server.database, policy_id), f"policy {policy_id}", "safetensors"
    )


@router.get("/policies/{policy_id}/onnx", **FILE_ROUTE_OPTIONS)
@require_role("read")
def download_onnx(policy_id: PathId, server: Server) -> Response:
    """A network with its normalisation and its conditioning built in."""
    return make_file_response(file_service.export_onnx_graph(server, policy_id), f"policy {policy_id}", "onnx")


@router.get("/runs/{run_id}/archive", **FILE_ROUTE_OPTIONS)
@require_role("read")
def download_run(run_id: PathId, server: Server) -> Response:
    """The run with all its policies, for `POST /api/archives` on any installation."""
    return make_file_response(*file_service.export_archive(server.database, run_id), "paretoboard")
