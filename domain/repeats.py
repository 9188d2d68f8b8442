"""When a request only repeats an earlier record."""

from typing import Any, cast

from . import keys
from .events import DecisionContent, DecisionRecorded, Event
from .values import Value

_REFERENCES = ("caused_by", "influenced_by", "premises")
_NO_DIFFERENCE = {"run_id", "trace_id", "valid_at", "valid_at_as_written"}
_FINGERPRINTED = sorted(DecisionContent.model_fields.keys() - _NO_DIFFERENCE - {"subject"})


def says_the_same(content: Value, record: Event, apart_from: tuple[str, ...] = ()) -> bool:
    asked, stored = vars(content), vars(record)
    if asked.get("valid_at") not in (None, stored.get("valid_at") or record.at):
        return False
    compared = asked.keys() - _NO_DIFFERENCE - set(apart_from)
    return all(_unordered(asked[name]) == _unordered(stored[name]) for name in compared)


def decides_the_same(content: DecisionContent, record: DecisionRecorded) -> bool:
    """Needs no other stream, so a repeat succeeds even after its premises have gone."""
    if not says_the_same(content, record, apart_from=(*_REFERENCES, "subject")):
        return False
    linked = {link.memory_key for link in record.links}
    return record.subject in keys.spellings(content.subject) and all(
        _as_linked(getattr(content, name), linked) == _as_linked(getattr(record, name), linked) for name in _REFERENCES
    )


def chooses_the_same(one: DecisionContent, other: DecisionContent) -> bool:
    """Their outcomes differ in nothing but letter case, spacing and punctuation that carries no meaning."""
    first, second = (it.outcome or it.reasoning for it in (one, other))
    return first == second or (keys.fold(first), keys.signs(first)) == (keys.fold(second), keys.signs(second))


def fingerprint(content: DecisionContent) -> int:
    """The same for any two that say the same, so that a repeat is found without comparing it with every other."""
    fields = vars(content)
    return hash(tuple(_unordered(fields[name]) for name in _FINGERPRINTED))


def text_digits(content: Value, record_id: str) -> int:
    """Twelve bits of the main text: enough to tell a replay from a new text, and too few to recover one."""
    words = (getattr(content, name, "") for name in ("scenario", "reasoning", "outcome", "value", "source", "why"))
    return int(keys.digest(record_id, *words)[:3], 16)


def person_digits(user_id: str, record_id: str) -> int:
    """For an erased memory or link. Its short text could be guessed, and others may well write the same."""
    return int(keys.digest(record_id, "person", user_id)[:3], 16)


def _as_linked(references: tuple[str, ...], linked: set[str]) -> set[str]:
    return {next((key for key in keys.spellings(name) if key in linked), name) for name in references}


def _unordered(value: Any) -> Any:
    if isinstance(value, dict):  # as text, since Python takes true for 1
        return frozenset((name, repr(it)) for name, it in cast(dict[str, Any], value).items())
    return frozenset(cast(tuple[str, ...], value)) if isinstance(value, tuple) else value
