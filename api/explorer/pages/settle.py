"""The forms that answer the inbox."""

from datetime import UTC, datetime
from typing import Any

from ....contract.decisions import AmendRequest, OutcomeRequest, ReaffirmRequest, SupersedeRequest
from ....contract.parsing import parse
from ....contract.proposals import AcceptRequest, ProposalsRequest, RejectRequest, WithdrawRequest
from ....contract.review import ConflictsRequest, SettleRequest
from ....domain.errors import PreconditionFailed, Problem, ValidationFailed
from ..visit import Visit
from ..writing import Done, about, as_shown, done, to_change, write
from .review import file_to_edit


def record_outcome(visit: Visit) -> Done:
    text, verdict = visit.form.get("realized_outcome", ""), visit.form.get("success")
    if verdict == "later":
        return _ask_again_later(visit, text)
    row = as_shown(visit, visit.key)
    said = {"realized_outcome": text, "success": None if verdict in ("", "neither") else verdict}
    write(visit, OutcomeRequest, about(row) | said | {"record_id": row.record_id})
    return done(visit, "The outcome is recorded.", row.memory_key)


def _ask_again_later(visit: Visit, text: str) -> Done:
    """Any outcome would end the wait for one, so this moves the date and keeps the words as a note."""
    row = to_change(visit, visit.key)
    moved = about(row) | {"review_by": visit.form.get("review_by", "")}
    if not (date := parse(AmendRequest, moved).review_by) or date <= datetime.now(UTC):
        raise ValidationFailed.of([Problem("review_by", "must be a day to come, when it is too early to say")])
    note = about(row) | {"note": f"Too early to say. {text}".strip(), "reasons": list[str]()}
    write(visit, ReaffirmRequest, note, first=[(AmendRequest, moved)])
    return done(visit, f"It will come back for review on {date:%Y-%m-%d}.", row.memory_key)


def reaffirm(visit: Visit) -> Done:
    row = as_shown(visit, visit.key)
    said = {"note": visit.form.get("note"), "seen": visit.form.seen, "reasons": visit.form.parsed("reasons", list[Any])}
    in_conflict = visit.ask(ConflictsRequest, memory_key=row.memory_key, limit=1).conflicts
    write(visit, ReaffirmRequest, about(row) | said)
    rest = " Its conflict with another is still open, and is settled by itself." if in_conflict else ""
    return done(visit, f"The decision is reaffirmed.{rest}", row.memory_key)


def _verdict(visit: Visit, verdict: str) -> dict[str, Any]:
    other = {name: visit.query[name] for name in ("other", "proposal_id") if name in visit.query}
    return {"memory_key": visit.key, "verdict": verdict, "reason": visit.form.get("reason", "")} | other


def pick(visit: Visit) -> Done:
    winner, loser = as_shown(visit, visit.key), to_change(visit, visit.query.get("other", ""))
    superseding = about(winner) | {"supersedes": [loser.memory_key]}
    write(visit, SupersedeRequest, superseding, first=[(SettleRequest, _verdict(visit, "confirmed"))])
    return done(visit, "The one that you picked stands, and the other is superseded.", winner.memory_key)


def keep_both(visit: Visit) -> Done:
    answer = write(visit, SettleRequest, _verdict(visit, "dismissed"))
    return done(visit, "The conflict is dismissed.", answer.memory_key)


def confirm(visit: Visit) -> Done:
    answer = write(visit, SettleRequest, _verdict(visit, "confirmed"))
    return done(visit, "The conflict is confirmed. Agents are told of it until it is resolved.", answer.memory_key)


def accept(visit: Visit) -> Done:
    shown = visit.ask(ProposalsRequest, proposal_id=visit.key, as_of=visit.form.seen).proposals
    if path := shown and file_to_edit(shown[0]):
        raise PreconditionFailed(f"accepting this changes the file {path}, so accept it in a checkout")
    answer = write(visit, AcceptRequest, {"proposal_id": visit.key, "seen": visit.form.seen})
    return done(visit, "The proposal is accepted, and in force.", answer.memory_key)


def reject(visit: Visit) -> Done:
    answer = write(visit, RejectRequest, {"proposal_id": visit.key, "reason": visit.form.get("reason", "")})
    return done(visit, "The proposal is rejected. An agent that tries it again is told why.", answer.memory_key)


def withdraw(visit: Visit) -> Done:
    answer = write(visit, WithdrawRequest, {"proposal_id": visit.key})
    return done(visit, "The proposal is withdrawn.", answer.memory_key)
