"""A limit on the number of objects that parsing a JSON body creates, applied while the body arrives."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# A node takes 2 or 3 bytes as JSON and 60 to 200 once parsed. A 480 x 480 image has 230,000 arrays.
MAX_JSON_NODES = 1_500_000


class JsonNodeLimit:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (
            scope["type"] != "http"
            or "json" not in Headers(scope=scope).get("content-type", "").partition(";")[0].lower()
        ):
            return await self.app(scope, receive, send)
        node_count = 0

        async def receive_counted() -> Message:
            nonlocal node_count
            message = await receive()
            node_count += sum(map(message.get("body", b"").count, b"[{:"))
            if node_count > MAX_JSON_NODES:
                raise HTTPException(413, f"the body has more than {MAX_JSON_NODES:,} arrays, objects and keys")
            return message

        return await self.app(scope, receive_counted, send)
