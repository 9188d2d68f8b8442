"""/healthz, /readyz and /openapi.json. They need no token, and show nothing of any namespace."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ...domain.errors import Unavailable
from ...projections.engine.copies import all_copies, serving
from ..ledger import Ledger
from .openapi import openapi_document
from .responses import error_response


def health_routes(ledger: Ledger) -> list[Route]:
    async def healthz(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    def readyz(_: Request) -> Response:
        try:
            copies = all_copies(ledger.database)
            if upgrading := [
                view.name for view in ledger.runner.views.values() if serving(copies, view).state != "live"
            ]:
                raise Unavailable(f"building the new version of {', '.join(upgrading)}; see `decisis status`")
        except Unavailable as error:
            return error_response(error)
        return JSONResponse({"status": "ready"})

    def openapi(_: Request) -> Response:
        return JSONResponse(openapi_document())

    return [Route("/healthz", healthz), Route("/readyz", readyz), Route("/openapi.json", openapi)]
