"""How the pages word things: titles, dates, counts and the reasons for review."""

import json
import re
import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from ...contract.ledger import EventRow
from ...contract.review import ReasonCode
from ...domain.keys import DECISION_PREFIX
from ...domain.values import NOBODY

# Each code's name, and what it says before the key that gives cause.
REASONS: dict[ReasonCode, tuple[str, str]] = {
    "premise_deleted": ("Premise deleted", "It rests on something that was deleted:"),
    "premise_changed": ("Premise changed", "It was decided on an earlier version of"),
    "premise_superseded": ("Premise superseded", "It rests on a decision that was replaced:"),
    "premise_failed": ("Premise failed", "It rests on a decision that turned out badly:"),
    "premise_held": ("Premise held", "It rests on something that is graded held:"),
    "premise_refused": ("Premise refused", "It rests on something that is graded refused:"),
    "upstream_in_doubt": ("Doubt upstream", "It rests on a decision that is itself in doubt:"),
    "outcome_overdue": ("Outcome overdue", "Its review date has passed, and it has no outcome."),
    "overturned_other": ("Overturned another", "It replaced another maker's decision without naming it."),
    "possible_conflict": ("Possible conflict", "Nearly the same question has another answer in"),
}
DONE = {"outcome": "The outcome is recorded.", "reaffirm": "The decision is reaffirmed."}

_SHORT, _HEADLINE = 90, 140
_FIRST_CLAUSE = re.compile(rf"(.{{8,{_HEADLINE}}}?)(?::\s|(?<=[.?!])\s|\n)")
_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE)


def shorten(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    head = text[:most]
    return (head.rpartition(" ")[0] if " " in head[most // 2 :] else head).rstrip() + "…"


def headline(text: str) -> str:
    """A short text whole, or else its first clause."""
    text = text.strip()
    clause = _FIRST_CLAUSE.match(text) if len(text) > _SHORT else None
    return clause[1] if clause else shorten(text, _HEADLINE)


def after_headline(text: str) -> str:
    """What the headline leaves unsaid: all of the text, if it had to stop in mid-sentence."""
    text, title = text.strip(), headline(text)
    return text.removeprefix(title).removeprefix(":").lstrip()


def short_key(key: str) -> str:
    return key.removeprefix(DECISION_PREFIX)


def is_web_address(text: str) -> bool:
    """Only these become links."""
    return _WEB_ADDRESS.fullmatch(text) is not None


def day(moment: datetime) -> str:
    return moment.astimezone(UTC).date().isoformat()


def second(moment: datetime) -> str:
    return f"{day(moment)} {moment.astimezone(UTC):%H:%M:%S} UTC"


def percent(share: float) -> str:
    return f"{share:.0%}"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def spaced(name: str) -> str:
    return name.replace("_", " ")


def shell_options(org: str, namespace: str) -> str:
    """Quoted, since people paste them into a shell."""
    return shlex.join([f"--org={org}"] * bool(org) + [f"--namespace={namespace}"])


def as_json(event: EventRow) -> str:
    """Without its empty fields, which are most of them."""
    fields = event.model_dump(mode="json", exclude={"data", "redacted"}) | event.data
    filled = {name: value for name, value in fields.items() if value not in (None, "", NOBODY, [])}
    return json.dumps(filled, indent=2, ensure_ascii=False)


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(shorten, headline, after_headline, short_key, is_web_address),
        *(day, second, percent, counted, spaced, as_json),
    )
}
