"""Doubt, and checks before an edit."""

from datetime import datetime
from functools import partial

from ...contract.review import (
    CheckAnswer,
    CheckRequest,
    ForFileAnswer,
    ForFileRequest,
    ImpactAnswer,
    ImpactRequest,
    ReviewAnswer,
    ReviewRequest,
)
from ...projections.budget import Budget
from ...projections.cursors import resume
from ...projections.engine.read_context import ReadContext
from ...projections.review import check, files, queue
from ...projections.review.impact import impact
from ...projections.review.standing import moment_of
from ..registry import RequestContext, read

_ROW_LISTS = ("governing", "similar", "rejected_before", "goes_against", "texts_against")


@read(ImpactRequest, "graph")
def impact_of(request: ImpactRequest, read_context: ReadContext, _: RequestContext) -> ImpactAnswer:
    return impact(read_context, request)


@read(ReviewRequest, *check.VIEWS)
def review(request: ReviewRequest, read_context: ReadContext, context: RequestContext) -> ReviewAnswer:
    ledger, after = context.ledger, resume(read_context, request.cursor) or 0
    if request.code in (None, "possible_conflict"):
        ledger.conflicts.await_judging(read_context)
    return queue.review(read_context, request, after, ledger.sweeper.last_sweep(read_context, ledger.read_timeout))


@read(CheckRequest, *check.VIEWS)
def check_before(request: CheckRequest, read_context: ReadContext, context: RequestContext) -> CheckAnswer:
    shared = {name: context.within(name) for name in request.also if name != context.author.namespace}
    budget = Budget()
    answer = _checked(request, context, budget, read_context)
    # A position means nothing in another namespace, so the time of its event stands for it.
    as_of = request.as_of if isinstance(request.as_of, datetime | None) or not shared else moment_of(read_context)
    elsewhere = request.model_copy(update={"draft": request.draft and request.draft.elsewhere()})
    for other in shared.values():
        more = other.read(check.VIEWS, partial(_checked_also, elsewhere, other, budget, read_context), as_of)
        answer.truncated |= more.truncated
        for name in _ROW_LISTS:
            setattr(answer, name, getattr(answer, name) + getattr(more, name))
    answer.texts_against.sort(key=lambda row: row.index)
    return answer


def _checked(request: CheckRequest, context: RequestContext, budget: Budget, read_context: ReadContext) -> CheckAnswer:
    answer = check.check(read_context, context.ledger.conflicts, request, budget)
    for row in (row for name in _ROW_LISTS for row in getattr(answer, name)):
        row.namespace = context.author.namespace
    return answer


def _checked_also(
    request: CheckRequest, context: RequestContext, budget: Budget, own: ReadContext, other: ReadContext
) -> CheckAnswer:
    answer = _checked(request, context, budget, other)
    if not other.head:
        own.warn("empty_namespace", f"also names {context.author.namespace!r}, which holds nothing; check its spelling")
    own.stale |= other.stale
    own.warnings += [warning for warning in other.warnings if warning not in own.warnings]
    return answer


@read(ForFileRequest, "graph")
def for_file(request: ForFileRequest, read_context: ReadContext, _: RequestContext) -> ForFileAnswer:
    return files.for_file(read_context, request)
