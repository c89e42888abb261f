"""Authentication: loopback clients without a token, or any client with one."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from paretoboard.api.error_responses import make_error_response
from paretoboard.api.pages import is_asset
from paretoboard.api.roles import find_required_role
from paretoboard.api.tokens import Tokens
from paretoboard.errors import BusyError

LOOPBACK = ("127.0.0.1", "localhost", "::1")
TOKEN_COOKIE = "paretoboard_token"
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
SECURITY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "X-Frame-Options": "DENY",
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
}


def set_token_cookie(response: Response, request: HTTPConnection, token: str) -> None:
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(TOKEN_COOKIE, token, max_age=30 * 86400, httponly=True, samesite="strict", secure=secure)


class AuthMiddleware:
    """Without tokens, the Host must be a loopback name, which defeats DNS rebinding.

    Cross-site requests are always rejected, which prevents cross-site request forgery.
    """

    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self.app = app
        self.tokens = tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)

        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        try:
            response = self._authorize(HTTPConnection(scope))
        except BusyError as error:
            response = make_error_response(429, error.field, error.cause)
        if response and scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": 1008})
        return await (response or self.app)(scope, receive, send_with_security_headers)

    def _authorize(self, request: HTTPConnection) -> Response | None:
        headers = request.headers
        path = request.scope["path"]
        host = headers.get("host", "")
        origin = headers.get("origin")
        is_cross_site = headers.get("sec-fetch-site") in ("cross-site", "same-site") and path.startswith("/api")
        if is_cross_site or (origin is not None and origin.partition("://")[2] != host):
            return make_error_response(403, "origin", "requests from other web sites are refused")
        if not self.tokens.required:
            request.state.role = "full"
            return (
                None
                if _is_loopback(host)
                else make_error_response(403, "host", "this server answers only to localhost")
            )
        if path == "/" and self.tokens.get_role(token := request.query_params.get("token", "")):
            set_token_cookie(redirect := RedirectResponse("/", 303), request, token)
            return redirect
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        request.state.role = role = self.tokens.get_role(
            bearer.strip() if scheme.lower() == "bearer" else request.cookies.get(TOKEN_COOKIE, "")
        )
        if role == "full" or is_asset(path):
            return None
        required_role = find_required_role(request.app, request.scope)
        if required_role in ("public", role):
            return None
        if role is None:
            cause = "send the header `Authorization: Bearer TOKEN`, or sign in on the page"
            return make_error_response(401, "authorization", cause, {"WWW-Authenticate": "Bearer"})
        return make_error_response(403, "authorization", "this token may only read and act")


def _is_loopback(host: str) -> bool:
    try:
        return "@" not in host and urlsplit(f"//{host}").hostname in LOOPBACK
    except ValueError:
        return False
