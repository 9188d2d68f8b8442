"""The SDK's own client, for tests that are not async."""

from contextlib import asynccontextmanager, contextmanager
from functools import cache

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation

from tests.processes import DECISIS, environment

ERAS = {"handshake": "legacy", "stateless": "auto"}


class Agent:
    def __init__(self, portal, client, prefix):
        self._portal, self.client, self._prefix = portal, client, prefix

    def call(self, method, *arguments, **options):
        return self._portal.call(lambda: method(*arguments, **options))

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self.client.list_tools).tools}

    def result(self, op, **arguments):
        return self._portal.call(self.client.call_tool, self._prefix + op.replace(".", "_"), arguments)

    def __call__(self, op, **arguments):
        result = self.result(op, **arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def refused(self, op, status, /, **arguments):
        result = self.result(op, **arguments)
        assert result.is_error, result.content
        assert result.structured_content["status"] == status, result.content
        return result.structured_content["detail"]


@contextmanager
def _connected(transport, era, name, prefix, **options):
    client = Client(transport, mode=ERAS[era], client_info=Implementation(name=name, version="1"), **options)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(client),
    ):
        yield Agent(portal, client, prefix)


@cache
def _trusted():
    return httpx2.create_ssl_context()  # slow to make, and every client would make one


def over_http(
    url, era="stateless", *, token=None, name="test-agent", prefix="loom_", validate=True, path="/mcp", **client
):
    @asynccontextmanager
    async def transport():
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60, verify=_trusted(), **client) as http,
            streamable_http_client(url + path, http_client=http) as streams,
        ):
            yield streams

    return _connected(transport(), era, name, prefix, validate_tool_results=validate)


def over_stdio(flags, era="stateless", *, cwd, name="test-agent", prefix="loom_"):
    arguments = [*DECISIS[1:], "mcp", *map(str, flags)]
    command = StdioServerParameters(command=DECISIS[0], args=arguments, env=environment(), cwd=cwd)
    return _connected(command, era, name, prefix)
