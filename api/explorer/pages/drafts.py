"""Recording a decision, or deciding one again. What a draft goes against is shown before it is saved."""

from contextlib import suppress
from typing import Any

from ....contract.check import CheckRequest
from ....contract.decisions import RecordRequest
from ....contract.errors import status_of
from ....contract.lookups import GetRequest, HistoryRequest
from ....contract.parsing import parse
from ....contract.proposals import ProposeRequest
from ....contract.rows import DecisionRow
from ....domain.errors import LedgerError, NotFound, PreconditionFailed, Problem, ValidationFailed
from ....domain.keys import derive_key, digest
from .. import messages
from ..visit import Page, Visit
from ..writing import Done, as_lines, done, lines, state_of, write
from . import filters
from .revise import amendable

_TEXTS = ("category", "scenario", "outcome", "reasoning", "decision_maker", "review_by")
_LISTS = ("alternatives", "files", "tags", "premises", "influenced_by")
_CARRIED_OVER = ("subject", "repo", "attributes", "one_off", "source_resource_id")
_REPLACE = "replace "  # a checkbox's name, before the key
_REPEAT = "The ledger has this already, so nothing was written."


def blank(visit: Visit) -> Page:
    return _form(visit, {}, None)


def again(visit: Visit) -> Page:
    found = visit.ask(GetRequest, memory_key=visit.key)
    row = found.decision
    standing = {premise.memory_key for premise in found.premises if premise.status != "deleted"}
    own = visit.ask(HistoryRequest, memory_key=row.memory_key, limit=1).records[0].links
    links = [link for link in own if link.memory_key in standing]
    form = {name: getattr(row, name) for name in ("category", "scenario", "outcome", "reasoning")} | amendable(row)
    form |= {
        "premises": as_lines([link.memory_key for link in links if link.relation != "influenced"]),
        "influenced_by": as_lines([link.memory_key for link in links if link.relation == "influenced"]),
        "review_by": "",
    }
    return _form(visit, form, row)


def save(visit: Visit) -> Page | Done:
    current = visit.ask(GetRequest, memory_key=visit.key).decision if visit.key else None
    try:
        return _save(visit, current)
    except LedgerError as error:
        values = {"problems": messages.problems(error), "has_moved": messages.CHANGED in messages.problems(error)}
        return _form(visit, visit.form, current, **values)._replace(status=status_of(error))


def _save(visit: Visit, current: DecisionRow | None) -> Page | Done:
    if current and visit.form.get("state") != state_of(current):
        raise PreconditionFailed(messages.CHANGED)
    fields = _fields(visit, current)
    draft = parse(RecordRequest, fields)
    key = current.memory_key if current else derive_key(draft.category, draft.scenario)
    if current is None:
        with suppress(NotFound):  # the same question again would replace its answer, unseen
            current = visit.ask(GetRequest, memory_key=key).decision
    texts = {name: fields[name] for name in ("scenario", "outcome", "reasoning")}
    against = visit.ask(CheckRequest, draft=texts | {"memory_key": key}, repo=draft.repo).goes_against
    twin = None if visit.key else current
    warned = digest(*texts.values(), state_of(twin) if twin else "", *sorted(it.memory_key for it in against))
    if visit.form.get("do") == "check" or ((against or twin) and visit.form.get("warned") != warned):
        visit.describe(it.memory_key for it in against)
        return _form(visit, visit.form, current if visit.key else None, against=against, twin=twin, warned=warned)

    fields["expected_record_id"] = current.record_id if current else None
    if visit.form.get("do") == "propose":
        proposal = write(visit, ProposeRequest, **fields)
        return done(visit, "It is proposed, and waits in the review inbox." if proposal.created else _REPEAT, key)
    answer = write(visit, RecordRequest, **fields)
    if answer.proposal_id:
        return done(visit, "It would replace someone else's decision, so it waits in the review inbox.", key)
    return done(visit, "The decision is recorded." if answer.created else _REPEAT, answer.memory_key)


def _fields(visit: Visit, current: DecisionRow | None) -> dict[str, Any]:
    fields: dict[str, Any] = {name: visit.form.get(name, "").strip() for name in _TEXTS}
    fields |= {name: lines(visit, name, getattr(current, name, ())) for name in _LISTS}
    fields["supersedes"] = [name.removeprefix(_REPLACE) for name in visit.form if name.startswith(_REPLACE)]
    if percent := visit.form.get("confidence", "").strip():
        if not (percent.isdecimal() and len(percent) < 4 and 0 < int(percent) <= 100):
            raise ValidationFailed.of([Problem("confidence", "should be a whole number from 1 to 100")])
        fields["confidence"] = int(percent) / 100
    if current:
        fields |= {name: getattr(current, name) for name in ("memory_key", *_CARRIED_OVER)}
    return fields


def _form(visit: Visit, form: dict[str, str], current: DecisionRow | None, **found: Any) -> Page:
    values: dict[str, Any] = {"against": None, "twin": None, "warned": "", "problems": (), "has_moved": False} | found
    return Page("draft.html", values | {"form": form, "current": current, "suggestions": filters.suggestions(visit)})
