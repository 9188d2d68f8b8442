"""The page of one key: a decision, or a memory or link that decisions rest on."""

from collections.abc import Sequence
from typing import Any

from markupsafe import Markup
from starlette.responses import RedirectResponse, Response

from ....application.browsing import LinksRequest
from ....contract import limits
from ....contract.fields import MAX_POSITION
from ....contract.lookups import ChainRequest, GetRequest, HistoryRequest
from ....contract.memories import MemoryHistoryRequest
from ....contract.proposals import ProposalsRequest
from ....contract.review import ImpactRequest
from ....contract.rows import DecisionRow
from ....domain.errors import NotFound
from ....domain.keys import DECISION_PREFIX, decision_key
from .. import timeline
from ..chain import ALL_ROWS, ROWS, Node, draw
from ..changes import changes
from ..labels import after_headline, headline, markup_file
from ..layout import HEIGHT, WIDTH
from ..markup import as_typed, rendered
from ..visit import Page, Visit
from . import review

_AFFECTED, _RIVALS, _LINKS, _MOST_HOPS = 100, 20, 100, 3


def decision(visit: Visit) -> Page:
    try:
        found = visit.ask(GetRequest, memory_key=visit.key)
    except NotFound:
        return _only_proposed(visit)
    row, key = found.decision, found.decision.memory_key
    if visit.param("record"):
        return _one_record(visit, key)
    latest = timeline.record_at(visit, key)
    named = [other for other in dict.fromkeys(row.superseded_by + row.supersedes) if other != key]
    others = filter(None, (timeline.record_at(visit, other) for other in named[:_RIVALS]))
    rivals = [other for other in others if other.memory_key in row.superseded_by or key in other.superseded_by]
    visit.describe([row.subject, *named, *(premise.memory_key for premise in found.premises)])
    values = _surroundings(visit, Node.of(row), rivals) | review.about(visit, row)
    values |= {
        "row": row,
        "found": found,
        "texts": _texts(visit, row),
        "outcomes": latest.outcomes if latest else [],
        "earlier": timeline.record_at(visit, key, row.position - 1),
        "timeline": timeline.of_key(visit, key),
    }
    return Page("decision.html", values)


def _one_record(visit: Visit, key: str) -> Page:
    """As it was written, with the outcomes that it got later, and what bringing it back would change."""
    position = visit.number("record", 0)
    found = visit.ask(HistoryRequest, memory_key=key, limit=1, cursor=f"{MAX_POSITION}-{position + 1}").records
    row = timeline.record_at(visit, key, position) if found and found[0].position == position else None
    latest = timeline.record_at(visit, key)
    if not (row and latest):
        raise NotFound("this decision has no such record; open one from its timeline")
    visit.describe([key, row.subject, *row.supersedes, *(link.memory_key for link in row.links)])
    values = {"row": row, "texts": _texts(visit, row), "outcomes": found[0].outcomes, "latest": latest}
    restored = found[0].model_copy(update={"supersedes": []})  # a revert touches no other key
    return Page("record.html", values | {"preview": changes(latest, restored)})


def _only_proposed(visit: Visit) -> Page:
    found = visit.ask(ProposalsRequest, memory_key=visit.key, status="any")
    if not found.proposals:
        raise _missing(visit) from None
    values = {"proposals": review.cards(visit, found), "timeline": timeline.of_key(visit, decision_key(visit.key))}
    return Page("proposed.html", values)


def _texts(visit: Visit, row: DecisionRow) -> dict[str, Markup]:
    """An ADR's links to others are resolved among the keys that the page knows, since importing linked them."""
    path = "" if visit.param("source") else markup_file(row)
    # The heading has the opening of the question. A decision with none shows its reasoning there.
    is_in_the_heading = row.scenario in (headline(row.scenario), row.reasoning)
    context = "" if is_in_the_heading else after_headline(row.scenario) if path else row.scenario
    texts = {"context": context, "outcome": row.outcome, "reasoning": row.reasoning}
    pages = {it.path: visit.link_to(it.memory_key) for it in visit.briefs.values() if it.path and it.repo == row.repo}
    return rendered({name: text for name, text in texts.items() if text}, path, pages)


def memory(visit: Visit) -> Page | Response:
    # memory.get hides a deleted memory, which is just the one that a reviewer comes to see.
    latest = visit.ask(MemoryHistoryRequest, memory_key=visit.key, limit=1).rows
    if not latest:
        raise _missing(visit)
    row, key = latest[0], latest[0].memory_key
    if key.startswith(DECISION_PREFIX):
        return RedirectResponse(visit.link_to(key), 303)
    values = {
        "row": row,
        "whole": as_typed(row.value) if headline(row.value) != row.value else "",
        "impact": visit.ask(ImpactRequest, memory_key=key, limit=_AFFECTED),
        "timeline": timeline.of_key(visit, key),
    }
    return Page("memory.html", values | _surroundings(visit, Node(key, row.value, row.status, row.grade), []))


def _missing(visit: Visit) -> NotFound:
    when = "had been recorded by then" if visit.as_of else "is recorded in this namespace"
    return NotFound(f"nothing under the key {visit.key} {when}")


def _surroundings(visit: Visit, seed: Node, rivals: Sequence[DecisionRow]) -> dict[str, Any]:
    hops = visit.number("hops", 2, most=_MOST_HOPS, least=1)
    chain = visit.ask(ChainRequest, memory_key=seed.key, max_hops=hops + 1)
    drawing = draw(seed, chain, rivals, hops, ALL_ROWS if visit.param("all") else ROWS)
    found = visit.ask(LinksRequest, memory_key=seed.key, limit=_LINKS)
    in_chain = {(frozenset((edge.upstream, edge.downstream)), edge.relation) for edge in chain.edges}
    in_chain |= {(frozenset((seed.key, rival.memory_key)), "superseded") for rival in rivals}
    links = [link for link in found.links if (frozenset((link.from_key, link.to_key)), link.relation) not in in_chain]
    visit.describe([seed.key, *(node.key for node in drawing.reached if abs(node.column) == 1)])
    visit.mark_doubts(node.key for node in drawing.nodes)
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
