"""A request's way from its JSON to its answer: role, fields, identity, then the writer or a thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from ..contract import limits
from ..contract.base import Answer, Request
from ..contract.parsing import parse, screen, unknown_fields
from ..domain import keys
from ..domain.errors import LedgerError, NotFound, PayloadTooLarge, Problem, ValidationFailed
from ..domain.turn import Command, Result
from ..store.jobs import Done, Job, Mark, Order
from .identity import Caller, check_role, identify
from .table import OPERATIONS, Call, Operation

if TYPE_CHECKING:
    from .ledger import Ledger


class Reply(NamedTuple):
    answer: Answer
    replayed: bool


class Pending(NamedTuple):
    """Work that has been accepted. A thread waits for it with `wait`, and a coroutine with `arrive`."""

    future: Future[Any]
    finish: Callable[[Any], Reply]

    def wait(self) -> Reply:
        return self.finish(self.future.result())

    async def arrive(self) -> Reply:
        if not self.future.done():  # asyncio.wrap_future would also chain cancellation, at twice the cost
            loop, done = asyncio.get_running_loop(), asyncio.Event()
            self.future.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(done.set))
            await done.wait()
        return self.wait()


def operation_named(op: str) -> Operation:
    if op not in OPERATIONS:
        hint = "".join(f"; did you mean {near}?" for near in get_close_matches(op[:100], OPERATIONS, n=1))
        raise NotFound(f"there is no operation {op[:100]!r}{hint}")
    return OPERATIONS[op]


def start(ledger: "Ledger", operation: Operation, body: dict[str, Any], caller: Caller, size: int | None) -> Pending:
    request, call = admit(ledger, operation, body, caller)
    size = size_of(operation, body) if size is None else size
    notes = unknown_fields(operation.request_type, body)

    def reply(answer: Answer) -> Reply:
        return Reply(answer.model_copy(update=notes) if notes else answer, call.replayed)

    if operation.command:
        job = job_for(call, operation.name, operation.command(request, call.author), size)

        def reply_once_committed(done: Done) -> Reply:
            return reply(answer_of(type(request), result_of(call, done)))

        return Pending(ledger.writer.submit(job), reply_once_committed)
    assert operation.handler
    threads = ledger.lingering_threads if operation.lingers else ledger.read_threads
    return Pending(threads.submit(operation.handler, request, call), reply)


def admit(ledger: "Ledger", operation: Operation, body: dict[str, Any], caller: Caller) -> tuple[Request[Any], Call]:
    check_role(caller, operation.request_type)
    request = parse(operation.request_type, body)
    return request, Call(ledger, caller, identify(caller, request), body)


def size_of(operation: Operation, body: dict[str, Any]) -> int:
    """For a request that did not come as one body of its own."""
    size, limit = len(_canonical(body)), operation.request_type.body_limit
    if size > limit:
        raise PayloadTooLarge(f"the request has {size:,} bytes, and the limit is {limit:,}; send less")
    return size


def job_for(call: Call, op: str, command: Command, size: int) -> Job:
    return Job([Order(command, call.author, size)], retry_mark(call, op))


def retry_mark(call: Call, op: str) -> Mark | None:
    key = call.caller.idempotency_key
    if key is None:
        return None
    problems = (
        [] if 0 < len(key) <= limits.NAME else [Problem("Idempotency-Key", f"needs 1 to {limits.NAME} characters")]
    )
    screen(key, "Idempotency-Key", problems)
    if problems:
        raise ValidationFailed.of(problems)
    return Mark(keys.digest(call.author.token_id, call.space, key), keys.digest(op, _canonical(call.body).decode()))


def result_of(call: Call, done: Done) -> Result:
    call.replayed = done.replayed
    [result] = done.results
    if isinstance(result, LedgerError):
        raise result
    return result


def answer_of(request_type: type[Request[Any]], result: Result) -> Answer:
    return request_type.answer_type.model_validate(result)


def _canonical(body: dict[str, Any]) -> bytes:
    try:
        return orjson.dumps(body, option=orjson.OPT_SORT_KEYS)
    except TypeError:  # a huge integer, or a batch that holds text which one of its operations will be refused for
        return ascii(body).encode()
