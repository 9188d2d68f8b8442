"""Doubt, and checks before an edit."""

from functools import partial

from ...contract.review import (
    CheckAnswer,
    CheckRequest,
    ConflictsAnswer,
    ConflictsRequest,
    ForFileAnswer,
    ForFileRequest,
    ImpactAnswer,
    ImpactRequest,
    ReviewAnswer,
    ReviewRequest,
    SettleRequest,
)
from ...domain.conflicts import SettleConflict
from ...domain.keys import decision_key
from ...domain.values import Author
from ...projections.budget import Budget
from ...projections.cursors import resume
from ...projections.engine.read_context import ReadContext
from ...projections.precedents import search
from ...projections.review import check, files, queue
from ...projections.review.conflicts import list_conflicts
from ...projections.review.impact import impact
from ...projections.review.standing import STANDING_VIEWS
from ..also import read_also
from ..registry import RequestContext, read, write

_VIEWS = tuple(dict.fromkeys([*search.VIEWS, *STANDING_VIEWS, "conflicts"]))  # judging waits for the vectors
_ROW_LISTS = ("governing", "similar", "rejected_before", "goes_against", "texts_against")


@read(ImpactRequest, "graph")
def impact_of(request: ImpactRequest, read_context: ReadContext, _: RequestContext) -> ImpactAnswer:
    return impact(read_context, request)


@read(ReviewRequest, *_VIEWS)
def review(request: ReviewRequest, read_context: ReadContext, context: RequestContext) -> ReviewAnswer:
    ledger, after = context.ledger, resume(read_context, request.cursor) or 0
    if "possible_conflict" in queue.codes_asked(request):
        ledger.conflicts.await_judging(read_context)
    return queue.review(read_context, request, after, ledger.sweeper.last_sweep(read_context, ledger.read_timeout))


@read(ConflictsRequest, *_VIEWS)
def conflicts(request: ConflictsRequest, read_context: ReadContext, context: RequestContext) -> ConflictsAnswer:
    if request.status not in ("confirmed", "dismissed"):
        context.ledger.conflicts.await_judging(read_context)
    return list_conflicts(read_context, request)


@write(SettleRequest)
def settle(request: SettleRequest, _: Author) -> SettleConflict:
    return SettleConflict(
        decision_key(request.memory_key),
        decision_key(request.other) if request.other else "",
        request.proposal_id or "",
        request.verdict,
        request.reason,
        request.seen,
    )


@read(CheckRequest, *check.VIEWS)
def check_before(request: CheckRequest, read_context: ReadContext, context: RequestContext) -> CheckAnswer:
    budget = Budget()
    answer = _checked(request, budget, context, read_context)
    elsewhere = partial(
        _checked, request.model_copy(update={"draft": request.draft and request.draft.elsewhere()}), budget
    )
    for more in read_also(context, read_context, request.also, request.as_of, check.VIEWS, elsewhere).values():
        answer.truncated |= more.truncated
        for name in _ROW_LISTS:
            setattr(answer, name, getattr(answer, name) + getattr(more, name))
    answer.texts_against.sort(key=lambda row: row.index)
    return answer


def _checked(request: CheckRequest, budget: Budget, context: RequestContext, read_context: ReadContext) -> CheckAnswer:
    answer = check.check(read_context, context.ledger.conflicts, request, budget)
    for row in (row for name in _ROW_LISTS for row in getattr(answer, name)):
        row.namespace = context.author.namespace
    return answer


@read(ForFileRequest, "graph")
def for_file(request: ForFileRequest, read_context: ReadContext, _: RequestContext) -> ForFileAnswer:
    return files.for_file(read_context, request)
