"""A command, and the turn in which it decides: the ledger as it stands, a time, and a place in the log."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Protocol, TypeVar

from . import keys
from .errors import PreconditionFailed
from .events import Event, Record
from .streams import StreamState
from .values import Author

Result = dict[str, Any]
E = TypeVar("E", bound=Event)
R = TypeVar("R", bound=Record)


class Streams(Protocol):
    def stream(self, stream_id: str) -> StreamState: ...

    def event_at(self, space: str, position: int) -> Event | None: ...


class CommandContext:
    """Collects what a command emits. Nothing evolves until the command has returned."""

    def __init__(self, streams: Streams, author: Author, at: datetime, position: int, receipt: str = "") -> None:
        self.streams, self.author, self.at, self.receipt = streams, author, at, receipt
        self.position = position  # of the namespace's last event, this turn's included
        self.space = keys.space_id(author.org, author.namespace)
        self.events: list[Event] = []
        self.warnings: list[dict[str, str]] = []

    def key(self, key: str) -> StreamState:
        return self.streams.stream(keys.key_id(self.space, key))

    def run(self, run_id: str) -> StreamState:
        return self.streams.stream(keys.run_stream_id(self.space, run_id))

    def resolve(self, reference: str) -> StreamState:
        """The stream that a reference means, with or without its `decision:`; empty if there is none."""
        for key in keys.spellings(reference):
            if (stream := self.key(key)).latest:
                return stream
        return StreamState()

    def emit(self, event_type: type[E], fields: dict[str, Any]) -> E:
        self.position += 1
        stamp = {"position": self.position, "at": self.at, "receipt": "" if self.events else self.receipt}
        event = event_type.model_validate(fields | self.author._asdict() | stamp)
        self.events.append(event)
        return event

    def emit_record(self, event_type: type[R], key: str, after: StreamState, fields: dict[str, Any]) -> R:
        identity = {
            "memory_key": key,
            "record_id": keys.record_id(self.space, self.at, self.position + 1),
            "version": after.latest.version + 1 if after.latest else 1,
            "previous_record_id": after.latest.record_id if after.latest else "",
        }
        return self.emit(event_type, fields | identity)

    def emit_about(self, event_type: type[E], record: Record, **fields: Any) -> E:
        return self.emit(event_type, {"memory_key": record.memory_key, "record_id": record.record_id, **fields})

    def warn(self, code: str, message: str) -> None:
        """Replies are stored for retries, so a warning may quote keys but never free text."""
        self.warnings.append({"code": code, "message": message})


class Command(ABC):
    @abstractmethod
    def keys_read(self) -> Sequence[str]:
        """The keys to fetch ahead, along with those of the commands that share its commit."""

    @abstractmethod
    def decide(self, context: CommandContext) -> Result:
        """Emit events and return the answer's fields, or raise a LedgerError."""


def guard_write(stream: StreamState, expected_record_id: str | None) -> None:
    latest = stream.latest.record_id if stream.latest else None
    if expected_record_id is not None and expected_record_id != latest:
        raise PreconditionFailed(
            f"expected_record_id is {expected_record_id}, but the key's latest record is {latest or 'none'}; "
            "read it, then write again",
            latest_record_id=latest,
        )
    if stream.redacted and expected_record_id is None:
        raise PreconditionFailed(
            "the key's latest record was redacted, and a replay must not bring its text back; "
            f"to write on purpose, give expected_record_id {latest}",
            latest_record_id=latest,
            redacted=True,
        )
