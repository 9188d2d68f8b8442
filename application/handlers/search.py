"""Finding decisions and memories: by likeness, by filters, and summed up as calibration."""

from functools import partial

from ...contract.calibration import CalibrationAnswer, CalibrationRequest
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
from ...projections import listing
from ...projections.doubt.marks import STANDING_VIEWS, add_standing
from ...projections.engine.read_context import ReadContext
from ...projections.graph import records
from ...projections.precedents.scope import Scope
from ...projections.precedents.search import VIEWS, Found, merged, search
from ...projections.review import calibration
from ..other_namespaces import read_also
from ..registry import RequestContext, read

_PRECEDENT_VIEWS = tuple(dict.fromkeys([*VIEWS, *STANDING_VIEWS]))


@read(PrecedentsRequest, *_PRECEDENT_VIEWS)
def precedents(request: PrecedentsRequest, read_context: ReadContext, context: RequestContext) -> PrecedentsAnswer:
    results = {context.author.namespace: _search(request, context, read_context)}
    results |= read_also(
        context, read_context, request.also, request.as_of, _PRECEDENT_VIEWS, partial(_search, request)
    )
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
