"""Finding decisions and memories: by likeness, by filters, and summed up as calibration."""

from datetime import UTC, datetime
from functools import partial

from ...contract.lookups import (
    FindAnswer,
    FindRequest,
    FoundMemory,
    ListAnswer,
    ListRequest,
    PrecedentRow,
    PrecedentsAnswer,
    PrecedentsRequest,
)
from ...contract.review import CalibrationAnswer, CalibrationRequest
from ...projections import listing
from ...projections.engine.read_context import ReadContext
from ...projections.graph import records
from ...projections.precedents.scope import Scope
from ...projections.precedents.search import VIEWS, Found, merged, search
from ...projections.review import calibration
from ...projections.review.standing import STANDING_VIEWS, add_standing
from ..registry import RequestContext, read

_PRECEDENT_VIEWS = tuple(dict.fromkeys([*VIEWS, *STANDING_VIEWS]))


@read(PrecedentsRequest, *_PRECEDENT_VIEWS)
def precedents(request: PrecedentsRequest, read_context: ReadContext, context: RequestContext) -> PrecedentsAnswer:
    own = context.author.namespace
    shared = {name: context.within(name) for name in request.also if name != own}
    results = {own: _search(request, context, read_context)}
    as_of = _moment_of(request, read_context) if shared else None
    for name, other in shared.items():
        results[name] = other.read(_PRECEDENT_VIEWS, partial(_search_also, request, other, read_context), as_of)

    found = merged(results, request.top_k)
    if not any(row["close"] for row in found.records):
        weak = "; those shown are only the least far" if found.records else ""
        read_context.warn("no_close_precedent", f"no decision is close to this query{weak}")
    return PrecedentsAnswer(
        precedents=list(map(PrecedentRow.model_validate, found.records)),
        embedding_model=read_context.instances["vectors"].setting,
        pending_embeddings=found.pending,
        truncated=found.truncated,
    )


def _search(request: PrecedentsRequest, context: RequestContext, read_context: ReadContext) -> Found:
    ledger, by_authority = context.ledger, request.rank == "authority"
    found = search(
        read_context,
        ledger.embedder,
        request.query,
        Scope(request),
        request.top_k,
        by_authority=by_authority,
        cache=ledger.indexes,
    )
    add_standing(read_context, found.records)
    return found


def _search_also(request: PrecedentsRequest, context: RequestContext, own: ReadContext, other: ReadContext) -> Found:
    found = _search(request, context, other)
    if not other.head:
        own.warn("empty_namespace", f"also names {context.author.namespace!r}, which holds nothing; check its spelling")
    own.stale |= other.stale
    own.warnings += [warning for warning in other.warnings if warning not in own.warnings]
    return found


def _moment_of(request: PrecedentsRequest, read_context: ReadContext) -> datetime | None:
    """A position means nothing in another namespace, so the time of its event stands for it."""
    if not isinstance(request.as_of, int):
        return request.as_of
    sql = "SELECT at FROM decisis.events WHERE space = %(space)s AND position = %(at)s"
    return read_context.value(sql) or datetime.min.replace(tzinfo=UTC)


@read(FindRequest, *VIEWS)
def find_memories(request: FindRequest, read_context: ReadContext, context: RequestContext) -> FindAnswer:
    ledger = context.ledger
    found = search(
        read_context, ledger.embedder, request.query, Scope(kind="memory"), request.top_k, cache=ledger.indexes
    )
    memories = [
        FoundMemory(**vars(records.memory_row(row)), similarity=row["similarity"], close=row["close"])
        for row in found.records
    ]
    return FindAnswer(memories=memories, pending_embeddings=found.pending, truncated=found.truncated)


@read(ListRequest, "graph")
def list_decisions(request: ListRequest, read_context: ReadContext, _: RequestContext) -> ListAnswer:
    return listing.list_decisions(read_context, request)


@read(CalibrationRequest, "graph")
def calibrate(request: CalibrationRequest, read_context: ReadContext, _: RequestContext) -> CalibrationAnswer:
    return calibration.calibration(read_context, request)
