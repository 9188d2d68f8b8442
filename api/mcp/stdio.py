"""MCP on standard input and output, for one client."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TextIO, cast

import anyio
from mcp.server.stdio import stdio_server

from .local import Performed
from .peer import Peer
from .server import create_server
from .tools import Toolbox, ToolCall


def serve_stdio(
    toolbox: Toolbox,
    perform: Callable[[ToolCall], Awaitable[Performed]],
    defaults: dict[str, str],
    from_root: Callable[[str], str],
    wire: TextIO,
) -> None:
    """Returns when the client closes standard input."""
    peer = Peer.new()
    server = create_server(
        toolbox, lambda _: peer, lambda _, call: perform(_rooted(_filled(call, defaults), from_root))
    )
    ended: Future[None] = Future()

    async def serve() -> None:
        async with stdio_server(stdout=anyio.wrap_file(wire)) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    def run() -> None:
        try:
            ended.set_result(asyncio.run(serve()))
        except BaseException as error:
            ended.set_exception(error)

    # A read of standard input cannot be cancelled, so the main thread stays free to act on a signal.
    threading.Thread(target=run, name="mcp", daemon=True).start()
    ended.result()


def _filled(call: ToolCall, defaults: dict[str, str]) -> ToolCall:
    fields = call.operation.request_type.model_fields
    due = {name: value for name, value in defaults.items() if name in fields and call.body.get(name) in (None, "")}
    return call._replace(body=call.body | due)


def _rooted(call: ToolCall, from_root: Callable[[str], str]) -> ToolCall:
    """Coding agents know a file by its absolute path, which no entry in `files` would cover."""

    def rooted(value: Any) -> Any:
        return from_root(value) if isinstance(value, str) else value

    body = dict(call.body)
    if "path" in body:
        body["path"] = rooted(body["path"])
    if isinstance(files := body.get("files"), list):
        body["files"] = list(map(rooted, cast(list[Any], files)))
    return call._replace(body=body)
