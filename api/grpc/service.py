"""The three methods, from a request message to the fields of its answer."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ...application.identity import Caller, check_role, identify
from ...contract.base import Answer, Request
from ...contract.fields import Key, Word
from ...contract.parsing import parse
from ...domain.errors import NotFound, Unavailable, ValidationFailed
from ...domain.keys import decision_key, space_id
from ...projections.engine.read_context import ReadContext
from ...projections.graph import premises
from .messages import decision_message
from .recording import record

if TYPE_CHECKING:
    from ...application.ledger import Ledger

DEFAULT_DEPTH, MOST_DEPTH = 5, 32
DEFAULT_LIMIT, MOST_LIMIT = 20, 1_000

Q = TypeVar("Q", bound=Request[Any])


class Asker(NamedTuple):
    ledger: "Ledger"
    caller: Caller
    identity: dict[str, str]  # the org and the namespace that the metadata names


class Served(NamedTuple):
    fields: dict[str, Any]
    cut: bool  # a decision was too large to show whole


class _ChainQuery(Request[Answer]):
    op = "DecisionChain"

    id: Key


class _PrecedentsQuery(Request[Answer]):
    op = "Precedents"

    kind: Word = ""
    subject: Key | None = None
    exclude: Key | None = None


def record_decision(asker: Asker, message: Any) -> Served:
    decision, cut = decision_message(record(asker.ledger, message, asker.caller, asker.identity))
    return Served({"decision": decision}, cut)


def decision_chain(asker: Asker, message: Any) -> Served:
    query, space = _admit(asker, _ChainQuery, id=message.id)
    root, depth = decision_key(query.id), _bounded(message.max_depth, DEFAULT_DEPTH, MOST_DEPTH)
    found = _read(asker, space, lambda read_context: premises.premise_chain(read_context, root, depth))
    if not found.decisions:
        raise NotFound(f"there is no decision {root!r} in this namespace; check the id and x-namespace")
    return _served(found, root=root, depth=found.depth)


def precedents(asker: Asker, message: Any) -> Served:
    query, space = _admit(asker, _PrecedentsQuery, kind=message.kind, subject=message.subject, exclude=message.exclude)
    if not (query.kind or query.subject):
        raise ValidationFailed("give a kind, a subject or both")
    found = _read(
        asker,
        space,
        lambda read_context: premises.newest(
            read_context,
            category=query.kind,
            subject=query.subject or "",
            exclude=decision_key(query.exclude) if query.exclude else "",
            limit=_bounded(message.limit, DEFAULT_LIMIT, MOST_LIMIT),
        ),
    )
    return _served(found, count=len(found.decisions))


METHODS = {"RecordDecision": record_decision, "DecisionChain": decision_chain, "Precedents": precedents}


def _bounded(asked: int, default: int, most: int) -> int:
    return min(asked, most) if asked > 0 else default


def _admit(asker: Asker, query_type: type[Q], **texts: str) -> tuple[Q, str]:
    check_role(asker.caller, query_type)
    query = parse(query_type, asker.identity | {name: text.strip() or None for name, text in texts.items()})
    author = identify(asker.caller, query)
    return query, space_id(author.org, author.namespace)


def _read(asker: Asker, space: str, query: Callable[[ReadContext], premises.Found]) -> premises.Found:
    def if_current(read_context: ReadContext) -> premises.Found:
        if read_context.stale:  # these answers have no field that could say so
            raise Unavailable("the view is behind the log; try again shortly, or see `decisis status`")
        return query(read_context)

    ledger = asker.ledger
    return ledger.read_threads.submit(ledger.read, space, ["graph"], if_current).result()


def _served(found: premises.Found, **fields: Any) -> Served:
    shown = [decision_message(row, found.text_limit) for row in found.decisions]
    fields |= {"decisions": [decision for decision, _ in shown], "truncated": found.truncated}
    return Served(fields, any(cut for _, cut in shown))
