"""Recording a decision, or deciding one again. What a draft goes against is shown before it is saved."""

import re
from contextlib import suppress
from typing import Any

from ....contract.check import CheckRequest
from ....contract.decisions import RecordRequest
from ....contract.lookups import GetRequest
from ....contract.memories import MemoryGetRequest
from ....contract.parsing import parse
from ....contract.proposals import ProposeRequest
from ....contract.rows import DecisionRow
from ....domain.errors import NotFound, PreconditionFailed, Problem, ValidationFailed
from ....domain.keys import derive_key, digest, fold, signs
from ..timeline import record_at
from ..visit import Page, Visit
from ..writing import Done, about, as_lines, as_shown, done, lines, returned, to_change, write
from . import filters
from .revise import amendable

_TEXTS = ("category", "scenario", "outcome", "reasoning")
_LISTS = ("alternatives", "tags", "premises", "influenced_by", "supersedes")
_CARRIED_OVER = ("subject", "repo", "attributes", "one_off", "source_resource_id")


def blank(visit: Visit, **found: Any) -> Page:
    return _form(visit, {}, None, found)


def again(visit: Visit, **found: Any) -> Page:
    latest = visit.ask(GetRequest, memory_key=visit.key)
    row, record = latest.decision, record_at(visit, visit.key)
    kept = {premise.memory_key for premise in latest.premises if premise.status != "deleted"}
    links = [link for link in (record.links if record else ()) if link.memory_key in kept]
    values = {name: getattr(row, name) for name in _TEXTS} | amendable(row)
    values |= {
        "premises": as_lines([link.memory_key for link in links if link.relation != "influenced"]),
        "influenced_by": as_lines([link.memory_key for link in links if link.relation == "influenced"]),
        "review_by": "",
    }
    return _form(visit, values, row, found)


def _form(visit: Visit, values: dict[str, str], current: DecisionRow | None, found: dict[str, Any]) -> Page:
    nothing_found: dict[str, Any] = {"against": None, "twin": None, "still_rejected": [], "warned": ""}
    own = {"values": values, "current": current, "suggestions": filters.suggestions(visit)}
    return Page("draft.html", nothing_found | found | own)


def save(visit: Visit) -> Page | Done:
    current = to_change(visit, visit.key) if visit.key else None
    fields = _fields(visit, current)
    draft = parse(RecordRequest, fields)
    key, twin = (current.memory_key, None) if current else _same_question(visit, draft)
    if old := current or twin:
        fields |= about(old) | {name: getattr(old, name) for name in _CARRIED_OVER}
    _refuse_slips(visit, draft, old)

    texts = {name: fields[name] for name in ("scenario", "outcome", "reasoning")}
    against = visit.ask(CheckRequest, draft=texts | {"memory_key": key}, repo=fields.get("repo", "")).goes_against
    found = {"against": against, "twin": twin, "still_rejected": _still_rejected(draft, current)}
    warned = digest(*texts.values(), twin.record_id if twin else "", *sorted(it.memory_key for it in against))
    if visit.form.get("do") == "check" or (any(found.values()) and visit.form.get("warned") != warned):
        visit.describe(it.memory_key for it in against)
        visit.returned = returned(visit)
        return (again if current else blank)(visit, **found, warned=warned)
    return _write(visit, key, fields)


def _write(visit: Visit, key: str, fields: dict[str, Any]) -> Done:
    request_type = ProposeRequest if visit.form.get("do") == "propose" else RecordRequest
    answer = write(visit, request_type, fields, also_guard=[key])
    if answer.rejected_because is not None:
        raise PreconditionFailed(f"this was proposed before, and it stays rejected: “{answer.rejected_because}”")
    if request_type is ProposeRequest and answer.created:
        return done(visit, "It is proposed, and waits in the review inbox.", answer.memory_key)
    if "became_proposal" in visit.notices:
        return done(visit, "It would replace someone else's decision, so it waits in the review inbox.", key)
    said = "The decision is recorded." if answer.created else "The ledger has this already, so nothing was written."
    return done(visit, said, answer.memory_key)


def _fields(visit: Visit, current: DecisionRow | None) -> dict[str, Any]:
    form = visit.form
    fields: dict[str, Any] = {name: form.get(name, "").strip() for name in (*_TEXTS, "decision_maker", "review_by")}
    if current:  # a browser changes line breaks, even in text that nobody touched
        fields |= {name: getattr(current, name) for name in _TEXTS if name in form and name not in form.typed}
    record = current and record_at(visit, current.memory_key, form.seen)
    linked = [link.memory_key for link in record.links] if record else []
    fields |= {name: lines(visit, name, getattr(current, name, linked)) for name in _LISTS}
    fields["supersedes"] += form.ticked
    if "files" in form.typed:
        fields["files"] = lines(visit, "files", current.files if current else ())
    if percent := form.get("confidence", "").strip():
        if not (percent.isdecimal() and len(percent) < 4 and 0 < int(percent) <= 100):
            raise ValidationFailed.of([Problem("confidence", "should be a whole number from 1 to 100")])
        fields["confidence"] = int(percent) / 100
    return fields


def _same_question(visit: Visit, draft: RecordRequest) -> tuple[str, DecisionRow | None]:
    """The key that a new draft gets, and the answer that it would replace there."""
    key = derive_key(draft.category, draft.scenario)
    with suppress(NotFound):
        if signs(as_shown(visit, key).scenario) != signs(draft.scenario):
            key = derive_key(draft.category, draft.scenario, with_signs=True)
        return key, to_change(visit, key)
    return key, None


def _refuse_slips(visit: Visit, draft: RecordRequest, old: DecisionRow | None) -> None:
    problems = [
        Problem("influenced_by", f"names “{key}”, which is unknown or retired")
        for key in draft.influenced_by
        if not visit.ask(MemoryGetRequest, memory_key=key).found
    ]
    if chosen := [it for it in draft.alternatives if fold(it) == fold(draft.outcome)]:
        problems.append(Problem("alternatives", f"is “{chosen[0]}”, which is what you decided; take it off that list"))
    for key in draft.supersedes:
        with suppress(NotFound):  # which the write itself names
            other = to_change(visit, key)
            if old and old.one_off and not other.one_off:
                problems.append(
                    Problem("supersedes", f"names {key}, and a single case cannot retire a standing decision")
                )
    if problems:
        raise ValidationFailed.of(problems)


def _still_rejected(draft: RecordRequest, current: DecisionRow | None) -> list[str]:
    """The alternatives that came along from the old record, and that the new answer names for the first time."""

    def names(outcome: str, alternative: str) -> bool:
        return re.search(rf"(?<!\w){re.escape(alternative)}(?!\w)", outcome, re.IGNORECASE) is not None

    inherited = [
        it for it in draft.alternatives if current and it in current.alternatives and not names(current.outcome, it)
    ]
    return [it for it in inherited if names(draft.outcome, it)]
