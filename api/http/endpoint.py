"""POST /v1/<op>, for every operation in the table."""

import asyncio
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import replace

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ...application.dispatch import Pending
from ...application.identity import Caller, bearer
from ...application.ledger import Ledger, operation_named
from ...application.registry import Operation
from ...contract import limits
from ...contract.parsing import load_object
from ...domain.errors import LedgerError, Malformed, RateLimited
from ..mcp.peer import SESSION_HEADER, Peer
from ..web.bodies import read_body
from ..web.responses import JSON, answer_response, error_response

PREFIX = "/v1/"
BYTES_IN_FLIGHT = 64 << 20
_REQUEST_BYTES = 8 << 10  # roughly what a request costs in memory apart from its body


class InFlight:
    """Bounds the memory of the requests in hand."""

    def __init__(self) -> None:
        self._bytes = 0

    @contextmanager
    def holding(self, request: Request, limit: int) -> Generator[None]:
        declared = int(request.headers.get("content-length", limit if request.method == "POST" else 0))
        cost = _REQUEST_BYTES + (declared if declared <= limit else 0)
        if self._bytes + cost > BYTES_IN_FLIGHT:
            raise RateLimited("the server has too many requests in hand; wait a moment and send it again")
        self._bytes += cost
        try:
            yield
        finally:
            self._bytes -= cost


class OperationEndpoint:
    """Plain ASGI, since the table has done what FastAPI's parameter handling would."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._in_flight = InFlight()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        op = scope["path"].removeprefix(PREFIX)
        try:
            with self._ledger.traffic.counting("http", op, ClientDisconnect):
                response = await self._respond(op, Request(scope, receive))
        except LedgerError as error:
            response = error_response(error)
        except ClientDisconnect:
            return
        await response(scope, receive, send)

    async def _respond(self, op: str, request: Request) -> Response:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in request.headers.raw}
        caller = await self._ledger.admit(bearer(headers.get("authorization")))
        operation = operation_named(op)
        # A browser sends this type across sites only after asking, and we never say yes.
        if headers.get("content-type", "").partition(";")[0].strip().lower() != JSON:
            raise Malformed(f"send the header Content-Type: {JSON}, and a JSON object")
        if (key := headers.get("idempotency-key")) is not None:
            caller = replace(caller, idempotency_key=key)
        if ticket := headers.get(SESSION_HEADER):  # from `decisis mcp --url`
            caller = Peer.from_ticket(ticket).introduce(caller)

        limit = operation.request_type.body_limit
        with self._in_flight.holding(request, limit):
            raw = await read_body(request, limit)
            if len(raw) > limits.BODY // 16:
                pending = await asyncio.to_thread(self._start, operation, raw, caller)
            else:
                pending = self._start(operation, raw, caller)
            return answer_response(await pending.wait_async())

    def _start(self, operation: Operation, raw: bytes, caller: Caller) -> Pending:
        return self._ledger.start(operation, load_object(raw or b"{}"), caller, len(raw))
