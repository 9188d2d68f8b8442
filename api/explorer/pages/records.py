"""The page of one key: a decision, or a memory or link that decisions rest on."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from markupsafe import Markup
from starlette.responses import RedirectResponse, Response

from ....application.browsing import LinksRequest
from ....contract import limits
from ....contract.lookups import ChainRequest, GetRequest, HistoryRequest
from ....contract.memories import MemoryHistoryRequest
from ....contract.proposals import ProposalsRequest
from ....contract.review import ImpactRequest
from ....contract.rows import DecisionRow, MemoryRow, RecordRow
from ....domain.errors import NotFound
from ....domain.keys import DECISION_PREFIX
from ..chain import ALL_ROWS, ROWS, Node, draw
from ..changes import Change, changes
from ..labels import after_headline
from ..layout import HEIGHT, WIDTH
from ..markup import Origin, as_typed, rendered
from ..visit import Page, Visit
from . import review

_RECORDS, _AFFECTED, _RIVALS, _LINKS, _MOST_HOPS = 10, 100, 20, 100, 3


def decision(visit: Visit) -> Page:
    try:
        found = visit.ask(GetRequest, memory_key=visit.key)
    except NotFound:
        return _only_proposed(visit)
    row, key = found.decision, found.decision.memory_key
    page = visit.ask(HistoryRequest, memory_key=key, limit=_RECORDS, cursor=visit.cursor)
    if visit.param("record"):
        return _earlier_record(visit, page.records)
    older = page.next_cursor and visit.ask(HistoryRequest, memory_key=key, limit=1, cursor=page.next_cursor)
    latest = visit.ask(HistoryRequest, memory_key=key, limit=1) if visit.cursor else page
    named = [other for other in dict.fromkeys(row.superseded_by + row.supersedes) if other != key]
    others = [visit.ask(GetRequest, memory_key=other).decision for other in named[:_RIVALS]]
    rivals = [other for other in others if other.memory_key in row.superseded_by or key in other.superseded_by]
    visit.describe([row.subject, *named, *(premise.memory_key for premise in found.premises)])
    values = _surroundings(visit, Node.of(row), rivals) | review.about(visit, row)
    values |= {
        "row": row,
        "found": found,
        "texts": _texts(visit, row),
        "outcomes": latest.records[0].outcomes,
        "history": _with_changes(page.records, older.records if older else []),
        "cursor": page.next_cursor,
        "history_cut": page.truncated,
    }
    return Page("decision.html", values)


def _earlier_record(visit: Visit, records: Sequence[RecordRow]) -> Page:
    """Whole, with the outcomes that it got later, which a visit to the past would not show."""
    row = next((record for record in records if str(record.version) == visit.param("record")), None)
    if row is None:
        raise NotFound("this page of the history has no such record; open it from the decision's history")
    visit.describe([row.subject, *row.supersedes, *(link.memory_key for link in row.links)])
    return Page("record.html", {"row": row, "texts": _texts(visit, row), "outcomes": row.outcomes})


def _only_proposed(visit: Visit) -> Page:
    found = visit.ask(ProposalsRequest, memory_key=visit.key, status="any")
    if not found.proposals:
        raise _missing(visit) from None
    return Page("proposed.html", {"proposals": review.described(visit, found)})


def _texts(visit: Visit, row: DecisionRow) -> dict[str, Markup]:
    """An ADR's links to others are resolved among the keys that the page knows, since importing linked them."""
    known = (brief for brief in visit.briefs.values() if brief.path and brief.repo == row.repo)
    origin = Origin(row.source_resource_id, {it.path: visit.link_to(it.memory_key) for it in known})
    # A decision with no scenario shows its reasoning in that place.
    context = after_headline(row.scenario) if row.scenario != row.reasoning else ""
    texts = {"context": context, "outcome": row.outcome, "reasoning": row.reasoning}
    return _shown(visit, {name: text for name, text in texts.items() if text}, origin)


def _shown(visit: Visit, texts: dict[str, str], origin: Origin) -> dict[str, Markup]:
    html = map(as_typed, texts.values()) if visit.param("source") else rendered(list(texts.values()), origin)
    return dict(zip(texts, html, strict=True))


def memory(visit: Visit) -> Page | Response:
    # memory.get hides a deleted memory, which is just the one that a reviewer comes to see.
    latest = visit.ask(MemoryHistoryRequest, memory_key=visit.key, limit=1).rows
    if not latest:
        raise _missing(visit)
    row, key = latest[0], latest[0].memory_key
    if key.startswith(DECISION_PREFIX):
        return RedirectResponse(visit.link_to(key), 303)
    page = visit.ask(MemoryHistoryRequest, memory_key=key, limit=_RECORDS, cursor=visit.cursor)
    cursor = page.next_cursor
    older = visit.ask(MemoryHistoryRequest, memory_key=key, limit=1, cursor=cursor).rows if cursor else []
    values = {
        "row": row,
        "rest": _shown(visit, {"rest": after_headline(row.value)}, Origin())["rest"],
        "impact": visit.ask(ImpactRequest, memory_key=key, limit=_AFFECTED),
        "history": _with_changes(page.rows, older),
        "cursor": cursor,
        "history_cut": False,
    }
    return Page("memory.html", values | _surroundings(visit, Node(key, row.value, row.status, row.grade), []))


def _missing(visit: Visit) -> NotFound:
    when = "had been recorded by then" if visit.as_of else "is recorded in this namespace"
    return NotFound(f"nothing under the key {visit.key} {when}")


def _with_changes(
    rows: Sequence[RecordRow | MemoryRow], older: Sequence[RecordRow | MemoryRow]
) -> list[tuple[RecordRow | MemoryRow, list[Change] | None]]:
    """None where there is nothing to compare with: before the first record, or beside a redacted one."""
    pairs = zip_longest(rows, [*rows[1:], *older])
    return [(row, changes(old, row) if old and not (old.redacted or row.redacted) else None) for row, old in pairs]


def _surroundings(visit: Visit, seed: Node, rivals: Sequence[DecisionRow]) -> dict[str, Any]:
    hops = visit.number("hops", 2, most=_MOST_HOPS, least=1)
    chain = visit.ask(ChainRequest, memory_key=seed.key, max_hops=hops + 1)
    drawing = draw(seed, chain, rivals, hops, ALL_ROWS if visit.param("all") else ROWS)
    found = visit.ask(LinksRequest, memory_key=seed.key, limit=_LINKS)
    in_chain = {(frozenset((edge.upstream, edge.downstream)), edge.relation) for edge in chain.edges}
    in_chain |= {(frozenset((seed.key, rival.memory_key)), "superseded") for rival in rivals}
    links = [link for link in found.links if (frozenset((link.from_key, link.to_key)), link.relation) not in in_chain]
    visit.describe([seed.key, *(node.key for node in drawing.reached if abs(node.column) == 1)])
    visit.describe(key for link in links for key in (link.from_key, link.to_key))
    return {
        "drawing": drawing,
        "links": links,
        "more_links": found.truncated,
        "hops": hops,
        "most_hops": _MOST_HOPS,
        "box": (WIDTH, HEIGHT),
        "chain_cap": limits.CHAIN_NODES if len(chain.nodes) >= limits.CHAIN_NODES else None,
    }
