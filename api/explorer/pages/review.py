"""The review queue, and the two forms that answer it."""

from dataclasses import replace
from typing import Any

from starlette.responses import RedirectResponse, Response

from ....contract.base import Request
from ....contract.decisions import OutcomeRequest, ReaffirmRequest
from ....contract.review import ReviewRequest
from ....domain.errors import PreconditionFailed
from ....domain.keys import digest
from ..labels import REASONS
from ..visit import Page, Visit

_PAGE = 20
_AGENT = "explorer"  # the author of a write whose token names none


def queue(visit: Visit) -> Page:
    found = visit.ask(ReviewRequest, limit=_PAGE, cursor=visit.param("cursor"), **_filters(visit))
    codes = [(code, name) for code, (name, _) in REASONS.items()]
    return Page("review.html", {"found": found, "codes": codes, "back": {"from": "review"} | _filters(visit)})


def _filters(visit: Visit) -> dict[str, str]:
    return {name: visit.query.get(name, "") for name in ("code", "category", "decision_maker")}


def record_outcome(visit: Visit) -> Response:
    said = {name: visit.form.get(name, "") for name in ("realized_outcome", "success", "record_id")}
    return _write(visit, OutcomeRequest, said)


def reaffirm(visit: Visit) -> Response:
    return _write(visit, ReaffirmRequest, {"note": visit.form.get("note", "")})


def _write(visit: Visit, request_type: type[Request[Any]], said: dict[str, str]) -> Response:
    if visit.as_of:
        raise PreconditionFailed("the past cannot be changed; return to now and send the form from there")
    assert visit.caller
    # A double click, or a form sent again, writes once.
    once = digest(visit.section, visit.key, repr(visit.form)) if "nonce" in visit.form else None
    visit.caller = replace(visit.caller, agent=_AGENT, idempotency_key=once)
    # It is about the record that the reviewer read, not one that has replaced it since.
    visit.ask(request_type, memory_key=visit.key, expected_record_id=visit.form.get("record_id"), **said)
    if visit.param("from") == "review":
        return RedirectResponse(visit.link("review", done=visit.section, **_filters(visit)), 303)
    return RedirectResponse(visit.link("decisions", visit.key, done=visit.section), 303)
