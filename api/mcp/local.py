"""Carrying out a tool call on a ledger in this process."""

import asyncio
from dataclasses import replace
from typing import Any, NamedTuple

from ...application.identity import Caller
from ...application.ledger import Ledger
from .tools import ToolCall


class Performed(NamedTuple):
    answer: dict[str, Any]
    replayed: bool


async def perform(ledger: Ledger, caller: Caller, call: ToolCall) -> Performed:
    caller = replace(call.peer.introduce(caller), idempotency_key=call.idempotency_key)
    with ledger.traffic.counting("mcp", call.operation.name):
        pending = await asyncio.to_thread(ledger.start, call.operation, call.body, caller)
        # A client may cancel its call, but work that has been accepted runs to its end.
        reply = await asyncio.shield(pending.wait_async())
    return Performed(reply.answer.model_dump(mode="json"), reply.replayed)
