"""Doubt, and checks before an edit."""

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
from ...projections.engine.read_context import ReadContext
from ...projections.precedents.search import VIEWS
from ...projections.review import check, doubt, files, queue
from ..registry import RequestContext, read


@read(ImpactRequest, "graph")
def impact(request: ImpactRequest, read_context: ReadContext, _: RequestContext) -> ImpactAnswer:
    return doubt.impact(read_context, request)


@read(ReviewRequest, *VIEWS)
def review(request: ReviewRequest, read_context: ReadContext, context: RequestContext) -> ReviewAnswer:
    return queue.review(read_context, context.ledger.embedder, request)


@read(CheckRequest, *VIEWS)
def check_before(request: CheckRequest, read_context: ReadContext, context: RequestContext) -> CheckAnswer:
    return check.check(read_context, context.ledger.embedder, request)


@read(ForFileRequest, "graph")
def for_file(request: ForFileRequest, read_context: ReadContext, _: RequestContext) -> ForFileAnswer:
    return files.for_file(read_context, request)
