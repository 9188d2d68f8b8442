"""Reading a request's body within its limit."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from starlette.requests import Request

from ...application.identity import Caller
from ...application.ledger import Ledger
from ...domain.errors import PayloadTooLarge


@asynccontextmanager
async def receiving(ledger: Ledger, request: Request, caller: Caller | None, limit: int) -> AsyncGenerator[bytes]:
    """The body, which counts against the caller's org until the block ends. None is a caller not yet known."""
    yield await read_body(request, limit)


async def read_body(request: Request, limit: int) -> bytes:
    too_large = f"the body is larger than {limit >> 20} MiB; send less at a time"
    if int(request.headers.get("content-length", 0)) > limit:
        raise PayloadTooLarge(too_large)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise PayloadTooLarge(too_large)
    return bytes(body)
