"""Looking back on a decision: how it turned out, and whether it still holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from .commands import Command, CommandContext, Result, guard_write
from .errors import NotFound
from .events import DecisionRecorded, OutcomeRealized, Reaffirmed
from .streams import StreamState


@dataclass(frozen=True, slots=True)
class RealizeOutcome(Command):
    key: str
    realized_outcome: str
    success: bool | None = None
    written_by: str | None = None
    record_id: str | None = None
    expected_record_id: str | None = None

    def keys_read(self) -> Sequence[str]:
        return [self.key]

    def decide(self, context: CommandContext) -> Result:
        stream = context.key(self.key)
        record_id = self.record_id or _active_decision(self.key, stream).record_id
        filed = stream.records.get(record_id)
        if filed is None or stream.status == "deleted":
            raise NotFound(f"{self.key} is deleted or has no record {record_id}; see decision.history")
        if self.written_by not in (None, filed.agent):
            raise NotFound(f"{self.key} was not written by agent {self.written_by!r}; leave agent out to match any")
        guard_write(stream, self.expected_record_id)

        run = context.run(filed.run_id).completed if filed.run_id and self.success is not None else None
        credited = run.memories_used if run else ()
        fields = {
            "memory_key": self.key,
            "record_id": record_id,
            "realized_outcome": self.realized_outcome,
            "success": self.success,
            "verdict": filed.verdict if self.success is None else self.success,
            "credited": credited,
        }
        context.emit(OutcomeRealized, fields)
        if self.record_id is None and any(other != record_id for other in stream.without_outcome):
            context.warn(
                "earlier_record_without_outcome",
                "this went to the latest record, and an earlier one has no outcome; give record_id to pick",
            )
        return {"memory_key": self.key, "record_id": record_id, "memories_credited": len(credited)}


@dataclass(frozen=True, slots=True)
class Reaffirm(Command):
    key: str
    note: str = ""
    expected_record_id: str | None = None

    def keys_read(self) -> Sequence[str]:
        return [self.key]

    def decide(self, context: CommandContext) -> Result:
        stream = context.key(self.key)
        record = _active_decision(self.key, stream)
        guard_write(stream, self.expected_record_id)
        context.emit_about(Reaffirmed, record, note=self.note)
        return {"memory_key": self.key, "record_id": record.record_id}


def _active_decision(key: str, stream: StreamState) -> DecisionRecorded:
    if stream.decision is None:
        raise NotFound(f"memory_key {key} is no decision in this namespace; decision.list shows those there are")
    if stream.status != "active":
        raise NotFound(f"memory_key {key} is {stream.status}, not active; see decision.history")
    return stream.decision
