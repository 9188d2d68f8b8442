"""Refusals and warnings in a person's words. The ledger's own are for programs, and name fields and operations."""

import re
from collections.abc import Mapping

from ...domain.errors import AuthInsufficient, LedgerError

_CHANGED = "someone changed this while your page was open, so nothing was written. Look at it again before you save"

_FIELDS = {
    "scenario": "The question",
    "outcome": "The decision",
    "reasoning": "The reasoning",
    "category": "The category",
    "alternatives": "A rejected alternative",
    "decision_maker": "The name under “Decided by”",
    "confidence": "The confidence",
    "premises": "What it rests on",
    "influenced_by": "What informed it",
    "supersedes": "What it replaces",
    "review_by": "The review date",
    "files": "A file pattern",
    "tags": "A tag",
    "realized_outcome": "What happened",
    "success": "The verdict",
    "reason": "The reason",
    "note": "The note",
    "value": "The fact",
    "memory_key": "The key",
    "source": "The source",
    "why": "The reason for the grade",
    "where": "The attribute filter",
    "query": "The search",
    "since": "The first day",
    "until": "The last day",
    "valid_since": "The first day",
    "valid_until": "The last day",
    "grade": "The grade",
}
_NOTICES = {
    "overturned_other": "It overturns a decision that someone else made.",
    "became_proposal": "",  # the page says so itself
    "no_close_precedent": "Nothing in the ledger is close to this. The nearest decisions follow.",
}
_BOUND = re.compile(r"this token is bound to (\w+) (.+); leave", re.DOTALL)
_ROLE = re.compile(r"needs the role (\w+), and .* has (\w+)")
_ADVICE_FOR_PROGRAMS = re.compile(
    r"(?:; |\. (?=For))[^;]*\b(?:(?:decision|memory|ledger)\.[a-z_]+|expected_record_id)\b.*", re.DOTALL
)


def problems(error: LedgerError) -> list[str]:
    if "changed" in error.details:
        return [_CHANGED]
    if isinstance(error, AuthInsufficient) and (bound := _BOUND.match(error.message)):
        return [f"your token opens only the {bound[1]} {bound[2]}"]
    if isinstance(error, AuthInsufficient) and (role := _ROLE.search(error.message)):
        return [f"this needs the role {role[1]}, and your token has the role {role[2]}"]
    listed = [_problem(it["field"], it["message"]) for it in error.details.get("errors", ())]
    return [_ADVICE_FOR_PROGRAMS.sub("", it).removeprefix("memory_key ") for it in listed or [error.message]]


def _problem(field: str, message: str) -> str:
    if label := _FIELDS.get(field.partition(".")[0]):
        said = re.sub(r"^(?:String|Input|List) should", "should", message)
        return f"{label} {said}" if said[:1].islower() else f"{label}: {said}"
    return f"{field}: {message}"


def field_name(name: str) -> str:
    return _FIELDS.get(name, name)


def notices(by_code: Mapping[str, str]) -> list[str]:
    worded = (_NOTICES.get(code, _ADVICE_FOR_PROGRAMS.sub("", message) + ".") for code, message in by_code.items())
    return [notice for notice in worded if notice]
