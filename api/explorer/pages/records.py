"""The page of one key: a decision, or a memory or link that decisions rest on."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from starlette.responses import RedirectResponse, Response

from ....contract import limits
from ....contract.lookups import ChainRequest, GetRequest, HistoryRequest
from ....contract.memories import MemoryHistoryRequest
from ....contract.review import ImpactRequest, ReviewRequest
from ....contract.rows import DecisionRow, MemoryRow, RecordRow
from ....domain.errors import NotFound
from ....domain.keys import DECISION_PREFIX
from ..chain import ALL_ROWS, ROWS, Node, draw
from ..changes import Change, changes
from ..layout import HEIGHT, WIDTH
from ..visit import Page, Visit

_RECORDS, _AFFECTED, _RIVALS, _MOST_HOPS = 10, 100, 20, 3


def decision(visit: Visit) -> Page:
    try:
        found = visit.ask(GetRequest, memory_key=visit.key)
    except NotFound:
        raise _missing(visit) from None
    row, key, cursor = found.decision, found.decision.memory_key, visit.param("cursor")
    page = visit.ask(HistoryRequest, memory_key=key, limit=_RECORDS, cursor=cursor)
    older = page.next_cursor and visit.ask(HistoryRequest, memory_key=key, limit=1, cursor=page.next_cursor)
    latest = visit.ask(HistoryRequest, memory_key=key, limit=1) if cursor else page
    queued = visit.ask(ReviewRequest, memory_key=key).items if row.status == "active" else []
    visit.notices.pop("conflicts_pending", None)  # it concerns the whole queue, whose page says so
    rival_keys = [other for other in dict.fromkeys(row.superseded_by + row.supersedes) if other != key]
    rivals = [visit.ask(GetRequest, memory_key=other).decision for other in rival_keys[:_RIVALS]]
    values = {
        "row": row,
        "found": found,
        "outcomes": latest.records[0].outcomes,
        "reasons": [reason for item in queued for reason in item.reasons],
        "history": _with_changes(page.records, older.records if older else []),
        "cursor": page.next_cursor,
        "history_cut": page.truncated,
    }
    return Page("decision.html", values | _chain(visit, Node.of(row), rivals))


def memory(visit: Visit) -> Page | Response:
    # memory.get hides a deleted memory, which is just the one that a reviewer comes to see.
    latest = visit.ask(MemoryHistoryRequest, memory_key=visit.key, limit=1).rows
    if not latest:
        raise _missing(visit)
    row, key = latest[0], latest[0].memory_key
    if key.startswith(DECISION_PREFIX):
        return RedirectResponse(visit.link_to(key), 303)
    page = visit.ask(MemoryHistoryRequest, memory_key=key, limit=_RECORDS, cursor=visit.param("cursor"))
    cursor = page.next_cursor
    older = visit.ask(MemoryHistoryRequest, memory_key=key, limit=1, cursor=cursor).rows if cursor else []
    values = {
        "row": row,
        "impact": visit.ask(ImpactRequest, memory_key=key, limit=_AFFECTED),
        "history": _with_changes(page.rows, older),
        "cursor": cursor,
        "history_cut": False,
    }
    return Page("memory.html", values | _chain(visit, Node(key, row.value, row.status, row.grade), []))


def _missing(visit: Visit) -> NotFound:
    when = "had been recorded by then" if visit.as_of else "is recorded in this namespace"
    return NotFound(f"nothing under the key {visit.key} {when}")


def _with_changes(
    rows: Sequence[RecordRow | MemoryRow], older: Sequence[RecordRow | MemoryRow]
) -> list[tuple[RecordRow | MemoryRow, list[Change] | None]]:
    pairs = zip_longest(rows, [*rows[1:], *older])
    return [(row, changes(before, row) if before else None) for row, before in pairs]


def _chain(visit: Visit, seed: Node, rivals: Sequence[DecisionRow]) -> dict[str, Any]:
    hops = visit.number("hops", 2, most=_MOST_HOPS, least=1)
    chain = visit.ask(ChainRequest, memory_key=seed.key, max_hops=hops + 1)
    return {
        "drawing": draw(seed, chain, rivals, hops, ALL_ROWS if visit.param("all") else ROWS),
        "hops": hops,
        "most_hops": _MOST_HOPS,
        "box": (WIDTH, HEIGHT),
        "chain_cap": limits.CHAIN_NODES if len(chain.nodes) >= limits.CHAIN_NODES else None,
    }
