"""The namespaces, and one namespace's decisions and cases: listed, or searched."""

from collections import Counter
from typing import Any

from starlette.responses import RedirectResponse, Response

from ....application.browsing import CategoriesRequest
from ....application.identity import DEFAULT_NAMESPACE
from ....contract.ledger import NamespacesRequest
from ....contract.lookups import ListRequest, PrecedentsRequest
from ..visit import Page, Visit
from . import filters

_PAGE, _PRECEDENTS, _COLUMNS = 25, 15, 5


def namespaces(visit: Visit) -> Page | Response:
    cursor = visit.param("cursor")
    # The counts are today's, so a visit to the past goes without.
    found = visit.ask(NamespacesRequest, counts=not visit.as_of, limit=_PAGE, cursor=cursor)
    if len(found.namespaces) == 1 and not (cursor or visit.param("all")):
        return RedirectResponse(visit.link_across(found.namespaces[0].org, found.namespaces[0].namespace), 303)
    token = visit.caller and visit.caller.token
    return Page("namespaces.html", {"found": found, "first": (token and token.namespace) or DEFAULT_NAMESPACE})


def decisions(visit: Visit) -> Page:
    """Without the single cases, which may outnumber them a thousand times, unless an address asks for those."""
    values = _found(visit, {"one_off": None if visit.param("cases") else False})
    has_cases = values["is_empty"] and visit.ask(ListRequest, limit=1, one_off=True).decisions
    return Page("browse.html", values | {"has_cases": has_cases})


def cases(visit: Visit) -> Page:
    values = _found(visit, {"one_off": True})
    names = Counter(name for row in values["rows"] for name in row.attributes)
    return Page("cases.html", values | {"columns": [name for name, _ in names.most_common(_COLUMNS)]})


def _found(visit: Visit, kind: dict[str, Any]) -> dict[str, Any]:
    chosen = kind | filters.asked(visit)
    if query := visit.param("q"):
        found = visit.ask(PrecedentsRequest, query=query, top_k=_PRECEDENTS, rank=visit.param("rank"), **chosen)
        values = {"rows": found.precedents, "cursor": None, "pending": found.pending_embeddings}
    else:
        listed = visit.ask(ListRequest, limit=_PAGE, cursor=visit.cursor, count=True, **chosen)
        values = {"rows": listed.decisions, "cursor": listed.next_cursor, "total": listed.total}
    is_empty = not values["rows"] and not visit.ask(ListRequest, limit=1, status="any", **kind).decisions
    kept = {name: visit.param(name) for name in filters.NAMES}
    kept |= {"one_off": chosen["one_off"], "status": chosen.get("status", "active")}
    return values | {
        "query": query,
        "is_empty": is_empty,
        "categories": visit.ask(CategoriesRequest, **chosen).counts,
        "suggestions": filters.suggestions(visit),
        "download": visit.link("download", **kept),
    }
