"""Doubt and conflicts."""

from ...contract.review import (
    ConflictsAnswer,
    ConflictsRequest,
    ImpactAnswer,
    ImpactRequest,
    ReviewAnswer,
    ReviewRequest,
    SettleRequest,
)
from ...domain.conflicts import SettleConflict
from ...domain.keys import decision_key
from ...domain.values import Author
from ...projections.conflicts.pairs import list_conflicts
from ...projections.cursors import resume
from ...projections.doubt import queue
from ...projections.doubt.impact import impact
from ...projections.doubt.marks import STANDING_VIEWS
from ...projections.engine.read_context import ReadContext
from ...projections.precedents import search
from ..registry import RequestContext, read, write

_VIEWS = tuple(dict.fromkeys([*search.VIEWS, *STANDING_VIEWS, "conflicts"]))  # judging waits for the vectors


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
