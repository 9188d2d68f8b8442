"""The inbox: proposals to accept or reject, conflicts to settle, and decisions in doubt. Each tray pages by itself."""

from typing import Any, NamedTuple

from ....contract.proposals import ProposalRow, ProposalsAnswer, ProposalsRequest
from ....contract.review import ConflictsRequest, ImpactRequest, Reason, ReviewItem, ReviewRequest
from ....contract.rows import DecisionRow, RecordRow
from ....domain.errors import Problem, ValidationFailed
from ....domain.keys import spellings
from ..changes import Change, changes
from ..labels import REASONS, owning_file
from ..timeline import record_at
from ..visit import Page, Visit
from . import filters

_PAGE = 20
_CONFLICTS = ("possible_conflict", "confirmed_conflict")
_RESTS_ON = ("premises", "caused_by", "influenced_by")
_TRAYS = ("proposals", "conflicts", "doubt")


class Tray(NamedTuple):
    items: list[Any]
    cursor: str | None


class Card(NamedTuple):
    """A proposal, with all that bears on accepting it."""

    row: ProposalRow
    changes: list[Change]
    rests_on: list[str]
    rejected_before: list[ProposalRow]
    file: str  # which accepting it would have to edit
    is_whole: bool  # it has lost neither its text nor a premise, so it can be accepted

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys([self.row.memory_key, *self.row.supersedes, *self.rests_on]))


class Doubt(NamedTuple):
    decision: DecisionRow
    reasons: list[Reason]
    overturned: RecordRow | None

    @property
    def keys(self) -> list[str]:
        return [key for reason in self.reasons for key in (reason.premise, *reason.path[:1]) if key]


def inbox(visit: Visit) -> Page:
    chosen, code = filters.given(visit, ("category", "decision_maker")), visit.param("code")
    show = visit.param("show") or ("conflicts" if code in _CONFLICTS else code and "doubt")
    if show not in ("", *_TRAYS):
        raise ValidationFailed.of([Problem("show", f"must be one of {', '.join(_TRAYS)}")])
    asked = chosen | {"limit": _PAGE, "cursor": visit.live_cursor if show else ""}
    trays: dict[str, Tray] = {}
    if show in ("", "proposals"):
        trays["proposals"] = cards(visit, visit.ask(ProposalsRequest, **asked))
    if show in ("", "conflicts"):
        trays["conflicts"] = _conflicts(visit, **asked)
    if show in ("", "doubt"):
        trays["doubt"] = _doubt(visit, code=code, **asked)
    values = {
        "trays": trays,
        "show": show,
        "is_filtered": bool(chosen or code),
        "codes": [(code, name) for code, (name, _) in REASONS.items() if code not in _CONFLICTS],
        "suggestions": filters.suggestions(visit),
    }
    return Page("review.html", values)


def about(visit: Visit, row: DecisionRow) -> dict[str, Any]:
    """The inbox's items that concern one decision."""
    proposals = cards(visit, visit.ask(ProposalsRequest, replaces=row.memory_key, limit=_PAGE))
    doubt, conflicts = _doubt(visit, memory_key=row.memory_key), _conflicts(visit, memory_key=row.memory_key)
    visit.notices.pop("conflicts_pending", None)  # it concerns the whole inbox, whose page says so
    return {"proposals": proposals, "conflicts": conflicts, "doubt": next(iter(doubt.items), Doubt(row, [], None))}


def cards(visit: Visit, found: ProposalsAnswer) -> Tray:
    return Tray([card(visit, row) for row in found.proposals], found.next_cursor)


def card(visit: Visit, row: ProposalRow) -> Card:
    named = [key for name in _RESTS_ON for key in getattr(row, name)]
    visit.describe(key for reference in named for key in spellings(reference))
    is_open = row.status == "open"
    old = record_at(visit, row.memory_key) if is_open else None
    rejected = visit.ask(ProposalsRequest, memory_key=row.memory_key, status="rejected").proposals if is_open else []
    row = row.model_copy(update={name: list(map(visit.key_meant, getattr(row, name))) for name in _RESTS_ON})
    premises_stand = all(key in visit.briefs and visit.briefs[key].status != "deleted" for key in row.premises)
    rests_on, is_whole = list(map(visit.key_meant, named)), premises_stand and not row.redacted
    return Card(row, changes(old, row), rests_on, rejected, file_to_edit(row), is_whole)


def file_to_edit(proposal: ProposalRow) -> str:
    return next((path for row in (*proposal.replaces, proposal) if (path := owning_file(row))), "")


def _conflicts(visit: Visit, **asked: Any) -> Tray:
    found = visit.ask(ConflictsRequest, **asked)
    sides = {row.memory_key for pair in found.conflicts for row in (pair.decision, pair.other) if row}
    resting = {key: visit.ask(ImpactRequest, memory_key=key, limit=5) for key in sides}
    return Tray([(pair, resting) for pair in found.conflicts], found.next_cursor)


def _doubt(visit: Visit, **asked: Any) -> Tray:
    found = visit.ask(ReviewRequest, conflicts="none", **asked)  # those have their own tray
    visit.describe(key for item in found.items for reason in item.reasons for key in (reason.premise, *reason.path))
    return Tray([Doubt(it.decision, it.reasons, _overturned(visit, it)) for it in found.items], found.next_cursor)


def _overturned(visit: Visit, item: ReviewItem) -> RecordRow | None:
    overturns = any(reason.code == "overturned_other" for reason in item.reasons)
    return record_at(visit, item.memory_key, item.decision.position - 1) if overturns else None
