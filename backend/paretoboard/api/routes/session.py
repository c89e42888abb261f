"""Signing a browser in and out."""

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field

from paretoboard.api.auth import TOKEN_COOKIE, set_token_cookie
from paretoboard.api.dependencies import Server
from paretoboard.api.roles import require_role
from paretoboard.api.tokens import Role
from paretoboard.validation import Input, Output

router = APIRouter(prefix="/session", tags=["access"], max_body_size=4096)


class Credentials(Input):
    token: str = Field(max_length=1000)


class Access(Output):
    role: Role | None
    """Null if a token is needed, and none was given."""
    guarded: bool
    """Whether this server asks for a token."""


@router.get("")
@require_role("public")
def get_session(request: Request, server: Server) -> Access:
    return Access(role=request.state.role, guarded=server.config.auth_required)


@router.post("")
@require_role("public")
async def start_session(credentials: Credentials, request: Request, response: Response, server: Server) -> Access:
    """Keeps the token in a cookie that scripts cannot read."""
    token = credentials.token.strip()
    if (role := server.tokens.get_role(token)) is None:
        raise HTTPException(401, "this is not one of the server's tokens")
    set_token_cookie(response, request, token)
    return Access(role=role, guarded=True)


@router.delete("", status_code=204)
@require_role("public")
def end_session(response: Response) -> None:
    response.delete_cookie(TOKEN_COOKIE)
