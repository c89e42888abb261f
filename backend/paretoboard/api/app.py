"""Builds the FastAPI application: routers, middleware and static pages."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.concurrency import run_in_threadpool

from paretoboard.api.auth import AuthMiddleware
from paretoboard.api.body_limits import JsonNodeLimit
from paretoboard.api.dependencies import ServerContext, bind_run_front, bind_study_front
from paretoboard.api.error_responses import install_error_handlers
from paretoboard.api.openapi import extend_openapi_schema
from paretoboard.api.pages import mount_pages
from paretoboard.api.parameters import reject_repeated_query_parameters
from paretoboard.api.routes import (
    catalogue,
    choices,
    decisions,
    downloads,
    front_files,
    fronts,
    indicators,
    policies,
    rollouts,
    runs,
    session,
    studies,
    uploads,
    voting,
    workers,
)
from paretoboard.api.schemas import ERROR_RESPONSES
from paretoboard.config import Config

MAX_BODY_BYTES = 16 * 2**20  # a 480 x 480 image as JSON takes 3 MB


def create_app(config: Config, slots: int = 1) -> FastAPI:
    services = ServerContext(config, slots)
    services.database.migrate()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await run_in_threadpool(services.queue.open)  # DBOS refuses its blocking calls on an event loop
        yield
        await run_in_threadpool(services.close)

    app = FastAPI(
        title="Paretoboard",
        summary="Train once, see every trade-off, pick one and run it.",
        version=version("paretoboard"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        max_body_size=MAX_BODY_BYTES,
        dependencies=[Depends(reject_repeated_query_parameters)],
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.services = services
    app.add_middleware(JsonNodeLimit)
    app.add_middleware(AuthMiddleware, tokens=services.tokens)
    install_error_handlers(app)
    include = partial(app.include_router, responses=ERROR_RESPONSES)
    for module in (decisions, fronts, front_files):
        include(module.router, prefix="/api/runs/{run_id}", dependencies=[Depends(bind_run_front)])
    for module in (
        policies,
        catalogue,
        runs,
        indicators,
        rollouts,
        choices,
        studies,
        voting,
        downloads,
        uploads,
        workers,
        session,
    ):
        include(module.router, prefix="/api")
    for module in (decisions, fronts, front_files):
        include(
            module.router,
            prefix="/api/studies/{study_id}",
            dependencies=[Depends(bind_study_front)],
            generate_unique_id_function=lambda route: f"{route.name}_of_study",
        )
    extend_openapi_schema(app, config.auth_required)
    mount_pages(app)
    return app
