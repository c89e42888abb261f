"""File download responses."""

import re
from collections.abc import Iterator

from fastapi import Response
from fastapi.responses import StreamingResponse

MEDIA_TYPES = {
    "csv": "text/csv",
    "json": "application/json",
    "svg": "image/svg+xml",
    "png": "image/png",
    "html": "text/html",
}
FILE_ROUTE_OPTIONS: dict = {
    "response_class": Response,
    "responses": {200: {"description": "A file", "content": {"*/*": {}}}},
}


def make_file_response(content: bytes | Iterator[bytes], name: str, extension: str) -> Response:
    """Returns an attachment: `content` includes user input, so it must not be rendered on the server's origin."""
    stem = re.sub(r"[^a-z0-9]+", "-", name.lower())[:60].strip("-") or "paretoboard"
    headers = {"Content-Disposition": f'attachment; filename="{stem}.{extension}"', "X-Content-Type-Options": "nosniff"}
    response_class = Response if isinstance(content, bytes) else StreamingResponse
    return response_class(content, media_type=MEDIA_TYPES.get(extension, "application/octet-stream"), headers=headers)  # type: ignore[arg-type]
