"""A request's way from its JSON to its answer: role, fields, identity, then the writer or a thread."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple, TypeVar

import orjson

from ..contract import limits
from ..contract.base import Answer, Notice, Request
from ..contract.parsing import parse, screen
from ..contract.unknown_fields import ignored_fields
from ..domain import keys
from ..domain.commands import Command, Result
from ..domain.errors import LedgerError, PayloadTooLarge, Problem, ValidationFailed
from ..store.readers import Reader
from ..store.submissions import CommandEnvelope, IdempotencyKey, Submission, SubmissionResult
from .identity import Caller, check_role, identify
from .registry import Operation, RequestContext
from .services import Services

logger = logging.getLogger(__name__)

T = TypeVar("T")


class Reply(NamedTuple):
    answer: Answer
    replayed: bool


class Pending(NamedTuple):
    """Work that has been accepted. A thread waits for it with `wait`, and a coroutine with `wait_async`."""

    future: Future[Any]
    finish: Callable[[Any], Reply]
    reader: Reader | None = None  # only a read has one

    def cancel(self) -> None:
        """For when the caller has gone. A read stops, and a write runs to its end."""
        if self.reader:
            self.reader.cancel()

    def wait(self) -> Reply:
        return self.finish(self.future.result())

    async def wait_async(self) -> Reply:
        try:
            return self.finish(await result_async(self.future))
        except asyncio.CancelledError:
            self.cancel()
            raise


async def result_async(future: Future[T]) -> T:
    if not future.done():  # asyncio.wrap_future would also chain cancellation, at twice the cost
        loop, done = asyncio.get_running_loop(), asyncio.Event()
        future.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(done.set))
        await done.wait()
    return future.result()


def start(ledger: Services, operation: Operation, body: dict[str, Any], caller: Caller, size: int | None) -> Pending:
    request, context = admit(ledger, operation, body, caller)
    ledger.limiter.note_request(context.author.org)
    size = size_of(operation, body) if size is None else size
    notes = ignored_fields(operation.request_type, body)

    def reply(answer: Answer) -> Reply:
        return Reply(answer.model_copy(update=notes) if notes else answer, context.replayed)

    if operation.command:
        submission = submission_for(context, operation.name, operation.command(request, context.author), size)

        def reply_once_committed(done: SubmissionResult) -> Reply:
            return reply(answer_of(type(request), result_of(context, done)))

        committed = ledger.submit(submission)
        if not operation.follows_up(request):
            return Pending(committed, reply_once_committed)

        return Pending(_followed_up(operation, request, context, committed), reply)
    assert operation.handler
    reader, work = Reader(context.author.org), partial(operation.handler, request, context)
    lane = "long work" if operation.long_running else "reads"
    future = ledger.limiter.submit(lane, reader, context.author.namespace, work)
    return Pending(future, reply, reader if operation.read_only else None)


def _followed_up(
    operation: Operation, request: Request[Any], context: RequestContext, committed: Future[SubmissionResult]
) -> Future[Answer]:
    """It takes a thread only once the write has committed."""
    answered = Future[Answer]()

    def begin(_: object) -> None:
        try:
            answer = answer_of(type(request), result_of(context, committed.result()))
        except Exception as error:
            answered.set_exception(error)
            return

        def end(followed: Future[Answer]) -> None:
            error = followed.exception()
            answered.set_result(_unchecked(answer, str(error)) if error else followed.result())

        work, author = partial(follow_up, operation, request, answer, context), context.author
        try:
            context.ledger.limiter.submit("reads", Reader(author.org), author.namespace, work).add_done_callback(end)
        except LedgerError as error:
            answered.set_result(_unchecked(answer, error.message))

    committed.add_done_callback(begin)
    return answered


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
    return _unchecked(answer, cause)


def _unchecked(answer: Answer, cause: str) -> Answer:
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
