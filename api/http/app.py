"""The ASGI application: the operations, and everything else that the HTTP port serves."""

from typing import Any

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from ...application.ledger import Ledger
from ...domain.errors import NotFound, ValidationFailed
from ..explorer.route import ExplorerRoute
from ..mcp.endpoint import mcp_routes
from ..reference.page import reference_routes
from ..settings import ServerSettings
from ..web.responses import error_response
from .answers import CountedAnswers
from .guard import Guard
from .health import health_routes
from .metrics import metrics_route
from .openapi import openapi_document, openapi_route
from .operations import PREFIX, operation_routes, respond


class _Api(FastAPI):
    def __init__(self, ledger: Ledger, settings: ServerSettings) -> None:
        super().__init__(openapi_url=None, redirect_slashes=False)
        self.state.ledger = ledger
        self._operations = {route.path: route for route in operation_routes()}
        self.router.routes += [
            *self._operations.values(),
            Route(PREFIX + "{op:path}", _no_such_operation, methods=["POST"]),
            *mcp_routes(ledger, settings),
            *reference_routes(),
            *health_routes(ledger),
            openapi_route(),
            metrics_route(ledger),
            ExplorerRoute(ledger),
        ]
        self.add_exception_handler(HTTPException, _no_such_route)

    def openapi(self) -> dict[str, Any]:
        return openapi_document()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Trying each route in turn, behind middleware that an operation does not use, is a tenth of a write's cost.
        if scope.get("method") == "POST" and (route := self._operations.get(scope["path"])):
            scope["app"] = self
            response: Response = await route.endpoint(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


def create_app(ledger: Ledger, settings: ServerSettings) -> ASGIApp:
    return Guard(CountedAnswers(_Api(ledger, settings), ledger.limiter), settings)


async def _no_such_operation(request: Request) -> Response:
    return await respond(request, request.path_params["op"])


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == 404:
        return error_response(NotFound("nothing is served at this path; operations are at POST /v1/<op>"))
    response = error_response(ValidationFailed(f"{error.detail}; see /docs"), error.status_code)
    response.headers.update(error.headers or {})
    return response
