"""Maps exceptions to HTTP error responses."""

from collections.abc import Mapping, Sequence

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from paretoboard.errors import BusyError, ConflictError, ForbiddenError, InputError, NotFoundError, ParetoboardError
from paretoboard.jobs.processes import DatabaseUnavailableError
from paretoboard.storage.database import UNAVAILABLE_ERRORS, describe_outage

STATUS_BY_ERROR_TYPE = {
    DatabaseUnavailableError: 503,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    BusyError: 429,
    InputError: 422,
}
RETRY_AFTER = {"Retry-After": "2"}


def _sanitize_text(text: object) -> str:
    return str(text).encode(errors="replace").decode()[:1000]  # JSON can carry a lone surrogate; UTF-8 cannot


def make_error_response(status: int, field: str, cause: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return _make_detail_response(status, [(field.split("."), cause, "refused")], headers)


def _make_detail_response(
    status: int, details: Sequence[tuple[Sequence, str, str]], headers: Mapping[str, str] | None = None
) -> JSONResponse:
    detail = [
        {"loc": list(map(_sanitize_text, loc)), "msg": _sanitize_text(msg), "type": kind} for loc, msg, kind in details
    ]
    return JSONResponse({"detail": detail}, status, headers)


def install_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(ParetoboardError)
    async def handle_domain_error(_: Request, error: ParetoboardError) -> JSONResponse:
        if not isinstance(error, InputError):
            return make_error_response(409, "request", str(error))
        status = next(status for kind, status in STATUS_BY_ERROR_TYPE.items() if isinstance(error, kind))
        return make_error_response(status, error.field, error.cause, RETRY_AFTER if status == 503 else None)

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(_: Request, error: RequestValidationError) -> JSONResponse:
        """Omits the invalid input from the response, since it may be very large or contain NaN."""
        details = [(entry["loc"][1:] or entry["loc"], entry["msg"], entry["type"]) for entry in error.errors()[:20]]
        return _make_detail_response(422, details)

    async def handle_database_outage(_: Request, error: Exception) -> JSONResponse:
        return make_error_response(503, "database", f"{describe_outage(error)}; try again", RETRY_AFTER)

    for kind in UNAVAILABLE_ERRORS:
        app.add_exception_handler(kind, handle_database_outage)

    @app.exception_handler(Exception)
    async def handle_unexpected_error(_: Request, error: Exception) -> JSONResponse:
        return make_error_response(500, "server", "something went wrong in the server; its log says what")

    @app.exception_handler(HTTPException)
    async def handle_http_error(_: Request, error: HTTPException) -> JSONResponse:
        return make_error_response(error.status_code, "request", error.detail, error.headers)
