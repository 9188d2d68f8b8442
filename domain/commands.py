"""A command, and the context in which it decides: the ledger as it stands, a time, and a place in the log."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

from . import keys
from .errors import PreconditionFailed
from .events import Event, Record
from .ownership import guard_owner, is_out_of_reach, owner_of
from .repeats import person_digits, text_digits
from .streams import StreamState
from .values import Author, Value

Result = Mapping[str, Any]  # each command narrows it to a TypedDict
_SIGNATURE = Author._fields[: Author._fields.index("token_name") + 1]  # what every event says of its author
E = TypeVar("E", bound=Event)
R = TypeVar("R", bound=Record)


class Quotation(NamedTuple):
    """A result quotes a record's text. Once that is redacted, a stored copy of the result takes these fields."""

    record_id: str
    redacted_fields: dict[str, Any]


class Streams(Protocol):
    def stream(self, stream_id: str) -> StreamState: ...

    def event_at(self, space: str, position: int) -> Event | None: ...


class CommandContext:
    """Collects what a command emits. Nothing evolves until the command has returned."""

    def __init__(self, streams: Streams, author: Author, at: datetime, position: int, receipt: str = "") -> None:
        self.streams, self.author, self.at, self.receipt = streams, author, at, receipt
        self.position = position  # of the namespace's last event, this command's included
        self.space = keys.space_id(author.org, author.namespace)
        self.events: list[Event] = []
        self.warnings: list[dict[str, str]] = []
        self.quotation: Quotation | None = None

    @property
    def next_record_id(self) -> str:
        return keys.record_id(self.space, self.at, self.position + 1)

    def event_of(self, record_id: str) -> Event | None:
        """The event that made a record or a proposal."""
        position = keys.position_of(record_id)
        event = self.streams.event_at(self.space, position) if position else None
        return event if event and event.record_id == record_id else None

    def key(self, key: str) -> StreamState:
        return self.streams.stream(keys.key_id(self.space, key))

    def run(self, run_id: str) -> StreamState:
        return self.streams.stream(keys.run_stream_id(self.space, run_id))

    def named(self, reference: str) -> StreamState:
        """The stream that a reference means, with or without its `decision:`; empty if there is none."""
        for key in keys.spellings(reference):
            if (stream := self.key(key)).latest:
                return stream
        return StreamState()

    def resolve(self, reference: str) -> StreamState:
        """The same, for something to rest on or to link to. What the author may not reach does not exist."""
        stream = self.named(reference)
        return StreamState() if is_out_of_reach(self.author, owner_of(stream)) else stream

    def emit(self, event_type: type[E], fields: dict[str, Any]) -> E:
        self.position += 1
        stamp = {"position": self.position, "at": self.at, "receipt": "" if self.events else self.receipt}
        stamp["by_proposer"] = self.author.is_proposer
        event = event_type.model_validate(dict(zip(_SIGNATURE, self.author, strict=False)) | fields | stamp)
        self.events.append(event)
        return event

    def emit_record(self, event_type: type[R], key: str, after: StreamState, fields: dict[str, Any]) -> R:
        identity = {
            "memory_key": key,
            "record_id": self.next_record_id,
            "version": after.latest.version + 1 if after.latest else 1,
            "previous_record_id": after.latest.record_id if after.latest else "",
        }
        return self.emit(event_type, fields | identity)

    def emit_about(self, event_type: type[E], record: Record, **fields: Any) -> E:
        return self.emit(event_type, {"memory_key": record.memory_key, "record_id": record.record_id, **fields})

    def warn(self, code: str, message: str) -> None:
        """Replies are stored for retries, so a warning may quote keys but never free text."""
        if (warning := {"code": code, "message": message}) not in self.warnings:
            self.warnings.append(warning)


class Command(ABC):
    copies_text: ClassVar[bool] = False  # its events may be far larger than its request

    @abstractmethod
    def keys_read(self) -> Sequence[str]:
        """The keys to fetch ahead, along with those of the commands that share its commit."""

    @abstractmethod
    def decide(self, context: CommandContext) -> Result:
        """Emit events and return the answer's fields, or raise a LedgerError."""


def guard_expected(stream: StreamState, expected_record_id: str | None) -> None:
    latest = _last_written(stream)
    if expected_record_id is not None and expected_record_id != latest:
        raise PreconditionFailed(
            f"expected_record_id is {expected_record_id}, but the key's latest record is {latest or 'none'}; "
            "read it, then write again",
            latest_record_id=latest,
        )


def guard_write(context: CommandContext, stream: StreamState, expected_record_id: str | None) -> None:
    """For a write that follows on the key's latest record, such as an amendment."""
    guard_owner(context.author, stream.key, owner_of(stream), is_deliberate=expected_record_id is not None)
    guard_expected(stream, expected_record_id)
    if stream.redacted and expected_record_id is None:
        raise _redacted("the key's latest record was redacted", _last_written(stream))


def guard_new_text(
    context: CommandContext, stream: StreamState, content: Value, expected_record_id: str | None
) -> None:
    """A replay must not bring redacted text back. Where a redaction left no digits, any write may be one."""
    for record_id, digits in stream.lost_records.items() if expected_record_id is None else ():
        if digits in (None, text_digits(content, record_id), person_digits(context.author.user_id, record_id)):
            raise _redacted("text under this key was redacted", _last_written(stream))


def guard_seen(context: CommandContext, seen: int | None) -> None:
    if seen is not None and seen > context.position:
        raise PreconditionFailed(f"seen is {seen}, but the log ends at {context.position}; give a read's position")


def guard_not_older(stream: StreamState, valid_at: datetime | None, expected_record_id: str | None) -> None:
    newer: datetime | None = getattr(stream.latest, "valid_at", None)
    if valid_at and newer and valid_at < newer and stream.status == "active" and expected_record_id is None:
        raise PreconditionFailed(
            f"this is in effect from {valid_at:%Y-%m-%d}, and would replace a record of {newer:%Y-%m-%d} under "
            f"{stream.key}; to do that on purpose, give expected_record_id {_last_written(stream)}",
            latest_record_id=_last_written(stream),
        )


def _last_written(stream: StreamState) -> str | None:
    """The key's latest record or, where it has none, its last redacted proposal."""
    if stream.latest:
        return stream.latest.record_id
    return max(stream.lost_records, key=lambda record_id: keys.position_of(record_id) or 0, default=None)


def _redacted(cause: str, latest: str | None) -> PreconditionFailed:
    return PreconditionFailed(
        f"{cause}, and a replay must not bring its text back; to write on purpose, give expected_record_id {latest}",
        latest_record_id=latest,
        redacted=True,
    )
