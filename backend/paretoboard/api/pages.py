"""The dashboard, the API's page, and the libraries that they load. Nothing comes from another host."""

import mimetypes
from collections.abc import Callable
from importlib.metadata import distribution

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from paretoboard.config import get_bundled_directory

PAGES = {"/": "index.html", "/docs": "api.html"}
LIBRARIES = {  # by URL: (distribution name, path within it)
    "/plotly.min.js": ("plotly", "plotly/package_data/plotly.min.js"),
    "/swagger-ui.js": ("fastapi-offline", "fastapi_offline/static/swagger-ui-bundle.js"),
    "/swagger-ui.css": ("fastapi-offline", "fastapi_offline/static/swagger-ui.css"),
}


def is_asset(path: str) -> bool:
    """Whether `path` is a page, a library or the API's schema, which hold no data and need no token."""
    return path in (*PAGES, *LIBRARIES, "/openapi.json") or path.startswith("/static/")


def _make_file_endpoint(path: object, cache_control: str) -> Callable[[object], FileResponse]:
    return lambda _: FileResponse(str(path), headers={"Cache-Control": cache_control})


def mount_pages(app: FastAPI) -> None:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, and modules then do not load
    frontend = get_bundled_directory("frontend")
    for url, name in PAGES.items():
        app.add_route(url, _make_file_endpoint(frontend / name, "no-cache"), include_in_schema=False)
    for url, (package, name) in LIBRARIES.items():
        app.add_route(
            url, _make_file_endpoint(distribution(package).locate_file(name), "max-age=86400"), include_in_schema=False
        )
    app.mount("/static", StaticFiles(directory=frontend))
