"""Removing free text from history."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import keys
from .commands import Command, CommandContext, Result
from .errors import NotFound
from .events import Redacted


@dataclass(frozen=True, slots=True)
class Redact(Command):
    """Takes one of: a key or link id, for its whole history; a record, with what was said of it; a run."""

    reason: str
    key: str = ""
    record_id: str = ""
    run_id: str = ""

    def keys_read(self) -> Sequence[str]:
        return keys.spellings(self.key)

    def decide(self, context: CommandContext) -> Result:
        stream = context.run(self.run_id) if self.run_id else context.resolve(self.key or self._key_of_record(context))
        if not stream.length:
            raise NotFound(f"{self.key or self.run_id!r} is not in this namespace")
        key = stream.latest.memory_key if stream.latest else ""
        positions = [at for at, record_id in stream.texts.items() if self.record_id in ("", record_id)]
        if positions:
            target = {"memory_key": key, "record_id": self.record_id, "run_id": self.run_id}
            context.emit(Redacted, target | {"positions": positions, "reason": self.reason})
        return {"memory_key": key, "redacted": len(positions)}

    def _key_of_record(self, context: CommandContext) -> str:
        position = keys.position_of(self.record_id)
        event = context.streams.event_at(context.space, position) if position else None
        if event is None or event.record_id != self.record_id:
            raise NotFound(f"record_id {self.record_id!r} is not in this namespace; see decision.history")
        return event.memory_key
