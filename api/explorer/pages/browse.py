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
    has_cases = values.get("is_empty") and visit.ask(ListRequest, limit=1, one_off=True).decisions
    return Page("browse.html", values | {"has_cases": has_cases})


def cases(visit: Visit) -> Page:
    # A search for a person's id would give whichever cases are nearest, and those are other people's.
    person = visit.param("q") and filters.stored_spelling(visit, "of_user_id", visit.param("q"))
    values = _found(visit, {"one_off": True} | ({"of_user_id": person} if person else {}))
    names = Counter(name for row in values["rows"] for name in row.attributes)
    return Page("cases.html", values | {"columns": [name for name, _ in names.most_common(_COLUMNS)]})


def _found(visit: Visit, kind: dict[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {"rows": [], "cursor": None, "categories": {}, "not_in_force": []}
    query = "" if "of_user_id" in kind else visit.param("q")
    with filters.keeping_the_form(visit):
        chosen = kind | filters.asked(visit)
        values |= _searched(visit, chosen) if query else _listed(visit, chosen)
        values["categories"] = visit.ask(CategoriesRequest, **chosen).counts
    kept = kind | filters.given(visit)
    return values | {
        "query": query,
        "is_empty": not values["rows"] and not visit.ask(ListRequest, limit=1, status="any", **kind).decisions,
        "suggestions": filters.suggestions(visit),
        "download": visit.link("download", **{"status": "active"} | kept),
        "evidence": visit.link("evidence", **kept),
    }


def _listed(visit: Visit, chosen: dict[str, Any]) -> dict[str, Any]:
    listed = visit.ask(ListRequest, limit=_PAGE, cursor=visit.param("cursor"), count=True, **chosen)
    visit.mark_doubts(row.memory_key for row in listed.decisions)
    return {"rows": listed.decisions, "cursor": listed.next_cursor, "total": listed.total}


def _searched(visit: Visit, chosen: dict[str, Any]) -> dict[str, Any]:
    asked = chosen | {"query": visit.param("q"), "rank": visit.param("rank")}
    anywhere = [] if "status" in chosen else visit.ask(PrecedentsRequest, **asked, status="any").precedents
    visit.notices.pop("no_close_precedent", None)
    found = visit.ask(PrecedentsRequest, **asked, top_k=_PRECEDENTS)
    if not found.precedents:
        visit.notices.pop("no_close_precedent", None)
    not_in_force = [row for row in anywhere if row.close and row.status != "active"]
    return {"rows": found.precedents, "pending": found.pending_embeddings, "not_in_force": not_in_force}
