"""What a stream's events add up to: the state that commands decide on."""

from dataclasses import dataclass

from .events import (
    DecisionRecorded,
    Deleted,
    Event,
    LinkCut,
    OutcomeRealized,
    Record,
    Redacted,
    RunBegun,
    RunCompleted,
    Superseded,
)
from .values import Status


@dataclass(slots=True)
class RecordState:
    """What an outcome needs to know of a decision's record, however old."""

    agent: str
    run_id: str
    verdict: bool | None = None


class StreamState:
    """Evolves in place, since a copy an event would make a long history quadratic."""

    def __init__(self) -> None:
        self.length = 0
        self.latest: Record | None = None
        self.status: Status = "active"
        self.redacted = False
        self.superseded_by: set[str] = set()
        self.cut_links: set[tuple[str, str]] = set()
        self.records: dict[str, RecordState] = {}
        self.without_outcome: set[str] = set()
        self.texts: dict[int, str] = {}  # position → its record, if it has text
        self.begun: RunBegun | None = None
        self.completed: RunCompleted | None = None

    @property
    def standing(self) -> Record | None:
        """The latest record, unless the key is deleted."""
        return None if self.status == "deleted" else self.latest

    @property
    def decision(self) -> DecisionRecorded | None:
        return self.latest if isinstance(self.latest, DecisionRecorded) else None

    def evolve(self, event: Event) -> None:
        self.length += 1
        if event.has_text and not isinstance(event, Redacted):
            self.texts[event.position] = event.record_id
        match event:
            case Record():
                self._start(event)
            case OutcomeRealized():
                self.records[event.record_id].verdict = event.verdict
                self.without_outcome.discard(event.record_id)
            case Superseded() if self.latest and event.record_id == self.latest.record_id:
                self.superseded_by.add(event.by_record_id)
                if self.status == "active":
                    self.status = "superseded"
            case Deleted():
                self.status = "deleted"
            case LinkCut():
                self.cut_links.add((event.from_key, event.relation))
            case RunBegun():
                self.begun = event
            case RunCompleted():
                self.completed = event
            case Redacted():
                for position in event.positions:
                    self.texts.pop(position, None)
                if self.latest and self.latest.position in event.positions:
                    self.redacted = True
            case _:
                pass

    def _start(self, record: Record) -> None:
        self.latest, self.status, self.redacted = record, "active", record.redacted
        self.superseded_by.clear()
        self.cut_links.clear()
        if isinstance(record, DecisionRecorded):
            self.records[record.record_id] = RecordState(record.agent, record.run_id)
            self.without_outcome.add(record.record_id)
