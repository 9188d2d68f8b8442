"""Streamable HTTP at /mcp and /mcp/agent. The guard has checked Host and Origin by the time a request gets here."""

import asyncio
from contextlib import suppress

import orjson
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...application.identity import bearer
from ...application.ledger import Ledger
from ...contract import limits
from ...domain.errors import LedgerError
from ..settings import ServerSettings
from ..web.bodies import receiving
from ..web.callers import admit
from ..web.responses import error_response
from .agent.profile import AgentProfile
from .calls import Json, Performed, Profile, ToolCall
from .local import perform
from .peer import SESSION_HEADER, Peer
from .tools import Toolbox

_BODY_LIMIT = limits.BATCH_BODY + (64 << 10)  # with the envelope; each operation then applies its own


def mcp_routes(ledger: Ledger, settings: ServerSettings) -> list[Route]:
    endpoints = {
        "/mcp": _McpEndpoint(ledger, Toolbox(settings.mcp_prefix, settings.mcp_all_tools)),
        "/mcp/agent": _McpEndpoint(ledger, AgentProfile()),
    }
    return [Route(path + slash, endpoint) for path, endpoint in endpoints.items() for slash in ("", "/")]


class _McpEndpoint:
    def __init__(self, ledger: Ledger, profile: Profile) -> None:
        self._ledger = ledger
        self._profile = profile
        self._loading = asyncio.Lock()
        self._sdk: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            request.state.caller = await admit(self._ledger, request, bearer(request.headers.get("authorization")))
            async with receiving(self._ledger, request, request.state.caller, _BODY_LIMIT) as body:
                await self._serve(request, body, send)
        except LedgerError as error:
            await error_response(error)(scope, receive, send)
        except ClientDisconnect:
            return

    async def _serve(self, request: Request, body: bytes, send: Send) -> None:
        newcomer = _introduced_by(body)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await request.receive()

        async def send_with_ticket(message: Message) -> None:
            if newcomer and message["type"] == "http.response.start" and message["status"] == 200:
                MutableHeaders(scope=message)[SESSION_HEADER] = newcomer.ticket
            await send(message)

        async with self._loading:
            self._sdk = self._sdk or await asyncio.to_thread(self._load)
        await self._sdk(request.scope, receive_again, send_with_ticket)

    async def _perform(self, request: Request, call: ToolCall) -> Performed:
        """The address may name defaults, as in /mcp/agent?namespace=shop&repo=shop&also=platform."""
        query = request.query_params
        defaults: Json = {name: query[name] for name in ("org", "namespace", "repo") if query.get(name)}
        defaults |= {"also": query.getlist("also")} if "also" in query else {}
        return await perform(self._ledger, request.state.caller, call.with_defaults(defaults))

    def _load(self) -> ASGIApp:
        from .server import create_server, over_http

        server = create_server(
            self._profile,
            lambda context: Peer.from_ticket(_request(context.request).headers.get(SESSION_HEADER)),
            lambda context, call: self._perform(_request(context.request), call),
        )
        self._profile.listing()  # builds the schemas here, off the event loop
        return over_http(server, _BODY_LIMIT)


def _request(request: Request | None) -> Request:
    assert request is not None, "the SDK hands over the HTTP request with every message"
    return request


def _introduced_by(body: bytes) -> Peer | None:
    """The client that a handshake names. The SDK answers whatever is wrong with the message."""
    if len(body) <= limits.BODY and b'"initialize"' in body:
        with suppress(ValueError, TypeError, KeyError):
            message = orjson.loads(body)
            if message["method"] == "initialize":
                return Peer.new(str(message["params"]["clientInfo"]["name"]))
    return None
