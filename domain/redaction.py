"""Removing free text from history."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from . import keys
from .commands import Command, CommandContext
from .errors import NotFound
from .events import DecisionContent, Event, Linked, Redacted
from .repeats import check_digits
from .streams import StreamState


class RedactResult(TypedDict):
    memory_key: str
    redacted: int


@dataclass(frozen=True, slots=True)
class Redact(Command):
    """Takes one of: a key or a link's id, for its whole history; a record, with what was said of it; a run."""

    reason: str
    key: str = ""
    record_id: str = ""
    run_id: str = ""
    edge_id: str = ""

    def keys_read(self) -> Sequence[str]:
        return [self.edge_id] if self.edge_id else keys.spellings(self.key)

    def decide(self, context: CommandContext) -> RedactResult:
        stream = self._stream(context)
        positions = _about(stream, [self.record_id]) if self.record_id else list(stream.texts)
        fields: dict[str, Any] = {"run_id": self.run_id, "record_id": self.record_id, "reason": self.reason}
        # The key stays in use, so its next write must not need expected_record_id.
        if stream.latest and stream.latest.position not in positions and (record := context.event_of(self.record_id)):
            fields["check_digits"] = None if record.redacted else check_digits(record, self.record_id)
        _redact(context, stream, positions, fields)
        return {"memory_key": stream.key, "redacted": len(positions)}

    def _stream(self, context: CommandContext) -> StreamState:
        if self.record_id:
            if event := context.event_of(self.record_id):
                return context.key(event.memory_key)
            raise NotFound(f"record_id {self.record_id!r} is not in this namespace; see decision.history")
        if self.edge_id:
            if (stream := context.key(self.edge_id)).latest and stream.latest.kind == "link":
                return stream
            raise NotFound(f"edge_id {self.edge_id!r} is no link in this namespace")
        named = [context.run(self.run_id)] if self.run_id else map(context.key, keys.spellings(self.key))
        if stream := next((it for it in named if it.length), None):
            return stream
        raise NotFound(f"{self.key or self.run_id!r} is not in this namespace")


def belongs_to(event: Event, user_id: str | None, subject: str) -> bool:
    """Whether erasing this person, or else this subject, takes the event's text."""
    if user_id:
        return event.user_id == user_id
    if isinstance(event, DecisionContent) and event.subject == subject:
        return True
    return event.memory_key == subject or (isinstance(event, Linked) and subject in (event.from_key, event.to_key))


class EraseResult(TypedDict):
    positions: list[int]


@dataclass(frozen=True, slots=True)
class Erase(Command):
    """Redacts these events of one stream and, for each that made a record or a proposal, all that was said of it."""

    reason: str
    key: str
    run_id: str
    positions: tuple[int, ...]
    dry_run: bool = False

    def keys_read(self) -> Sequence[str]:
        return [self.key]

    def decide(self, context: CommandContext) -> EraseResult:
        stream = context.run(self.run_id) if self.run_id else context.key(self.key)
        named = stream.texts.keys() & self.positions
        records = [stream.texts[at] for at in named if keys.position_of(stream.texts[at]) == at]
        positions = sorted(named.union(_about(stream, records)))
        if not self.dry_run:
            _redact(context, stream, positions, {"run_id": self.run_id, "reason": self.reason})
        return {"positions": positions}


def _about(stream: StreamState, record_ids: Collection[str]) -> list[int]:
    """The texts of these records, and of the proposals and restored records that hold the same words."""
    first = stream.copied_from
    wanted = {first.get(record_id, record_id) for record_id in record_ids}
    return [at for at, record_id in stream.texts.items() if first.get(record_id, record_id) in wanted]


def _redact(context: CommandContext, stream: StreamState, positions: list[int], fields: dict[str, Any]) -> None:
    if positions:
        context.emit(Redacted, fields | {"memory_key": stream.key, "positions": positions})
