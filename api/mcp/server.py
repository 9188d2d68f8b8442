"""The SDK's server over the toolbox. Both transports and both eras of the protocol share it."""

import logging
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

import orjson
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import ASGIApp, Receive, Scope, Send

from ...contract.errors import detail_of, status_of
from ...domain.errors import LedgerError
from ..logs import request_id
from .local import Performed
from .peer import Peer
from .tools import Toolbox, ToolCall

logger = logging.getLogger(__name__)

Context = ServerRequestContext[Any, Any]


def create_server(
    toolbox: Toolbox,
    peer_of: Callable[[Context], Peer],
    perform: Callable[[Context, ToolCall], Awaitable[Performed]],
) -> Server[Any]:
    async def list_tools(_: Context, __: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in toolbox.listing()])

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        peer = peer_of(context)
        if introduced := context.session.client_params:
            peer = peer._replace(name=introduced.client_info.name)
        try:
            done = await perform(context, toolbox.read_call(params.name, params.arguments or {}, peer))
        except LedgerError as error:
            return _refusal(error)
        except Exception:
            logger.exception("the tool %a failed", params.name[:100])
            return _refusal(LedgerError(f"an internal error; the log has it under {request_id.get()}"))
        result = types.CallToolResult(content=[_text(done.answer)], structured_content=done.answer)
        if done.replayed:
            result.meta = {"idempotent_replay": True}
        return result

    return Server(
        "decisis",
        version=version("decisis"),
        instructions=toolbox.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=lambda _: None,  # no argument is mirrored in a header
    )


def over_http(server: Server[Any], body_limit: int) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        # A stateless manager holds nothing between requests, so each gets its own and none needs a lifespan.
        manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=body_limit
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    return app


def _refusal(error: LedgerError) -> types.CallToolResult:
    refusal = {"status": status_of(error), "detail": detail_of(error)}
    # `code` and `message` are at the top as well, for clients that look for them there.
    structured = refusal | {"code": error.code, "message": error.message}
    return types.CallToolResult(content=[_text(refusal)], structured_content=structured, is_error=True)


def _text(content: dict[str, Any]) -> types.TextContent:
    return types.TextContent(text=orjson.dumps(content).decode())
