"""Finding decisions: by likeness, by filters, and summed up as calibration."""

from ...contract.lookups import ListAnswer, ListRequest, PrecedentsAnswer, PrecedentsRequest
from ...contract.review import CalibrationAnswer, CalibrationRequest
from ...projections import listing
from ...projections.engine.read_context import ReadContext
from ...projections.graph import records
from ...projections.precedents import search
from ...projections.precedents.candidates import Scope
from ...projections.review import calibration
from ..registry import RequestContext, read


@read(PrecedentsRequest, *search.VIEWS)
def precedents(request: PrecedentsRequest, read_context: ReadContext, context: RequestContext) -> PrecedentsAnswer:
    scope = Scope(request.category, request.agent_filter, request.with_outcome_only)
    by_authority = request.rank == "authority"
    found = search.search(
        read_context, context.ledger.embedder, request.query, scope, request.top_k, by_authority=by_authority
    )
    return PrecedentsAnswer(
        precedents=[records.decision_row(row) for row in found.records],
        embedding_model=read_context.instances["vectors"].setting,
        pending_embeddings=found.pending,
        truncated=found.truncated,
    )


@read(ListRequest, "graph")
def list_decisions(request: ListRequest, read_context: ReadContext, _: RequestContext) -> ListAnswer:
    return listing.list_decisions(read_context, request)


@read(CalibrationRequest, "graph")
def calibrate(request: CalibrationRequest, read_context: ReadContext, _: RequestContext) -> CalibrationAnswer:
    return calibration.calibration(read_context, request)
