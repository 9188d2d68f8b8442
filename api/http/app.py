"""The ASGI application: the operations, and everything else that the HTTP port serves."""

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
from .endpoint import PREFIX, OperationEndpoint
from .guard import Guard
from .health import health_routes
from .metrics import metrics_route


def create_app(ledger: Ledger, settings: ServerSettings) -> ASGIApp:
    operations = OperationEndpoint(ledger)
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.router.routes += [
        Route(PREFIX + "{op}", operations, methods=["POST"]),
        *mcp_routes(ledger, settings),
        *reference_routes(),
        *health_routes(ledger),
        metrics_route(ledger),
        ExplorerRoute(ledger),
    ]
    app.add_exception_handler(HTTPException, _no_such_route)

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        # An operation needs none of FastAPI's middleware, which is a tenth of the cost of a write.
        is_operation = scope.get("method") == "POST" and scope["path"].startswith(PREFIX)
        await (operations if is_operation else app)(scope, receive, send)

    return Guard(route, settings)


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == 404:
        return error_response(NotFound("nothing is served at this path; operations are at POST /v1/<op>"))
    response = error_response(ValidationFailed(f"{error.detail}; see /docs"), error.status_code)
    response.headers.update(error.headers or {})
    return response
