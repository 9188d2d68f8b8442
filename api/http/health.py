"""/healthz, /readyz and /openapi.json. They need no token, and show nothing of any namespace."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ...application.ledger import Ledger
from ...domain.errors import Unavailable
from ...projections.engine.instances import all_instances, serving
from .openapi import openapi_document
from .responses import error_response


def health_routes(ledger: Ledger) -> list[Route]:
    async def healthz(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    def readyz(_: Request) -> Response:
        try:
            instances = all_instances(ledger.database)
            if upgrading := [
                view.name for view in ledger.runner.views.values() if serving(instances, view).state != "live"
            ]:
                raise Unavailable(f"building the new version of {', '.join(upgrading)}; see `decisis status`")
        except Unavailable as error:
            return error_response(error)
        return JSONResponse({"status": "ready"})

    def openapi(_: Request) -> Response:
        return JSONResponse(openapi_document())

    return [Route("/healthz", healthz), Route("/readyz", readyz), Route("/openapi.json", openapi)]
