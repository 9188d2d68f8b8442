"""The namespaces, and one namespace's decisions: listed, or searched."""

from starlette.responses import RedirectResponse, Response

from ....application.identity import DEFAULT_NAMESPACE
from ....contract.ledger import NamespacesRequest, TallyRequest
from ....contract.lookups import ListRequest, PrecedentsRequest
from ..visit import Page, Visit

_PAGE, _PRECEDENTS = 25, 15
_LIST_FILTERS = ("category", "status", "stage", "decision_maker", "tag")


def namespaces(visit: Visit) -> Page | Response:
    cursor = visit.param("cursor")
    # The counts are today's, so a visit to the past goes without.
    found = visit.ask(NamespacesRequest, counts=not visit.as_of, limit=_PAGE, cursor=cursor)
    if len(found.namespaces) == 1 and not (cursor or visit.param("all")):
        return RedirectResponse(visit.link_across(found.namespaces[0].org, found.namespaces[0].namespace), 303)
    token = visit.caller and visit.caller.token
    return Page("namespaces.html", {"found": found, "first": (token and token.namespace) or DEFAULT_NAMESPACE})


def decisions(visit: Visit) -> Page:
    tally = visit.ask(TallyRequest)
    if query := visit.param("q"):
        found = visit.ask(
            PrecedentsRequest,
            query=query,
            top_k=_PRECEDENTS,
            category=visit.query.get("category", ""),
            rank=visit.param("rank"),
            with_outcome_only=visit.param("with_outcome_only"),
        )
        values = {"rows": found.precedents, "cursor": None, "pending": found.pending_embeddings}
    else:
        filters = {name: visit.query.get(name, "") for name in _LIST_FILTERS}
        listed = visit.ask(ListRequest, limit=_PAGE, cursor=visit.param("cursor"), **filters)
        values = {"rows": listed.decisions, "cursor": listed.next_cursor, "pending": 0}
    return Page("browse.html", values | {"tally": tally, "query": query})
