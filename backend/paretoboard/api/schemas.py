"""Parameter types and error schemas that several routes share."""

from typing import Annotated, Any

from fastapi import Path, Query

from paretoboard.validation import ID_PATTERN, Output

PathId = Annotated[str, Path(max_length=2000, pattern=ID_PATTERN)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


class ErrorDetail(Output):
    loc: list[str | int]
    """The path to the field at fault."""
    msg: str
    type: str


class ErrorResponse(Output):
    detail: list[ErrorDetail]


ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorResponse, "description": "An error, with its field and cause"}
}
