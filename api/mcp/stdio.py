"""MCP on standard input and output, for one client."""

import asyncio
import threading
from concurrent.futures import Future
from typing import TextIO

import anyio
from mcp.server.stdio import stdio_server

from .calls import Perform, Profile
from .peer import Peer
from .server import create_server


def serve_stdio(profile: Profile, perform: Perform, wire: TextIO) -> None:
    """Returns when the client closes standard input."""
    peer = Peer.new()
    server = create_server(profile, lambda _: peer, lambda _, call: perform(call))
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
