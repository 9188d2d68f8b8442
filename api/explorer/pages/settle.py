"""The forms that answer the inbox. Each is about what the person saw, and is refused if that has changed."""

import json
from typing import Any

from ....contract.decisions import AmendRequest, OutcomeRequest, ReaffirmRequest, SupersedeRequest
from ....contract.lookups import GetRequest
from ....contract.proposals import AcceptRequest, RejectRequest, WithdrawRequest
from ....domain.errors import Malformed, Problem, ValidationFailed
from ....domain.keys import decision_key
from ..visit import Visit
from ..writing import Done, done, seen_record, unchanged, write


def _about_record(visit: Visit) -> dict[str, Any]:
    return {"memory_key": visit.key, "expected_record_id": seen_record(visit)}


def record_outcome(visit: Visit) -> Done:
    text, success = visit.form.get("realized_outcome", ""), visit.form.get("success") or None
    if success is None:
        row = visit.ask(GetRequest, memory_key=visit.key).decision
        if row.review_by and not row.realized_outcome and row.status == "active":
            return _ask_again_later(visit, text)
    said = {"realized_outcome": text, "success": success, "record_id": seen_record(visit)}
    write(visit, OutcomeRequest, **_about_record(visit), **said)
    return done(visit, "The outcome is recorded.", decision_key(visit.key))


def _ask_again_later(visit: Visit, text: str) -> Done:
    """Any outcome would end the wait for one, so this moves the date and keeps the words as a note."""
    if not (date := visit.form.get("review_by")):
        raise ValidationFailed.of([Problem("review_by", "is needed when it is too early to say: pick the next one")])
    write(visit, AmendRequest, **_about_record(visit), review_by=date)
    write(visit, ReaffirmRequest, **_about_record(visit), note=f"Too early to say. {text}".strip(), reasons=[])
    return done(visit, f"It will come back for review on {date}.", decision_key(visit.key))


def reaffirm(visit: Visit) -> Done:
    try:
        shown = json.loads(visit.form.get("reasons", "null"))
    except (ValueError, RecursionError):
        raise Malformed("the form is damaged; send it from its page") from None
    said = {"note": visit.form.get("note"), "seen": visit.form.get("seen"), "reasons": shown}
    write(visit, ReaffirmRequest, **_about_record(visit), **said)
    return done(visit, "The decision is reaffirmed.", decision_key(visit.key))


def _rival(visit: Visit) -> str:
    unchanged(visit, visit.key)
    return unchanged(visit, visit.form.get("other", ""), "other_state").memory_key


def pick(visit: Visit) -> Done:
    write(visit, SupersedeRequest, **_about_record(visit), supersedes=[_rival(visit)])
    return done(visit, "The one that you picked stands, and the other is superseded.", decision_key(visit.key))


def keep_both(visit: Visit) -> Done:
    reasons = [{"code": "possible_conflict", "premise": _rival(visit)}]
    said = {"note": visit.form.get("note"), "seen": visit.form.get("seen"), "reasons": reasons}
    write(visit, ReaffirmRequest, **_about_record(visit), **said)
    return done(visit, "Both decisions stand.", decision_key(visit.key))


def accept(visit: Visit) -> Done:
    answer = write(visit, AcceptRequest, proposal_id=visit.key, seen=visit.form.get("seen"))
    return done(visit, "The proposal is accepted, and in force.", answer.memory_key)


def reject(visit: Visit) -> Done:
    answer = write(visit, RejectRequest, proposal_id=visit.key, reason=visit.form.get("reason", ""))
    return done(visit, "The proposal is rejected. An agent that tries it again is told why.", answer.memory_key)


def withdraw(visit: Visit) -> Done:
    answer = write(visit, WithdrawRequest, proposal_id=visit.key)
    return done(visit, "The proposal is withdrawn.", answer.memory_key)
