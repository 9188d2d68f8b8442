"""ledger.evidence: the events of some cases, each with its inclusion proof."""

from collections.abc import Iterator, Sequence

import orjson

from ...contract.audit import EvidenceAnswer, EvidenceRequest
from ...domain.errors import PreconditionFailed, Problem, ValidationFailed
from ...domain.ownership import Party, may_see
from ...domain.serialization import SEPARATOR
from ...formats.audit.bundle import WITHOUT_TEXT, earlier_line, proven_line
from ...formats.audit.merkle import consistency_path, inclusion_path
from ...projections.cursors import bad_cursor
from ...projections.engine.read_context import ReadContext
from ...projections.graph.view import GraphView
from ...projections.proofs.evidence import Item, cases
from ...projections.proofs.tree import Tree
from ...projections.proofs.view import ProofsView
from ...store.database import as_array
from ...store.log import PAGE_BYTES
from ..registry import RequestContext, serve

_CASES, _EVENTS = 250, 500  # a page
_EARLIER_CHECKPOINTS = 1000

_STORED = f"""
SELECT position, originator_id, topic, state FROM (
    SELECT e.*, place, sum(octet_length(state)) OVER (ORDER BY place) - octet_length(state) AS bytes_before
    FROM unnest(%(positions)s::bigint[]) WITH ORDINALITY AS wanted (at, place),
        LATERAL (SELECT * FROM decisis.events WHERE space = %(space)s AND position = wanted.at LIMIT 1) e
) page WHERE bytes_before < {PAGE_BYTES} ORDER BY place
"""
_REDACTIONS = """
SELECT position, decisis.structure_of(state) AS state FROM decisis.events
WHERE originator_id = ANY(%(streams)s::uuid[]) AND topic = 'Redacted' ORDER BY position
"""


@serve(EvidenceRequest)
def evidence(request: EvidenceRequest, context: RequestContext) -> EvidenceAnswer:
    size, first, skipped = _resume(request)

    def page(read_context: ReadContext) -> EvidenceAnswer:
        if size is not None and size > read_context.head:
            raise ValidationFailed.of([Problem("size", f"is {size}, but the log has {read_context.head} events")])
        if read_context.stale:
            return EvidenceAnswer(lines=[], next_cursor=request.cursor, stale=True)
        return _page(read_context, request, first, skipped)

    return context.read((GraphView.name, ProofsView.name), page, size)


def _resume(request: EvidenceRequest) -> tuple[int | None, int, int]:
    """The size, the position of the first case, and how many of that case's events have been given."""
    if not request.cursor:
        return request.size, 0, 0
    parts = request.cursor.split("-")
    if len(parts) != 3 or not all(part.isdecimal() and len(part) < 17 for part in parts):
        raise bad_cursor()
    size, first, skipped = map(int, parts)
    return size, first, skipped


def _page(context: ReadContext, request: EvidenceRequest, first: int, skipped: int) -> EvidenceAnswer:
    found = cases(context, request, first, _CASES)
    planned: dict[Item, tuple[int, int]] = {}  # each with the cursor that leads to it
    for case in found:
        for index, item in enumerate(case.items):
            if (case.position, index) >= (first, skipped) and len(planned) <= _EVENTS:
                planned.setdefault(item, (case.position, index))
    items = list(planned)
    events = list(_with_redactions(context, items[:_EVENTS]))
    owners = {item: case.party for case in found for item in case.items}
    foreign = {item for item, state in events if item in owners and _is_foreign(context, owners[item], state)}
    left_out = {item.position for item in foreign}.union(*(case.left_out for case in found))
    given = sum(item.role != "redaction" for item, _ in events)
    if given < len(items):
        following = planned[items[given]]
    else:
        following = (found[-1].position + 1, 0) if len(found) == _CASES else None
    lines = _proven(context, [it for it in events if it[0] not in foreign], with_earlier=not request.cursor)
    cursor = following and "-".join(map(str, (context.position, *following)))
    return EvidenceAnswer(
        lines=[line.decode(errors="replace") for line in lines],
        left_out=sorted(left_out),
        next_cursor=cursor,
        stale=False,
    )


def _is_foreign(context: ReadContext, case: Party, state: bytes) -> bool:
    """Another person's words on a case, or on a premise of it, such as their amendment or their link."""
    named = (orjson.loads(line).get("user_id") for line in state.split(SEPARATOR))
    return not all(may_see(case.user_id or context.person, user_id) for user_id in named)


def _with_redactions(context: ReadContext, items: Sequence[Item]) -> Iterator[tuple[Item, bytes]]:
    """As many as fit a page, as they are stored, and the events that account for any text that they have lost."""
    rows = context.rows(_STORED, positions=as_array([item.position for item in items]))
    if [row["position"] for row in rows] != [item.position for item in items[: max(len(rows), 1)]]:
        raise PreconditionFailed("the log lacks an event that the views hold; run `decisis verify`")
    lost = {row["position"]: row["originator_id"] for row in rows if _lacks_text(row["state"])}
    for item, row in zip(items, rows, strict=False):
        yield item, row["state"].partition(SEPARATOR)[0] if row["topic"] in WITHOUT_TEXT else row["state"]
    for row in context.rows(_REDACTIONS, streams=list(set(lost.values()))) if lost else ():
        if lost.keys() & orjson.loads(row["state"])["positions"]:
            if row["position"] > context.position:
                raise PreconditionFailed(
                    "text was redacted after that checkpoint; begin again with a new one", redacted=True
                )
            yield Item(row["position"], "redaction"), row["state"]


def _lacks_text(state: bytes) -> bool:
    return SEPARATOR not in state and b'"text_digest":' in state


def _proven(context: ReadContext, events: Sequence[tuple[Item, bytes]], with_earlier: bool) -> list[bytes]:
    """The first page also ties the latest checkpoints to this size, since an auditor may have kept any of them."""
    size, database = context.position, context.log.database
    sql = "SELECT size FROM decisis.checkpoints WHERE space = %s AND size < %s::bigint ORDER BY size DESC LIMIT %s"
    earlier = database.rows(sql, [context.space, size, _EARLIER_CHECKPOINTS]) if with_earlier else []
    paths = [consistency_path(row["size"], size) for row in earlier]
    paths += (inclusion_path(item.position - 1, size) for item, _ in events)
    spans = list({span for path in paths for span in path})
    with database.session() as session:
        tree = Tree(session, context.instances[ProofsView.name].schema, context.space)
        hashes = dict(zip(spans, tree.hashes(spans), strict=True))
    proofs = ([hashes[span] for span in path] for path in paths)
    lines = [earlier_line(row["size"], next(proofs)) for row in earlier]
    return lines + [proven_line(item.role, state, next(proofs)) for item, state in events]
