"""DecisionChain and Precedents."""

from collections.abc import Callable
from typing import Any

from ...contract.base import Answer, Request
from ...contract.fields import Key, Word
from ...domain.errors import NotFound, Unavailable, ValidationFailed
from ...domain.keys import decision_key
from ...projections.engine.read_context import ReadContext
from ...projections.graph import premises
from ..registry import Operation, RequestContext

DEFAULT_DEPTH, MOST_DEPTH = 5, 32
DEFAULT_LIMIT, MOST_LIMIT = 20, 1_000


class DecisionsAnswer(Answer):
    decisions: list[dict[str, Any]]  # in the ledger's own field names, each with its premises and its hops
    truncated: bool
    abridged: bool  # the first decision outgrew the room, so its premises' texts were fetched only in part


class _Lookup(Request[DecisionsAnswer]):
    room: int  # the bytes that the answer may take
    room_for_texts: int  # the characters that the premises of a larger decision share


class ChainRequest(_Lookup):
    op = "DecisionChain"

    id: Key
    max_depth: int = 0


class PrecedentsRequest(_Lookup):
    op = "Precedents"

    kind: Word = ""
    subject: Key | None = None
    exclude: Key | None = None
    limit: int = 0


def _chain(request: ChainRequest, context: RequestContext) -> DecisionsAnswer:
    root, depth = decision_key(request.id), _bounded(request.max_depth, DEFAULT_DEPTH, MOST_DEPTH)
    found = _read(request, context, lambda read_context, page: premises.chain(read_context, page, root, depth))
    if not found.decisions:
        raise NotFound(f"there is no decision {root!r} in this namespace; check the id and x-namespace")
    return found


def _precedents(request: PrecedentsRequest, context: RequestContext) -> DecisionsAnswer:
    if not (request.kind or request.subject):
        raise ValidationFailed("give a kind, a subject or both")

    def newest(read_context: ReadContext, page: premises.Page) -> premises.Found:
        return premises.newest(
            read_context,
            page,
            category=request.kind,
            subject=request.subject or "",
            exclude=decision_key(request.exclude) if request.exclude else "",
            limit=_bounded(request.limit, DEFAULT_LIMIT, MOST_LIMIT),
        )

    return _read(request, context, newest)


CHAIN = Operation(ChainRequest, handler=_chain)
PRECEDENTS = Operation(PrecedentsRequest, handler=_precedents)


def _bounded(asked: int, default: int, most: int) -> int:
    return min(asked, most) if asked > 0 else default


def _read(
    request: _Lookup, context: RequestContext, query: Callable[[ReadContext, premises.Page], premises.Found]
) -> DecisionsAnswer:
    def if_current(read_context: ReadContext) -> premises.Found:
        if read_context.stale:  # CortexDB's answers have no field that could say so
            raise Unavailable("the view is behind the log; try again shortly, or see `decisis status`")
        return query(read_context, premises.Page(request.room, request.room_for_texts))

    return DecisionsAnswer(**context.read(["graph"], if_current)._asdict())
