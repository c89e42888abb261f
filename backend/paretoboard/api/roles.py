"""The role that each route needs. A route that declares none needs the full role."""

from collections.abc import Callable
from typing import Literal, TypeVar

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from starlette.routing import Match
from starlette.types import Scope

RequiredRole = Literal["public", "read", "full"]
Endpoint = TypeVar("Endpoint", bound=Callable)
DECLARED_ROLES: dict[Callable, RequiredRole] = {}


def require_role(role: RequiredRole) -> Callable[[Endpoint], Endpoint]:
    """Declares a route's role. A `read` route never writes.

    `AuthMiddleware` enforces `role` before the body is read, which a dependency cannot do.
    """

    def declare(endpoint: Endpoint) -> Endpoint:
        DECLARED_ROLES[endpoint] = role
        return endpoint

    return declare


def find_required_role(app: FastAPI, scope: Scope) -> RequiredRole:
    """Returns the role that the route matching `scope` declares."""
    for route in iter_route_contexts(app.routes):
        if route.matches(scope)[0] == Match.FULL:
            return DECLARED_ROLES.get(route.endpoint, "full") if route.endpoint else "full"
    return "read"  # no route runs: the response is 404, 405 or a redirect
