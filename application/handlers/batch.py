"""ledger.batch: many writes, in order, each answered on its own."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from textwrap import shorten
from typing import Any, NamedTuple

from pydantic import ValidationError

from ...contract import limits
from ...contract.base import Request
from ...contract.errors import detail_of, status_of
from ...contract.ledger import BatchAnswer, BatchRequest, Receipt
from ...contract.stages import RUN, stage
from ...contract.unknown_fields import ignored_fields
from ...contract.writes import write_named
from ...domain import keys
from ...domain.commands import Result
from ...domain.errors import LedgerError, Problem, ValidationFailed
from ...domain.revisions import Revert
from ...projections.budget import Budget
from ...store.submissions import CommandEnvelope, IdempotencyKey, Submission
from .. import dispatch
from ..registry import OPERATIONS, Operation, RequestContext, serve

_BRIEF_BYTES = 7 << 10  # the most that a brief result takes: four names, each character escaped


class _Asked(NamedTuple):
    operation: Operation
    body: dict[str, Any]
    receipt: IdempotencyKey | None


class _Step(NamedTuple):
    operation: Operation
    envelope: CommandEnvelope
    notes: dict[str, Any]
    request: Request[Any]
    context: RequestContext


@serve(BatchRequest, long_running=True)
def batch(request: BatchRequest, context: RequestContext) -> BatchAnswer:
    return prepare_batch(request, context)()


def prepare_batch(request: BatchRequest, context: RequestContext) -> Callable[[], BatchAnswer]:
    """Check now and write when called, so that an import can prepare one batch while another commits."""
    retry = dispatch.idempotency_key_of(context, request.op)
    budget = Budget(limits.REPLY - len(request.operations) * _BRIEF_BYTES)
    # A refusal is fitted at once, since its list of problems can be many times the size of its request.
    steps = [step if isinstance(step, _Step) else _fitted(_error(step), budget) for step in _prepared(request, context)]
    return partial(_run, context, retry, steps, budget)


def _run(
    context: RequestContext, retry: IdempotencyKey | None, steps: list[_Step | dict[str, Any]], budget: Budget
) -> BatchAnswer:
    envelopes = [step.envelope for step in steps if isinstance(step, _Step)]
    results: list[Result | LedgerError] = []
    if envelopes:
        results, context.replayed = context.ledger.submit(Submission(envelopes, retry, is_batch=True)).result()
    in_order = iter(results)
    answers = [_fitted(_answer(step, next(in_order)), budget) if isinstance(step, _Step) else step for step in steps]
    position = max((answer.get("position", 0) for answer in answers), default=0)
    return BatchAnswer(results=answers, position=position, truncated=budget.spent)


def _prepared(request: BatchRequest, context: RequestContext) -> Iterator[_Step | LedgerError]:
    # The batch's agent writes each operation that names none, but filters none.
    caller = replace(context.caller, agent=context.author.agent) if request.agent else context.caller
    inherited = {name: value for name in ("user_id", "session_id") if (value := getattr(request, name))}

    def unpack(fields: dict[str, Any]) -> _Asked:
        body = inherited | {name: value for name, value in fields.items() if value is not None}
        operation, receipt = OPERATIONS[write_named(body.pop("op", None)).op], _receipt(body.pop("receipt", None))
        for name, own in (("org", context.author.org), ("namespace", context.author.namespace)):
            if body.get(name) not in (None, "", own):
                raise ValidationFailed.of([Problem(name, f"differs from the batch's, {own!r}; leave it out")])
            body[name] = own
        return _Asked(operation, body, receipt)

    def admit(asked: _Asked) -> tuple[_Asked, Request[Any], RequestContext]:
        return asked, *dispatch.admit(context.ledger, asked.operation, asked.body, caller)

    reverted: set[str] = set()

    def once(step: _Step) -> _Step:
        """Each revert copies a record, so a short batch could otherwise copy a huge one a thousand times."""
        if isinstance(command := step.envelope.command, Revert):
            if command.key in reverted:
                raise ValidationFailed.of([Problem("memory_key", "is reverted already in this batch; send it apart")])
            reverted.add(command.key)
        return step

    for first in range(0, len(request.operations), RUN):
        yield from stage(once, stage(_step, stage(admit, stage(unpack, request.operations[first : first + RUN]))))


def _step(admitted: tuple[_Asked, Request[Any], RequestContext]) -> _Step:
    (operation, body, receipt), request, context = admitted
    assert operation.command
    envelope = CommandEnvelope(
        operation.command(request, context.author), context.author, dispatch.size_of(operation, body), receipt
    )
    return _Step(operation, envelope, ignored_fields(operation.request_type, body), request, context)


def _receipt(given: object) -> IdempotencyKey | None:
    if given is None:
        return None
    try:
        receipt = Receipt.model_validate(given)
    except ValidationError:
        raise ValidationFailed.of([Problem("receipt", "must have the texts slot and digest")]) from None
    return IdempotencyKey(keys.digest(receipt.slot), keys.digest(receipt.digest))


def _answer(step: _Step, result: Result | LedgerError) -> dict[str, Any]:
    if isinstance(result, LedgerError):
        return _error(result)
    if result.get("already_imported"):
        return dict(result)
    answer = dispatch.answer_of(step.operation.request_type, {**result, **step.notes})
    return dispatch.follow_up(step.operation, step.request, answer, step.context).model_dump(mode="json")


def _fitted(answer: dict[str, Any], budget: Budget) -> dict[str, Any]:
    """Every write runs, so each keeps its result. Past the reply's limit, what can be long is left out."""
    if not budget.spent and budget.admits(answer):
        return answer
    if detail := answer.get("detail"):
        return answer | {"detail": {"code": detail["code"], "message": shorten(detail["message"], 500)}}
    brief: dict[str, Any] = {name: [] if isinstance(it, list) else it for name, it in answer.items()}
    brief.pop("did_you_mean", None)
    if replaced := answer.get("replaced"):
        brief["replaced"] = replaced | {"outcome": ""}
    return brief


def _error(error: LedgerError) -> dict[str, Any]:
    return {"status": status_of(error), "detail": detail_of(error)}
