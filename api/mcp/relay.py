"""Carrying out a tool call on a server, for `decisis mcp --url`."""

import asyncio
import re

import httpx2

from ...client.wire import Exchange, Server
from ...domain.keys import digest
from .calls import Performed, ToolCall
from .peer import SESSION_HEADER

_FITS_A_HEADER = re.compile("[!-~]+")


class Relay:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._http = httpx2.AsyncClient(**server.http_settings())

    async def __call__(self, call: ToolCall) -> Performed:
        key = call.idempotency_key
        if key and not _FITS_A_HEADER.fullmatch(key):
            key = digest(key)
        exchange = Exchange(self._server, call.operation.name, call.body, key)
        # In a header, the client's name yields to a token's own agent, and is no part of a retry's body.
        exchange.request["headers"][SESSION_HEADER] = call.peer.ticket
        if call.traceparent and _FITS_A_HEADER.fullmatch(call.traceparent):
            exchange.request["headers"]["traceparent"] = call.traceparent
        while True:
            try:
                outcome = await self._http.post(**exchange.request)
                replayed = "x-idempotent-replay" in outcome.headers
            except httpx2.RequestError as error:
                outcome, replayed = error, False
            if isinstance(settled := exchange.settle(outcome), dict):
                return Performed(settled, replayed, call.body)
            await asyncio.sleep(settled)
