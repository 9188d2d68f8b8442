"""What a stream's events add up to: the state that commands decide on."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import TypeVar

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
    RevertExplained,
    RunBegun,
    RunCompleted,
    Superseded,
)
from .keys import position_of
from .repeats import fingerprint
from .values import ProposalStatus, Status

E = TypeVar("E", bound=Event)


@dataclass(slots=True)
class RecordState:
    """What later commands need to know of a decision's record, however old."""

    agent: str
    run_id: str
    verdict: bool | None = None
    restated_as: str = ""  # the later record that stands for it
    judged_by: Event | None = None  # the last verdict that no proposer gave
    # By field and user_id, oldest first. A person's last one is kept beside the others, since it may be erased.
    amendments: dict[tuple[str, str], Amended] = field(default_factory=dict[tuple[str, str], Amended])
    cut_links: set[tuple[str, str]] = field(default_factory=set[tuple[str, str]])


@dataclass(slots=True)
class ProposalState:
    proposed: Proposed
    status: ProposalStatus = "open"
    closed_by: ProposalClosed | None = None


class StreamState:
    """Mutated in place: a copy for each event would make replay O(n²)."""

    def __init__(self) -> None:
        self.key = ""
        self.length = 0
        self.latest: Record | None = None
        self.status: Status = "active"
        self.retired_by: Event | None = None
        self.moved_at = 0  # the position at which it last got a record or was retired
        self.amended_at = 0
        self.changed_at = 0  # its last event, other than a new proposal, which leaves all that was there as it is
        self.record_ids: list[str] = []  # oldest first
        self.superseded_by: set[str] = set()
        self.settled_at: dict[str, int] = {}  # another key → the last verdict on a conflict with it
        self.records: dict[str, RecordState] = {}
        self.without_outcome: set[str] = set()
        self.proposals: dict[str, ProposalState] = {}
        self.proposals_saying: dict[int, list[ProposalState]] = {}  # by fingerprint
        self.has_rejection = False
        self.texts: dict[int, str] = {}  # position → its record, if it has text
        self.copied_from: dict[str, str] = {}  # a record → the record or proposal that first held its text
        self.redactions: set[int] = set()  # the positions whose text is gone
        self.lost_records: dict[str, int | None] = {}  # the records and proposals among those, with replay digits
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

    def amendments_of(self, record: DecisionRecorded) -> list[tuple[str, Amended]]:
        """The amendments that still count, oldest first, each with its field."""
        return [(name, amendment) for (name, _), amendment in self.records[record.record_id].amendments.items()]

    def amended(self, record: DecisionRecorded) -> DecisionRecorded:
        changes = {name: getattr(amendment, name) for name, amendment in self.amendments_of(record)}
        return record.model_copy(update=changes) if changes else record

    def last_restatement(self, record_id: str) -> str:
        """The record that now stands for this one, and takes its outcomes."""
        while restated_as := self.records[record_id].restated_as:
            record_id = restated_as
        return record_id

    def record_id_at(self, position: int) -> str | None:
        """The key's latest record at that position."""
        count = bisect_right(self.record_ids, position, key=lambda record_id: position_of(record_id) or 0)
        return self.record_ids[count - 1] if count else None

    def evolve(self, event: Event) -> None:
        self.key = event.memory_key
        self.length += 1
        if not isinstance(event, Proposed):
            self.changed_at = event.position
        if event.has_text and not isinstance(event, Redacted):
            self.texts[event.position] = event.record_id
        match event:
            case Record():
                self._start(event)
            case OutcomeRealized():
                self.records[event.record_id].verdict = event.verdict
                if event.success is not None and not event.by_proposer:
                    self.records[event.record_id].judged_by = event.without_text()
                self.without_outcome.discard(event.record_id)
            case Superseded():
                if self.latest and event.record_id == self.latest.record_id:
                    self.superseded_by.add(event.by_record_id)
                    if self.status == "active":
                        self._retire("superseded", event)
            case Deleted():
                self._retire("deleted", event)
            case Amended():
                self._amend(event)
            case Proposed():
                state = self.proposals[event.record_id] = ProposalState(event)
                self.proposals_saying.setdefault(fingerprint(event), []).append(state)
            case ProposalClosed():
                state = self.proposals[event.record_id]
                state.status, state.closed_by = event.status, event
                self.has_rejection |= event.status == "rejected" and not state.proposed.amends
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
            case Reaffirmed() | RevertExplained():
                pass
            case _:
                raise NotImplementedError(f"StreamState.evolve has no case for {event.topic}")
        if event.redacted:
            self.redactions.add(event.position)
            if isinstance(event, (Record, Proposed)):
                self.lost_records[event.record_id] = None  # until the replay reaches its redaction

    def _start(self, record: Record) -> None:
        self.latest, self.status, self.retired_by, self.moved_at = record, "active", None, record.position
        self.superseded_by.clear()
        self.record_ids.append(record.record_id)
        if not isinstance(record, DecisionRecorded):
            return
        state = self.records[record.record_id] = RecordState(record.agent, record.run_id)
        if not record.has_outcome:
            self.without_outcome.add(record.record_id)
        if record.stands_for:
            last = self.last_restatement(record.stands_for)
            earlier = self.records[last]
            state.agent, state.verdict, state.judged_by = earlier.agent, earlier.verdict, earlier.judged_by
            earlier.restated_as = record.record_id
            self.without_outcome.discard(last)
        if source := record.stands_for if isinstance(record, Reverted) else record.proposal_id:
            self.copied_from[record.record_id] = self.copied_from.get(source, source)

    def _retire(self, status: Status, event: Event) -> None:
        self.status, self.retired_by, self.moved_at = status, event.without_text(), event.position

    def _amend(self, amendment: Amended) -> None:
        """A redacted amendment changes no text, so what was there before it stands."""
        self.amended_at = amendment.position
        kept = self.records[amendment.record_id].amendments
        for name in amendment.changed:
            if not (amendment.redacted and name in amendment.text_fields):
                kept.pop((name, amendment.user_id), None)
                kept[name, amendment.user_id] = amendment

    def _redact(self, redaction: Redacted) -> None:
        """The text leaves this state too, so that it equals that of a replay."""
        gone, digits = set(redaction.positions), dict(redaction.replay_digits)
        self.redactions |= gone
        for record_id in {self.texts.pop(position, "") for position in gone} | self.lost_records.keys():
            if (position := position_of(record_id)) in gone:
                self.lost_records[record_id] = digits.get(position, redaction.check_digits)
            if record := self.records.get(record_id):
                record.amendments = {
                    (name, user_id): it.without_text() if it.position in gone else it
                    for (name, user_id), it in record.amendments.items()
                    if it.position not in gone or name not in it.text_fields
                }
            if proposal := self.proposals.get(record_id):
                proposal.proposed = _unless_gone(proposal.proposed, gone)
                proposal.closed_by = proposal.closed_by and _unless_gone(proposal.closed_by, gone)
        self.latest = self.latest and _unless_gone(self.latest, gone)
        self.begun = self.begun and _unless_gone(self.begun, gone)
        self.completed = self.completed and _unless_gone(self.completed, gone)


def _unless_gone(event: E, gone: set[int]) -> E:
    return event.without_text() if event.position in gone else event
