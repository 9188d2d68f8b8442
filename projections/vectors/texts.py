"""The text that a decision or a memory is found by."""

from collections.abc import Iterable
from typing import TypeGuard

from ...domain.events import DecisionRecorded, Event, MemorySet
from ...domain.keys import digest

Findable = DecisionRecorded | MemorySet


def is_findable(event: Event) -> TypeGuard[Findable]:
    return isinstance(event, Findable) and not event.redacted


def fixed_text(record: Findable) -> str:
    """The part of a statement that no amendment changes."""
    if isinstance(record, MemorySet):
        return f"{record.memory_key}: {record.value}"
    return _joined([record.question, record.outcome, record.reasoning if record.scenario else ""])


def statement(record: Findable) -> str:
    return _joined([fixed_text(record), "; ".join(alternatives_of(record))])


def alternatives_of(record: Findable) -> tuple[str, ...]:
    return record.alternatives if isinstance(record, DecisionRecorded) else ()


def statement_digest(record: Findable) -> str:
    """What its vector is filed under. Records that say the same share one."""
    return digest("text" if record.kind == "decision" else record.kind, record.space, statement(record))


def _joined(parts: Iterable[str]) -> str:
    return " ".join(filter(None, parts))
