"""A request's way from its JSON to its answer: role, fields, identity, then the writer or a thread."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

import orjson

from ..contract import limits
from ..contract.base import Answer, Notice, Request
from ..contract.parsing import parse, screen, unknown_fields
from ..domain import keys
from ..domain.commands import Command, Result
from ..domain.errors import LedgerError, PayloadTooLarge, Problem, ValidationFailed
from ..store.submissions import CommandEnvelope, IdempotencyKey, Submission, SubmissionResult
from .identity import Caller, check_role, identify
from .registry import Operation, RequestContext
from .services import Services

logger = logging.getLogger(__name__)


class Reply(NamedTuple):
    answer: Answer
    replayed: bool


class Pending(NamedTuple):
    """Work that has been accepted. A thread waits for it with `wait`, and a coroutine with `wait_async`."""

    future: Future[Any]
    finish: Callable[[Any], Reply]

    def wait(self) -> Reply:
        return self.finish(self.future.result())

    async def wait_async(self) -> Reply:
        if not self.future.done():  # asyncio.wrap_future would also chain cancellation, at twice the cost
            loop, done = asyncio.get_running_loop(), asyncio.Event()
            self.future.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(done.set))
            await done.wait()
        return self.wait()


def start(ledger: Services, operation: Operation, body: dict[str, Any], caller: Caller, size: int | None) -> Pending:
    request, context = admit(ledger, operation, body, caller)
    size = size_of(operation, body) if size is None else size
    notes = unknown_fields(operation.request_type, body)

    def reply(answer: Answer) -> Reply:
        return Reply(answer.model_copy(update=notes) if notes else answer, context.replayed)

    if operation.command:
        submission = submission_for(context, operation.name, operation.command(request, context.author), size)

        def reply_once_committed(done: SubmissionResult) -> Reply:
            return reply(answer_of(type(request), result_of(context, done)))

        committed = ledger.writer.submit(submission)
        if not operation.follows_up(request):
            return Pending(committed, reply_once_committed)

        def followed_up() -> Answer:
            answer = answer_of(type(request), result_of(context, committed.result()))
            return follow_up(operation, request, answer, context)

        return Pending(ledger.read_threads.submit(followed_up), reply)
    assert operation.handler
    threads = ledger.long_running_threads if operation.long_running else ledger.read_threads
    return Pending(threads.submit(operation.handler, request, context), reply)


def follow_up(operation: Operation, request: Request[Any], answer: Answer, context: RequestContext) -> Answer:
    """The write has committed, so a follow-up that fails becomes a warning and never an error."""
    if not (operation.then and operation.follows_up(request)):
        return answer
    try:
        return operation.then(request, answer, context)
    except LedgerError as error:
        cause = error.message
    except Exception:
        logger.exception("the follow-up of %s failed", operation.name)
        cause = "an internal error, which is in the server's log"
    answer.warnings = [*answer.warnings, Notice(code="not_checked", message=f"written, but not checked: {cause}")]
    return answer


def admit(
    ledger: Services, operation: Operation, body: dict[str, Any], caller: Caller
) -> tuple[Request[Any], RequestContext]:
    check_role(caller, operation.request_type)
    request = parse(operation.request_type, body)
    return request, RequestContext(ledger, caller, identify(caller, request), body)


def size_of(operation: Operation, body: dict[str, Any]) -> int:
    """For a request that did not come as one body of its own."""
    size, limit = len(_canonical(body)), operation.request_type.body_limit
    if size > limit:
        raise PayloadTooLarge(f"the request has {size:,} bytes, and the limit is {limit:,}; send less")
    return size


def submission_for(context: RequestContext, op: str, command: Command, size: int) -> Submission:
    return Submission([CommandEnvelope(command, context.author, size)], idempotency_key_of(context, op))


def idempotency_key_of(context: RequestContext, op: str) -> IdempotencyKey | None:
    key = context.caller.idempotency_key
    if key is None:
        return None
    problems = (
        [] if 0 < len(key) <= limits.NAME else [Problem("Idempotency-Key", f"needs 1 to {limits.NAME} characters")]
    )
    screen(key, "Idempotency-Key", problems)
    if problems:
        raise ValidationFailed.of(problems)
    return IdempotencyKey(
        keys.digest(context.author.token_id, context.space, key), keys.digest(op, _canonical(context.body).decode())
    )


def result_of(context: RequestContext, done: SubmissionResult) -> Result:
    context.replayed = done.replayed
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
