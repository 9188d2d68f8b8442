"""/healthz, /readyz and /openapi.json. They need no token, and show nothing of any namespace."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ...application.ledger import Ledger
from ...application.upkeep import check_ready
from ...domain.errors import Unavailable
from ..web.responses import error_response
from .openapi import openapi_document


def health_routes(ledger: Ledger) -> list[Route]:
    async def healthz(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    def readyz(_: Request) -> Response:
        try:
            check_ready(ledger)
        except Unavailable as error:
            return error_response(error)
        return JSONResponse({"status": "ready"})

    def openapi(_: Request) -> Response:
        return JSONResponse(openapi_document())

    return [Route("/healthz", healthz), Route("/readyz", readyz), Route("/openapi.json", openapi)]
