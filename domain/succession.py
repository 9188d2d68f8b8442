"""One record taking the place of another. Recording, accepting, reverting and superseding all go through here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

from .commands import Command, CommandContext, Quotation, guard_write
from .errors import PreconditionFailed, Problem, ValidationFailed
from .events import DecisionContent, DecisionRecorded, Superseded
from .references import References, SkippedLink, superseded_streams
from .rights import guard_change
from .streams import StreamState

KEPT_WHEN_LEFT_OUT = ("files", "rules")  # so that deciding again does not switch off the checks by accident


class Replaced(TypedDict):
    record_id: str
    decision_maker: NotRequired[str]
    outcome: NotRequired[str]


class RecordResult(TypedDict):
    memory_key: str
    record_id: str
    created: bool
    superseded_prior: bool
    edges_written: int
    skipped_links: list[SkippedLink]
    replaced: Replaced | None
    proposal_id: NotRequired[str]


def write_record(
    context: CommandContext,
    key: str,
    fields: dict[str, Any],
    references: References,
    event_type: type[DecisionRecorded] = DecisionRecorded,
) -> tuple[DecisionRecorded, RecordResult]:
    """Emits the record, then retires the key's active one and those that it supersedes."""
    stream = context.key(key)
    resolved = {"subject": references.subject, "links": references.links}
    record = context.emit_record(event_type, key, stream, fields | resolved)
    replaced = stream.decision if stream.status == "active" else None
    for old in [stream, *references.superseded] if replaced else references.superseded:
        _supersede(context, old, by=record)
    result: RecordResult = {
        "memory_key": key,
        "record_id": record.record_id,
        "created": True,
        "superseded_prior": replaced is not None,
        "edges_written": sum(link.relation != "premise" for link in references.links),
        "skipped_links": references.skipped,
        "replaced": None,
    }
    if replaced:
        result["replaced"] = shown = Replaced(record_id=replaced.record_id)
        if not stream.redacted:
            context.quotation = Quotation(replaced.record_id, {"replaced": dict(shown)})
            shown.update(decision_maker=replaced.decision_maker, outcome=replaced.outcome)
    return record, result


def with_kept(content: DecisionContent, stream: StreamState, left_out: Sequence[str]) -> DecisionContent:
    """The content, with the fields that its request left out taken from the key's latest record."""
    if not left_out or stream.decision is None or stream.redacted:
        return content
    latest = stream.amended(stream.decision)
    return content.model_copy(update={name: getattr(latest, name) for name in left_out})


def standing_for(stream: StreamState, earlier: DecisionRecorded) -> dict[str, Any]:
    """The fields of a new record that takes over an earlier one's outcomes and dependants."""
    return {
        "stands_for": earlier.record_id,
        "origin": earlier.origin or earlier.position,
        "has_outcome": earlier.record_id not in stream.without_outcome,
    }


def is_anothers(stream: StreamState, decision_maker: str) -> bool:
    return bool(stream.decision and not stream.redacted and stream.decision.decision_maker != decision_maker)


def warn_of_retiring(context: CommandContext, retired: Sequence[StreamState], by: DecisionRecorded) -> None:
    for stream in retired:
        if stream.decision and stream.status == "active":
            if by.stage == "proposed" and stream.decision.stage == "decided":
                context.warn("proposal_replaces_decided", f"a proposal has replaced {stream.key}, which was decided")
            if is_anothers(stream, by.decision_maker):
                context.warn("overturned_other", f"this overturns {stream.key}, which another maker decided")


def _supersede(context: CommandContext, old: StreamState, by: DecisionRecorded) -> None:
    assert old.latest
    context.emit_about(Superseded, old.latest, by_key=by.memory_key, by_record_id=by.record_id)


class SupersedeResult(TypedDict):
    memory_key: str
    superseded: list[str]


@dataclass(frozen=True, slots=True)
class SupersedeDecisions(Command):
    """Retires decisions in favour of one that is recorded already."""

    key: str
    supersedes: tuple[str, ...]
    expected_record_id: str | None = None

    def keys_read(self) -> Sequence[str]:
        return [self.key, *self.supersedes]

    def decide(self, context: CommandContext) -> SupersedeResult:
        problems: list[Problem] = []
        stream = context.key(self.key)
        successor = stream.decision
        if successor is None:
            problems.append(Problem("memory_key", f"{self.key!r} is no known decision; record it first"))
        others = superseded_streams(context, self.key, self.supersedes, problems)
        if problems or successor is None:
            raise ValidationFailed.of(problems)

        due = [old for old in others if successor.record_id not in old.superseded_by]
        if due or self.expected_record_id:
            guard_write(stream, self.expected_record_id)
        for old in due:
            guard_change(context.author, old, "supersede")
            guard_change(context.author, stream, "add to")
            if old.status == "active" and stream.status != "active":
                raise PreconditionFailed(
                    f"{self.key} is {stream.status}, so retiring {old.key} for it would leave neither in force; "
                    "bring it back first with decision.revert"
                )
        for old in due:
            _supersede(context, old, by=successor)
        warn_of_retiring(context, due, by=successor)
        return {"memory_key": self.key, "superseded": [old.key for old in due]}
