"""How the pages word things: titles, dates, counts and the reasons for review."""

import json
import re
import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from ...contract.ledger import EventRow
from ...contract.rows import DecisionFields, DecisionRow
from ...domain.doubt import ReasonCode
from ...domain.keys import DECISION_PREFIX
from ...domain.rules import Rule
from ...domain.tags import FILE_TAG, own_tags
from ...domain.values import NOBODY, Scalar
from .markup import plain

# Each code's name, and what it says of the key that gives cause.
REASONS: dict[ReasonCode, tuple[str, str]] = {
    "premise_deleted": ("Premise retired", "was retired"),
    "premise_changed": ("Premise changed", "has changed since"),
    "premise_superseded": ("Premise superseded", "was replaced by another decision"),
    "premise_failed": ("Premise failed", "turned out badly"),
    "premise_held": ("Premise held", "is graded held"),
    "premise_refused": ("Premise refused", "is graded refused"),
    "upstream_in_doubt": ("Doubt upstream", "is itself in doubt"),
    "outcome_overdue": ("Outcome overdue", "has passed its review date with no outcome"),
    "overturned_other": ("Overturned another", "replaced another maker's decision without naming it"),
    "possible_conflict": ("Possible conflict", "seems to say otherwise"),
    "confirmed_conflict": ("Confirmed conflict", "says otherwise"),
}

# What the author of each kind of event did.
DEEDS = {
    "DecisionRecorded": "Recorded",
    "Reverted": "Brought back",
    "RevertExplained": "Revert explained",
    "Amended": "Amended",
    "OutcomeRealized": "Outcome reported",
    "Reaffirmed": "Reaffirmed",
    "Superseded": "Superseded",
    "Proposed": "Proposed",
    "ProposalAccepted": "Proposal accepted",
    "ProposalRejected": "Proposal rejected",
    "ProposalWithdrawn": "Proposal withdrawn",
    "ConflictSettled": "Conflict settled",
    "MemorySet": "Recorded",
    "Linked": "Linked",
    "LinkCut": "Link removed",
    "Deleted": "Retired",
    "Redacted": "Text redacted",
    "Unreadable": "Unreadable",
}
_HEADLINE = 140
_SENTENCE_END = re.compile(r"(?<=\w\w[.?!])(?<!\bvs\.)(?<!\bcf\.)(?<!\betc\.)(?<!\bNo\.)\s+(?=[A-Z])", re.A)
_SHORTEST_SENTENCE = 20
_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE)


def shorten(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    head = text[:most]
    return (head.rpartition(" ")[0] if " " in head[most // 2 :] else head).rstrip() + "…"


def headline(text: str) -> str:
    """The first line, or if that is long its first sentence, or else as much as fits."""
    line = text.strip().partition("\n")[0].rstrip()
    end = _SENTENCE_END.search(line, _SHORTEST_SENTENCE, _HEADLINE) if len(line) > _HEADLINE else None
    return line[: end.start()] if end else shorten(line, _HEADLINE)


def after_headline(text: str) -> str:
    """What the headline leaves unsaid: all of the text, if it had to stop in mid-sentence."""
    return text.strip().removeprefix(headline(text)).lstrip(" \n")


def short_key(key: str) -> str:
    return key.removeprefix(DECISION_PREFIX)


def key_tail(key: str) -> str:
    """For narrow places. The keys of one folder's ADRs differ only in their file names."""
    return re.split("[/:]", key)[-1] if key.startswith(DECISION_PREFIX + "adr:") else short_key(key)


def without_automatic(tags: list[str], category: str) -> list[str]:
    return list(own_tags(tags, category))


def maker(row: DecisionRow) -> str:
    """Empty if nobody is named. A file that names nobody is recorded as its importer's, who did not decide it."""
    is_importer = row.source_class == "imported" and row.decision_maker == row.recorded_by.agent
    return "" if is_importer or row.decision_maker == NOBODY else row.decision_maker


def owning_file(row: DecisionFields) -> str:
    """The path of the file that holds this decision, if one does."""
    return row.source_resource_id if FILE_TAG in row.tags and not (row.one_off or row.user_id) else ""


def markup_file(row: DecisionFields) -> str:
    """The path of the file that its text was read from. Text that was typed has none, wherever it was saved."""
    return row.source_resource_id if row.source_class == "imported" else ""


def status_in_words(status: str) -> str:
    return "retired" if status == "deleted" else status


def rule_in_words(rule: Rule) -> str:
    parts = {
        f"{rule.language} {rule.kind}: ".lstrip(): rule.pattern,
        "in ": ", ".join(rule.files),
        "except ": ", ".join(rule.except_),
        "because: ": rule.message,
    }
    return " · ".join(label + text for label, text in parts.items() if text)


def scalar(value: Scalar) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def condition(name: str, value: Scalar) -> str:
    """The attribute filter that finds this value."""
    if re.search(r'[=<>!;"{]| in ', name):
        return json.dumps({name: value}, ensure_ascii=False)
    return f"{name}={json.dumps(value, ensure_ascii=False)}"


def is_web_address(text: str) -> bool:
    """Only these become links."""
    return _WEB_ADDRESS.fullmatch(text) is not None


def day(moment: datetime) -> str:
    return moment.astimezone(UTC).date().isoformat()


def second(moment: datetime) -> str:
    return f"{day(moment)} {moment.astimezone(UTC):%H:%M:%S} UTC"


def percent(share: float) -> str:
    return f"{_rounded(share) * 100:.0f}%"


def hundredths(number: float) -> str:
    return str(_rounded(number))


def _rounded(number: float) -> Decimal:
    """Halves go up. A float's own formatting sends 0.125 down and 0.135 up."""
    return Decimal(repr(number)).quantize(Decimal("0.01"), ROUND_HALF_UP)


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
    filled = {name: value for name, value in fields.items() if value not in (None, "", NOBODY, [], {})}
    return json.dumps(filled, indent=2, ensure_ascii=False)


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(shorten, headline, after_headline, short_key, key_tail, is_web_address, plain),
        *(owning_file, markup_file, rule_in_words, status_in_words),
        *(day, second, percent, hundredths, counted, spaced, as_json, without_automatic, scalar, condition, maker),
    )
}
