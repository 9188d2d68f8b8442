"""The warning that follows a write which asked for a check."""

from ..contract.base import Notice
from ..contract.check import Draft, GoesAgainst
from ..projections.conflicts.reversals import Reversals
from ..projections.engine.read_context import ReadContext
from ..projections.review.check import VIEWS
from .registry import RequestContext


def check_written(context: RequestContext, draft: Draft, repo: str) -> tuple[list[GoesAgainst], list[Notice]]:
    """What a committed record or proposal goes against, and the warnings to add to its answer. It blocks."""

    def query(read_context: ReadContext) -> tuple[list[GoesAgainst], list[Notice]]:
        found = Reversals(read_context, context.ledger.judging, repo).of_draft(draft)
        if read_context.stale:
            read_context.warn("not_checked", "the views are behind, so it was not compared with the newest decisions")
        return [
            it.row.model_copy(update={"namespace": context.author.namespace}) for it in found
        ], read_context.warnings

    return context.read(VIEWS, query)
