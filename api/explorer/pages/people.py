"""One person's cases, for support and privacy staff, and their erasure."""

from typing import cast

from starlette.responses import RedirectResponse, Response

from ....application.audit.calls import strict_filters
from ....contract.lookups import ListRequest
from ....contract.redaction import EraseAnswer, EraseRequest
from ....contract.rows import DecisionRow
from ..labels import counted
from ..timeline import record_at
from ..visit import Page, Visit
from ..writing import Done, author, done
from . import filters

_PAGE, _ROWS_IN_PREVIEW = 25, 200


def find(visit: Visit) -> Page | Response:
    with filters.keeping_the_form(visit):
        if person := filters.asked(visit, ("of_user_id",)).get("of_user_id"):
            return RedirectResponse(visit.link("people", person), 303)
    return Page("people.html", {})


def person(visit: Visit) -> Page:
    chosen = strict_filters({"of_user_id": visit.key})
    found = visit.ask(ListRequest, **chosen, every_record=True, count=True, limit=_PAGE, cursor=visit.param("cursor"))
    return Page("person.html", {"found": found, "rows": [(row, _overridden(visit, row)) for row in found.decisions]})


def _overridden(visit: Visit, row: DecisionRow) -> list[DecisionRow]:
    """The records of other makers that this one took the place of."""
    earlier = (
        [] if row.stands_for else [record_at(visit, key, row.position - 1) for key in (row.memory_key, *row.supersedes)]
    )
    return [old for old in earlier if old and old.status == "active" and old.decision_maker != row.decision_maker]


def erasure(visit: Visit) -> Page:
    preview = visit.ask(EraseRequest, of_user_id=visit.key, dry_run=True, limit=_ROWS_IN_PREVIEW)
    visit.describe(row.memory_key for row in preview.erased)
    return Page("erase.html", {"preview": preview})


def erase(visit: Visit) -> Done:
    fields = {"of_user_id": visit.key, "seen": visit.form.seen, "reason": visit.form.get("reason", "")}
    answer = cast(EraseAnswer, visit.call(EraseRequest.op, fields, author(visit)))
    left = f" Their id is still in {counted(answer.remaining, 'event')}." if answer.remaining else ""
    said = done(visit, f"The text of {counted(answer.redacted, 'event')} is erased.{left}")
    return said._replace(address=visit.link("erase", visit.key)) if left else said
