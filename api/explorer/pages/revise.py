"""Changing a decision without deciding it again: amending, retiring and reverting."""

from typing import Any

from ....contract.decisions import AmendRequest, RevertRequest
from ....contract.lookups import GetRequest
from ....contract.memories import DeleteRequest, MemoryGetRequest
from ....contract.rows import DecisionRow
from ....domain.errors import NotFound
from ....domain.keys import DECISION_PREFIX
from ..labels import day, without_automatic
from ..visit import Page, Visit
from ..writing import Done, about, as_lines, done, lines, to_change, write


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
    return Page("amend.html", {"row": row, "values": amendable(row)})


def amend(visit: Visit) -> Done:
    row = to_change(visit, visit.key)
    changes: dict[str, Any] = {
        name: text if name == "review_by" else lines(visit, name, getattr(row, name))
        for name, text in visit.form.typed.items()
        if name in amendable(row)
    }
    changed = changes and write(visit, AmendRequest, about(row) | changes).changed
    return done(visit, "The decision is amended." if changed else "Nothing was changed.", row.memory_key)


def retire(visit: Visit) -> Done:
    if visit.key.startswith(DECISION_PREFIX):
        to_change(visit, visit.key)
    latest = visit.ask(MemoryGetRequest, memory_key=visit.key, as_of=visit.form.seen)
    fields = {"memory_key": visit.key, "expected_record_id": latest.memory_id or None}
    if not write(visit, DeleteRequest, fields | {"reason": visit.form.get("reason")}).deleted:
        raise NotFound("it is unknown, or retired already")
    return done(visit, "It is retired. Whatever rests on it comes up for review.", latest.memory_key)


def revert(visit: Visit) -> Done:
    row = to_change(visit, visit.key)
    said = {"record_id": visit.param("record_id"), "reason": visit.form.get("reason", "")}
    write(visit, RevertRequest, about(row) | said)
    return done(visit, "The record is in force again.", row.memory_key, go_back=False)
