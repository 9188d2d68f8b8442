"""The warning that follows a write which asked for a check."""

from ..contract.base import Notice
from ..contract.review import Draft, GoesAgainst
from ..projections.engine.read_context import ReadContext
from ..projections.precedents.search import VIEWS
from ..projections.review.check import draft_goes_against
from .registry import RequestContext


def check_written(context: RequestContext, draft: Draft, repo: str) -> tuple[list[GoesAgainst], list[Notice]]:
    """What a committed record or proposal goes against, and the warnings to add to its answer. It blocks."""

    def query(read_context: ReadContext) -> tuple[list[GoesAgainst], list[Notice]]:
        return draft_goes_against(read_context, context.ledger.embedder, draft, repo), read_context.warnings

    return context.ledger.read(context.space, VIEWS, query)
