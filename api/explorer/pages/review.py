"""The inbox: proposals to accept or reject, conflicts to settle, and decisions in doubt."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ....contract.proposals import ProposalRow, ProposalsAnswer, ProposalsRequest
from ....contract.review import Reason, ReviewItem, ReviewRequest
from ....contract.rows import DecisionFields, DecisionRow
from ....domain.errors import Problem, ValidationFailed
from ..labels import REASONS
from ..visit import Page, Visit
from . import filters

_PAGE = 20
_CONFLICT = "possible_conflict"
_TRAYS = ("proposals", "conflicts", "doubt")


class Tray(NamedTuple):
    items: list[Any]
    cursor: str | None
    seen: int  # the position that it was read at, which its forms send back


class Doubt(NamedTuple):
    decision: DecisionRow
    reasons: list[Reason]


class Pair(NamedTuple):
    earlier: DecisionRow | None
    later: DecisionRow
    rejected: list[ProposalRow]  # where there is no earlier decision, the proposals that it may repeat


def inbox(visit: Visit) -> Page:
    chosen = filters.asked(visit, ("code", "category", "decision_maker"))
    show = visit.param("show") or {"": "", _CONFLICT: "conflicts"}.get(visit.param("code"), "doubt")
    if show not in ("", *_TRAYS):
        raise ValidationFailed.of([Problem("show", f"must be one of {', '.join(_TRAYS)}")])
    paging = {"limit": _PAGE, "cursor": visit.cursor if show else ""}

    def passes(*rows: DecisionFields) -> bool:
        names = chosen.keys() - {"code"}
        return any(all(getattr(row, it).casefold() == chosen[it].casefold() for it in names) for row in rows)

    trays: dict[str, Tray] = {}
    if show in ("", "proposals"):
        tray = described(visit, visit.ask(ProposalsRequest, **paging))
        trays["proposals"] = tray._replace(items=[it for it in tray.items if passes(it)])
    if show in ("", "conflicts"):
        tray = _conflicts(visit, **paging)
        trays["conflicts"] = tray._replace(items=[it for it in tray.items if passes(it.earlier or it.later, it.later)])
    if show in ("", "doubt"):
        trays["doubt"] = _doubt(visit, **paging, **chosen)
    values = {
        "trays": trays,
        "show": show,
        "is_filtered": bool(chosen),
        "codes": [(code, name) for code, (name, _) in REASONS.items()],
        "suggestions": filters.suggestions(visit),
    }
    return Page("review.html", values)


def about(visit: Visit, row: DecisionRow) -> dict[str, Any]:
    """The inbox's items that concern one decision."""
    proposals = described(visit, visit.ask(ProposalsRequest, memory_key=row.memory_key, status="any", limit=_PAGE))
    doubt, conflicts = _doubt(visit, memory_key=row.memory_key), _conflicts(visit, memory_key=row.memory_key)
    visit.notices.pop("conflicts_pending", None)  # it concerns the whole inbox, whose page says so
    reasons = [reason for item in doubt.items for reason in item.reasons]
    return {"proposals": proposals, "conflicts": conflicts, "reasons": reasons, "seen": doubt.seen}


def described(visit: Visit, found: ProposalsAnswer) -> Tray:
    visit.describe(key for it in found.proposals for key in (*it.premises, *it.caused_by, *it.influenced_by))
    return Tray(found.proposals, found.next_cursor, found.position)


def _conflicts(visit: Visit, **asked: Any) -> Tray:
    found = visit.ask(ReviewRequest, code=_CONFLICT, **asked)
    known: dict[str, ReviewItem | None] = {item.memory_key: item for item in found.items}
    pairs: dict[frozenset[str], Pair] = {}
    for item in found.items:
        for key in (reason.premise for reason in item.reasons):
            if key not in known:
                known[key] = next(iter(visit.ask(ReviewRequest, code=_CONFLICT, memory_key=key).items), None)
            rival = known[key] if key != item.memory_key else None
            # Two decisions name each other. A reason that is not returned is about a proposal under that key.
            if rival and any(reason.premise == item.memory_key for reason in rival.reasons):
                older, newer = sorted((item.decision, rival.decision), key=lambda row: row.position)
                pair = Pair(older, newer, [])
            else:
                rejected = visit.ask(ProposalsRequest, memory_key=key, status="rejected", limit=_PAGE).proposals
                pair = Pair(None, item.decision, rejected)
            pairs.setdefault(frozenset((item.memory_key, key)), pair)
    return Tray(list(pairs.values()), found.next_cursor, found.position)


def _doubt(visit: Visit, **asked: Any) -> Tray:
    found = visit.ask(ReviewRequest, **asked)
    items = [Doubt(it.decision, _but_conflicts(it.reasons)) for it in found.items]
    visit.describe(key for item in items for reason in item.reasons for key in (reason.premise, *reason.path))
    return Tray([item for item in items if item.reasons], found.next_cursor, found.position)


def _but_conflicts(reasons: Iterable[Reason]) -> list[Reason]:
    """Those are shown side by side, and reaffirming one side must not settle them."""
    return [reason for reason in reasons if reason.code != _CONFLICT]
