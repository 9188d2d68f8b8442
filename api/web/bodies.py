"""Reading a request's body within its limit and its deadline."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager

from starlette.requests import ClientDisconnect, Request

from ...application.identity import Caller
from ...application.ledger import Ledger
from ...domain.errors import Malformed, PayloadTooLarge

# For a request to arrive, and for an answer to be taken.
STALL_SECONDS, TRANSFER_SECONDS = 10, 60
ARRIVED = "decisis.arrived"  # in the scope of a request that the connection has read to its end
_REQUEST_BYTES = 8 << 10  # roughly what a request costs in memory apart from its body


class TooSlow(Malformed):
    """The body did not arrive in time."""


def org_of(caller: Caller | None) -> str:
    """Whose allowance a request's bytes come out of. Callers with no token share one."""
    return caller.token.org if caller and caller.token else ""


@asynccontextmanager
async def receiving(ledger: Ledger, request: Request, caller: Caller | None, limit: int) -> AsyncGenerator[bytes]:
    """The body. Its bytes count against the caller's org from when they arrive until the block ends."""
    org, held = org_of(caller), 0
    request.scope["decisis.org"] = org

    def count(size: int) -> None:
        nonlocal held
        ledger.limiter.take(org, "bytes in flight", size)
        held += size

    try:
        count(_REQUEST_BYTES)
        yield await read_body(request, limit, count)
    finally:
        ledger.limiter.give_back(org, "bytes in flight", held)


async def read_body(request: Request, limit: int, count: Callable[[int], None] = lambda _: None) -> bytes:
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    chunks: list[bytes] = []
    clock, size = asyncio.get_running_loop().time, 0
    deadline = clock() + TRANSFER_SECONDS
    try:
        while True:
            if ARRIVED in request.scope:  # most bodies come with their headers, and need no timer
                message = await request.receive()
            else:
                async with asyncio.timeout_at(min(clock() + STALL_SECONDS, deadline)):
                    message = await request.receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            chunks.append(message.get("body", b""))
            if (size := size + len(chunks[-1])) > limit:
                raise _too_large(limit)
            count(len(chunks[-1]))
            if not message.get("more_body"):
                return b"".join(chunks)
    except TimeoutError:
        raise TooSlow(
            f"the body must arrive within {TRANSFER_SECONDS} s, with no pause of {STALL_SECONDS} s; send it again"
        ) from None


def _too_large(limit: int) -> PayloadTooLarge:
    return PayloadTooLarge(f"the body is larger than {limit >> 20} MiB; send less at a time")
