"""Removing free text from history."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from . import keys
from .commands import Command, CommandContext
from .errors import AuthInsufficient, NotFound, PreconditionFailed
from .events import DecisionContent, Event, Redacted
from .repeats import person_digits, text_digits
from .streams import StreamState
from .values import NOBODY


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
    kind: str = ""  # which is meant, where a memory and a decision have one name

    def keys_read(self) -> Sequence[str]:
        return [self.edge_id] if self.edge_id else keys.spellings(self.key)

    def decide(self, context: CommandContext) -> RedactResult:
        stream = self._stream(context)
        positions = _about(stream, [self.record_id]) if self.record_id else list(stream.texts)
        fields: dict[str, Any] = {"run_id": self.run_id, "record_id": self.record_id, "reason": self.reason}
        # The key stays in use, so its next write must not need expected_record_id.
        if self.record_id and not (stream.latest and stream.latest.position in positions):
            fields["replay_digits"] = [
                (it.position, text_digits(it, it.record_id)) for it in _made(context, stream, positions)
            ]
        if context.author.user_is_bound:
            _guard_own(context, stream, positions)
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
        found = [it for it in named if it.length and self.kind in ("", _kind_of(it))]
        if len(found) > 1:
            both = f"{self.key!r} names both a {_kind_of(found[0])} and a decision"
            raise PreconditionFailed(f"{both}; give kind: memory, or the key {found[1].key}")
        if found:
            return found[0]
        raise NotFound(f"{self.key or self.run_id!r} is not in this namespace")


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
            digits = [(it.position, _replay_digits(it)) for it in _made(context, stream, positions)]
            _redact(context, stream, positions, {"run_id": self.run_id, "reason": self.reason, "replay_digits": digits})
        return {"positions": positions}


def _kind_of(stream: StreamState) -> str:
    return "decision" if stream.key.startswith(keys.DECISION_PREFIX) else "memory"


def _replay_digits(record: Event) -> int:
    if isinstance(record, DecisionContent) or record.user_id == NOBODY:
        return text_digits(record, record.record_id)
    return person_digits(record.user_id, record.record_id)


def _made(context: CommandContext, stream: StreamState, positions: list[int]) -> Iterator[Event]:
    """The records and proposals among these events."""
    record_ids = (stream.texts[at] for at in positions if keys.position_of(stream.texts[at]) == at)
    return filter(None, map(context.event_of, record_ids))


def _guard_own(context: CommandContext, stream: StreamState, positions: list[int]) -> None:
    owners = {it.user_id for it in [*_made(context, stream, positions), *filter(None, [stream.begun])]}
    if owners - {context.author.user_id}:
        raise AuthInsufficient("this token is bound to a user, so it can redact only that person's records")


def _about(stream: StreamState, record_ids: Collection[str]) -> list[int]:
    """The texts of these records, and of the proposals and restored records that hold the same words."""
    first = stream.copied_from
    wanted = {first.get(record_id, record_id) for record_id in record_ids}
    return [at for at, record_id in stream.texts.items() if first.get(record_id, record_id) in wanted]


def _redact(context: CommandContext, stream: StreamState, positions: list[int], fields: dict[str, Any]) -> None:
    if positions:
        context.emit(Redacted, fields | {"memory_key": stream.key, "positions": positions})
