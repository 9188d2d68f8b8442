"""The ASGI application: the operations, and everything else that the HTTP port serves."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from ...domain.errors import NotFound, ValidationFailed
from ..explorer.route import ExplorerRoute
from ..ledger import Ledger
from ..mcp.endpoint import mcp_routes
from ..reference.page import reference_routes
from ..settings import ServerSettings
from .endpoint import OperationEndpoint
from .guard import Guard
from .health import health_routes
from .metrics import metrics_route
from .responses import error_response


def create_app(ledger: Ledger, settings: ServerSettings) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncGenerator[None]:
        yield

    app = FastAPI(lifespan=lifespan, openapi_url=None, redirect_slashes=False)
    app.router.routes += [
        Route("/v1/{op}", OperationEndpoint(ledger), methods=["POST"]),
        *mcp_routes(ledger, settings),
        *reference_routes(),
        *health_routes(ledger),
        metrics_route(ledger),
        ExplorerRoute(ledger),
    ]
    app.add_exception_handler(HTTPException, _no_such_route)
    return Guard(app, settings)


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == 404:
        return error_response(NotFound("nothing is served at this path; operations are at POST /v1/<op>"))
    response = error_response(ValidationFailed(f"{error.detail}; see /docs"), error.status_code)
    response.headers.update(error.headers or {})
    return response
