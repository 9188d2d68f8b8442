"""The SDK's server over a profile. Both transports and both eras of the protocol share it."""

import logging
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

import orjson
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import ASGIApp, Receive, Scope, Send

from ...contract.errors import detail_of, status_of
from ...domain.errors import LedgerError
from ..logs import request_id
from .calls import Performed, Profile, ToolCall, UnknownTool
from .peer import Peer

logger = logging.getLogger(__name__)

Context = ServerRequestContext[Any, Any]


def create_server(
    profile: Profile,
    peer_of: Callable[[Context], Peer],
    perform: Callable[[Context, ToolCall], Awaitable[Performed]],
) -> Server[Any]:
    async def list_tools(_: Context, __: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in profile.listing()])

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        peer = peer_of(context)
        if introduced := context.session.client_params:
            peer = peer._replace(name=introduced.client_info.name)

        async def traced(call: ToolCall) -> Performed:
            return await perform(context, call._replace(traceparent=_traceparent(context)))

        try:
            done = await profile.call(params.name, params.arguments or {}, peer, traced)
        except UnknownTool as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        except LedgerError as error:
            return _refusal(profile, error)
        except Exception:
            logger.exception("the tool %a failed", params.name[:100])
            return _refusal(profile, LedgerError(f"an internal error; the log has it under {request_id.get()}"))
        result = types.CallToolResult(content=[_text(done.answer)], structured_content=done.answer)
        if done.replayed:
            result.meta = {"idempotent_replay": True}
        return result

    async def list_prompts(_: Context, __: types.PaginatedRequestParams | None) -> types.ListPromptsResult:
        return types.ListPromptsResult(
            prompts=[types.Prompt(name=name, description=it.description) for name, it in profile.prompts.items()]
        )

    async def get_prompt(_: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        if params.name not in profile.prompts:
            raise MCPError(types.INVALID_PARAMS, f"there is no prompt {params.name[:100]!r}; see prompts/list")
        prompt = profile.prompts[params.name]
        message = types.PromptMessage(role="user", content=types.TextContent(text=prompt.text))
        return types.GetPromptResult(description=prompt.description, messages=[message])

    return Server(
        "decisis",
        version=version("decisis"),
        instructions=profile.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts if profile.prompts else None,
        on_get_prompt=get_prompt if profile.prompts else None,
        get_tool_input_schema=lambda _: None,  # no argument is mirrored in a header
    )


def _traceparent(context: Context) -> str | None:
    """The call's own, in `_meta`, wins over that of the HTTP request which carried it."""
    own = dict(context.meta or {}).get("traceparent")
    return own if isinstance(own, str) else context.request and context.request.headers.get("traceparent")


def over_http(server: Server[Any], body_limit: int) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        # A stateless manager holds nothing between requests, so each gets its own and none needs a lifespan.
        manager = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=body_limit
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    return app


def _refusal(profile: Profile, error: LedgerError) -> types.CallToolResult:
    detail = profile.reword(detail_of(error))
    refusal = {"status": status_of(error), "detail": detail}
    # `code` and `message` are at the top as well, for clients that look for them there.
    structured = refusal | {"code": error.code, "message": detail["message"]}
    return types.CallToolResult(content=[_text(refusal)], structured_content=structured, is_error=True)


def _text(content: dict[str, Any]) -> types.TextContent:
    return types.TextContent(text=orjson.dumps(content).decode())
