"""/healthz and /readyz. They need no token, and show nothing of any namespace."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ...application.ledger import Ledger
from ...application.view_progress import check_ready
from ...domain.errors import Unavailable
from ..web.responses import error_response

READY_SECONDS = 3


def health_routes(ledger: Ledger) -> list[Route]:
    # A thread of its own, so that it never waits behind requests. Callers who come together share one check.
    thread = ThreadPoolExecutor(1, "readyz")
    check: Future[None] | None = None

    async def healthz(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def readyz(_: Request) -> Response:
        nonlocal check
        if check is None or check.done():
            check = thread.submit(check_ready, ledger)
        checked = asyncio.wrap_future(check)
        checked.add_done_callback(asyncio.Future[None].exception)  # or a late failure would be logged as unread
        try:
            await asyncio.wait_for(asyncio.shield(checked), READY_SECONDS)
        except TimeoutError:
            return error_response(Unavailable(f"the database did not answer within {READY_SECONDS} s"))
        except Unavailable as error:
            return error_response(error)
        return JSONResponse({"status": "ready"})

    return [Route("/healthz", healthz), Route("/readyz", readyz)]
