"""Changing a decision without deciding it again: amending, retiring and reverting."""

from typing import Any

from ....contract.decisions import AmendRequest, RevertRequest
from ....contract.lookups import GetRequest
from ....contract.memories import DeleteRequest
from ....contract.rows import DecisionRow
from ....domain.errors import PreconditionFailed
from ....domain.keys import DECISION_PREFIX
from ..labels import day, without_automatic
from ..messages import CHANGED
from ..visit import Page, Visit
from ..writing import Done, as_lines, done, lines, seen_record, unchanged, write


def amendable(row: DecisionRow) -> dict[str, str]:
    """As the fields of a form."""
    return {
        "alternatives": as_lines(row.alternatives),
        "files": as_lines(row.files),
        "tags": as_lines(without_automatic(row.tags, row.category)),
        "review_by": day(row.review_by) if row.review_by else "",
    }


def amendment(visit: Visit) -> Page:
    row = visit.ask(GetRequest, memory_key=visit.key).decision
    return Page("amend.html", {"row": row, "form": amendable(row)})


def amend(visit: Visit) -> Done:
    row = unchanged(visit, visit.key)
    changes: dict[str, Any] = {
        name: visit.form[name] if name == "review_by" else lines(visit, name, getattr(row, name))
        for name, shown in amendable(row).items()
        if visit.form.get(name, shown) != shown
    }
    about = {"memory_key": row.memory_key, "expected_record_id": seen_record(visit)}
    changed = changes and write(visit, AmendRequest, **about, **changes).changed
    return done(visit, "The decision is amended." if changed else "Nothing was changed.", row.memory_key)


def retire(visit: Visit) -> Done:
    if visit.key.startswith(DECISION_PREFIX):
        unchanged(visit, visit.key)
    reason = visit.form.get("reason")
    answer = write(visit, DeleteRequest, memory_key=visit.key, expected_record_id=seen_record(visit), reason=reason)
    if not answer.deleted:
        raise PreconditionFailed(CHANGED)
    return done(visit, "It is retired. Whatever rests on it comes up for review.", answer.memory_key)


def revert(visit: Visit) -> Done:
    row = unchanged(visit, visit.key)
    reason = visit.form.get("reason", "")
    write(visit, RevertRequest, memory_key=row.memory_key, expected_record_id=seen_record(visit), reason=reason)
    said = "The earlier record stands again." if row.status == "active" else "The decision is in force again."
    return done(visit, said, row.memory_key)
