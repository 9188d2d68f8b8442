"""Carrying out a tool call on a ledger in this process."""

import asyncio
from dataclasses import replace

from ...application.identity import Caller, with_trace
from ...application.ledger import Ledger
from .calls import Performed, ToolCall


async def perform(ledger: Ledger, caller: Caller, call: ToolCall) -> Performed:
    caller = replace(with_trace(call.peer.introduce(caller), call.traceparent), idempotency_key=call.idempotency_key)
    with ledger.traffic.counting("mcp", call.operation.name):
        pending = await asyncio.to_thread(ledger.start, call.operation, call.body, caller)
        # A client may cancel its call, but work that has been accepted runs to its end.
        reply = await asyncio.shield(pending.wait_async())
    return Performed(reply.answer.model_dump(mode="json"), reply.replayed)
