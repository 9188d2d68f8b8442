"""Carrying out a tool call on a ledger in this process."""

from dataclasses import replace

from ...application.identity import Caller, with_trace
from ...application.ledger import Ledger
from ..web.bodies import org_of
from .calls import Performed, ToolCall


async def perform(ledger: Ledger, caller: Caller, call: ToolCall) -> Performed:
    caller = replace(with_trace(call.peer.introduce(caller), call.traceparent), idempotency_key=call.idempotency_key)
    with ledger.traffic.counting("mcp", call.operation.name):
        pending = await ledger.on_a_thread(org_of(caller), lambda: ledger.start(call.operation, call.body, caller))
        reply = await pending.wait_async()  # cancelling stops a read; a write that was accepted runs to its end
    return Performed(reply.answer.model_dump(mode="json"), reply.replayed, call.body)
