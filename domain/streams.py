"""What a stream's events add up to: the state that commands decide on."""

from dataclasses import dataclass, field
from typing import Any

from .events import (
    Amended,
    ConflictSettled,
    DecisionRecorded,
    Deleted,
    Event,
    LinkCut,
    OutcomeRealized,
    ProposalClosed,
    Proposed,
    Reaffirmed,
    Record,
    Redacted,
    Reverted,
    RunBegun,
    RunCompleted,
    Superseded,
)
from .keys import position_of
from .values import ProposalStatus, Status


@dataclass(slots=True)
class RecordState:
    """What later commands need to know of a decision's record, however old."""

    agent: str
    run_id: str
    verdict: bool | None = None
    restated_as: str = ""  # the later record that stands for it
    amendments: list[Amended] = field(default_factory=list[Amended])
    cut_links: set[tuple[str, str]] = field(default_factory=set[tuple[str, str]])


@dataclass(slots=True)
class ProposalState:
    proposed: Proposed
    status: ProposalStatus = "open"


class StreamState:
    """Mutated in place: a copy for each event would make replay O(n²)."""

    def __init__(self) -> None:
        self.key = ""
        self.length = 0
        self.latest: Record | None = None
        self.status: Status = "active"
        self.retired_by: Event | None = None
        self.moved_at = 0  # the position at which it last got a record or was retired
        self.superseded_by: set[str] = set()
        self.settled_at: dict[str, int] = {}  # another key → the last verdict on a conflict with it
        self.records: dict[str, RecordState] = {}
        self.without_outcome: set[str] = set()
        self.proposals: dict[str, ProposalState] = {}
        self.texts: dict[int, str] = {}  # position → its record, if it has text
        self.copied_from: dict[str, str] = {}  # a record → the record or proposal that first held its text
        self.redactions: set[int] = set()  # the positions whose text is gone
        self.lost_records: dict[int, Redacted | None] = {}  # the records and proposals among those
        self.begun: RunBegun | None = None
        self.completed: RunCompleted | None = None

    @property
    def standing(self) -> Record | None:
        """The latest record, unless the key is deleted."""
        return None if self.status == "deleted" else self.latest

    @property
    def decision(self) -> DecisionRecorded | None:
        return self.latest if isinstance(self.latest, DecisionRecorded) else None

    @property
    def redacted(self) -> bool:
        return self.latest is not None and self.latest.position in self.redactions

    @property
    def cut_links(self) -> set[tuple[str, str]]:
        return self.records[self.decision.record_id].cut_links if self.decision else set()

    def amended(self, record: DecisionRecorded) -> DecisionRecorded:
        """The record with its amendments. A redacted amendment leaves its lists empty, as a replay finds them."""
        changes: dict[str, Any] = {}
        for amendment in self.records[record.record_id].amendments:
            changes |= amendment.changes
            if amendment.position in self.redactions:
                changes |= {name: () for name in amendment.changed if name in amendment.text_fields}
        return record.model_copy(update=changes) if changes else record

    def evolve(self, event: Event) -> None:
        self.key = event.memory_key
        self.length += 1
        if event.has_text and not isinstance(event, Redacted):
            self.texts[event.position] = event.record_id
        match event:
            case Record():
                self._start(event)
            case OutcomeRealized():
                self.records[event.record_id].verdict = event.verdict
                self.without_outcome.discard(event.record_id)
            case Superseded():
                if self.latest and event.record_id == self.latest.record_id:
                    self.superseded_by.add(event.by_record_id)
                    if self.status == "active":
                        self._retire("superseded", event)
            case Deleted():
                self._retire("deleted", event)
            case Amended():
                self.records[event.record_id].amendments.append(event)
            case Proposed():
                self.proposals[event.record_id] = ProposalState(event)
            case ProposalClosed():
                self.proposals[event.record_id].status = event.status
            case LinkCut():
                self.cut_links.add((event.from_key, event.relation))
            case RunBegun():
                self.begun = event
            case RunCompleted():
                self.completed = event
            case Redacted():
                self._redact(event)
            case ConflictSettled():
                self.settled_at[event.other_key] = event.position
            case Reaffirmed():
                pass
            case _:
                raise NotImplementedError(f"StreamState.evolve has no case for {event.topic}")
        if event.redacted:
            self.redactions.add(event.position)
            if isinstance(event, (Record, Proposed)):
                self.lost_records[event.position] = None  # until the replay reaches its redaction

    def _start(self, record: Record) -> None:
        self.latest, self.status, self.retired_by, self.moved_at = record, "active", None, record.position
        self.superseded_by.clear()
        if not isinstance(record, DecisionRecorded):
            return
        state = self.records[record.record_id] = RecordState(record.agent, record.run_id)
        if not record.has_outcome:
            self.without_outcome.add(record.record_id)
        if earlier := self.records.get(record.stands_for):
            state.agent, state.verdict, earlier.restated_as = earlier.agent, earlier.verdict, record.record_id
            self.without_outcome.discard(record.stands_for)
        if source := record.stands_for if isinstance(record, Reverted) else record.proposal_id:
            self.copied_from[record.record_id] = self.copied_from.get(source, source)

    def _retire(self, status: Status, event: Event) -> None:
        self.status, self.retired_by, self.moved_at = status, event, event.position

    def _redact(self, redaction: Redacted) -> None:
        self.redactions.update(redaction.positions)
        for position in redaction.positions:
            if position_of(self.texts.pop(position, "")) == position or position in self.lost_records:
                self.lost_records[position] = redaction
