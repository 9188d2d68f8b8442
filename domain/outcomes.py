"""Looking back on a decision: how it turned out, and whether it still holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypedDict

from .commands import Command, CommandContext, guard_expected, guard_seen, guard_write
from .errors import NotFound, PreconditionFailed
from .events import DecisionRecorded, OutcomeRealized, Reaffirmed
from .ownership import guard_owner
from .rights import guard_change, not_yours, wrote
from .streams import StreamState
from .values import Scalar, SeenReason

_CREDITED_CHARACTERS = 1_000  # of a run's keys that an outcome repeats


class OutcomeResult(TypedDict):
    memory_key: str
    record_id: str
    memories_credited: int


@dataclass(frozen=True, slots=True)
class RealizeOutcome(Command):
    key: str
    realized_outcome: str
    success: bool | None = None
    written_by: str | None = None
    record_id: str | None = None
    expected_record_id: str | None = None
    metrics: Mapping[str, Scalar] = field(default_factory=dict[str, Scalar])
    trace_id: str = ""

    def keys_read(self) -> Sequence[str]:
        return [self.key]

    def decide(self, context: CommandContext) -> OutcomeResult:
        stream = context.key(self.key)
        record_id = self.record_id or _active_decision(self.key, stream).record_id
        if record_id not in stream.records or stream.status == "deleted":
            raise NotFound(f"{self.key} is deleted or has no record {record_id}; see decision.history")
        record_id = stream.last_restatement(record_id)
        state = stream.records[record_id]
        if self.written_by not in (None, state.agent):
            raise NotFound(
                f"{self.key} was not written by agent {self.written_by!r}; "
                'leave agent out to match any, or send agent: "*" if your client fills it in'
            )
        self._guard(context, stream, record_id)

        run = context.run(state.run_id).completed if state.run_id and self.success is not None else None
        credited = run.memories_used if run else ()
        fields = {
            "memory_key": self.key,
            "record_id": record_id,
            "realized_outcome": self.realized_outcome,
            "success": self.success,
            "verdict": state.verdict if self.success is None else self.success,
            "credited": credited if sum(map(len, credited)) <= _CREDITED_CHARACTERS else (),
            "credited_at": run.position if run and credited else 0,
            "metrics": self.metrics,
            "trace_id": self.trace_id,
        }
        context.emit(OutcomeRealized, fields)
        if self.record_id is None and any(other != record_id for other in stream.without_outcome):
            context.warn(
                "earlier_record_without_outcome",
                "this went to the latest record, and an earlier one has no outcome; give record_id to pick",
            )
        return {"memory_key": self.key, "record_id": record_id, "memories_credited": len(credited)}

    def _guard(self, context: CommandContext, stream: StreamState, record_id: str) -> None:
        author, judged_by = context.author, stream.records[record_id].judged_by
        if record_id == stream.record_ids[-1]:
            guard_write(context, stream, self.expected_record_id)
        elif earlier := context.event_of(record_id):
            guard_owner(author, self.key, earlier.user_id, is_deliberate=self.expected_record_id is not None)
            guard_expected(stream, self.expected_record_id)
            if record_id in stream.lost_records and self.expected_record_id is None:
                raise PreconditionFailed("that record was redacted; to write on purpose, give expected_record_id")
        if author.is_proposer and judged_by and not wrote(author, judged_by):
            raise not_yours("replace the verdict on", self.key)


class ReaffirmResult(TypedDict):
    memory_key: str
    record_id: str


@dataclass(frozen=True, slots=True)
class Reaffirm(Command):
    key: str
    note: str = ""
    expected_record_id: str | None = None
    seen: int | None = None
    reasons: tuple[SeenReason, ...] | None = None

    def keys_read(self) -> Sequence[str]:
        return [self.key]

    def decide(self, context: CommandContext) -> ReaffirmResult:
        stream = context.key(self.key)
        record = _active_decision(self.key, stream)
        guard_change(context.author, stream, "reaffirm")
        guard_write(context, stream, self.expected_record_id)
        guard_seen(context, self.seen)
        if self.seen is not None and record.position > self.seen:
            raise PreconditionFailed(
                f"{self.key} has a newer record than at position {self.seen}; read it, then reaffirm",
                latest_record_id=record.record_id,
            )
        context.emit_about(Reaffirmed, record, note=self.note, seen=self.seen, reasons=self.reasons)
        return {"memory_key": self.key, "record_id": record.record_id}


def known_decision(key: str, stream: StreamState) -> DecisionRecorded:
    if stream.decision is None:
        raise NotFound(f"memory_key {key} is no decision in this namespace; decision.list shows those there are")
    return stream.decision


def _active_decision(key: str, stream: StreamState) -> DecisionRecorded:
    record = known_decision(key, stream)
    if stream.status != "active":
        raise NotFound(f"memory_key {key} is {stream.status}, not active; see decision.history")
    return record
