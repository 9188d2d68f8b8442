"""The events. A field that holds its default is not stored, so a new default needs a new version."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, ClassVar

from . import keys
from .values import NOBODY, Kind, Link, Provenance, RunEnding, SourceClass, Stage, Value

# Stored apart from an event's structure, so that redaction can remove them and leave the proofs whole.
FREE_TEXT = frozenset(
    {"scenario", "reasoning", "outcome", "alternatives", "realized_outcome", "value", "goal", "note"}
    | {"reason", "decision_maker", "tags", "files", "why", "source", "source_resource_id", "receipt"}
)

EVENT_TYPES: dict[str, type["Event"]] = {}


class Event(Value):
    topic: ClassVar[str]
    schema_version: ClassVar[int] = 1
    text_fields: ClassVar[tuple[str, ...]]
    defaults: ClassVar[dict[str, Any]]

    position: int
    at: datetime
    org: str
    namespace: str
    agent: str = NOBODY
    user_id: str = NOBODY
    session_id: str = NOBODY
    token_id: str = ""
    token_name: str = ""
    memory_key: str = ""
    record_id: str = ""
    receipt: str = ""  # of the imported line that caused it, so that a restored ledger knows the line
    redacted: bool = False  # never stored: set on reading an event whose text is gone

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        cls.text_fields = tuple(sorted(FREE_TEXT & cls.model_fields.keys()))
        cls.defaults = {name: field.default for name, field in cls.model_fields.items()}
        if "topic" in vars(cls):
            EVENT_TYPES[cls.topic] = cls

    @property
    def space(self) -> str:
        return keys.space_id(self.org, self.namespace)

    @property
    def stream_id(self) -> str:
        return keys.key_id(self.space, self.memory_key)

    @property
    def has_text(self) -> bool:
        fields: Mapping[str, Any] = vars(self)
        return any(map(fields.get, self.text_fields))


class Record(Event, Provenance):
    """One immutable version under a key."""

    kind: ClassVar[Kind]

    version: int
    previous_record_id: str = ""


class DecisionContent(Provenance):
    """What a decision says. References stand as they were asked for, found or not."""

    category: str = ""
    scenario: str = ""
    reasoning: str = ""
    outcome: str = ""
    alternatives: tuple[str, ...] = ()
    confidence: float | None = None
    stage: Stage = "decided"
    decision_maker: str = ""
    tags: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    repo: str = ""
    source_class: SourceClass | None = None
    source_resource_id: str = ""
    subject: str = ""
    review_by: datetime | None = None
    valid_at: datetime | None = None
    valid_at_as_written: str = ""
    run_id: str = ""
    caused_by: tuple[str, ...] = ()
    influenced_by: tuple[str, ...] = ()
    premises: tuple[str, ...] = ()
    supersedes: tuple[str, ...] = ()


class DecisionRecorded(Record, DecisionContent):
    topic = "DecisionRecorded"
    kind = "decision"

    links: tuple[Link, ...] = ()
    overturned: bool = False  # it replaced another maker's record without naming it

    @property
    def question(self) -> str:
        """The scenario; in a decision that has none, the reasoning stands for it."""
        return self.scenario or self.reasoning


class OutcomeRealized(Event):
    topic = "OutcomeRealized"

    realized_outcome: str = ""
    success: bool | None = None  # as reported
    verdict: bool | None = None  # as it now stands, since a report without one keeps the last
    credited: tuple[str, ...] = ()


class Superseded(Event):
    topic = "Superseded"

    by_key: str
    by_record_id: str


class Reaffirmed(Event):
    topic = "Reaffirmed"

    note: str = ""


class MemoryContent(Provenance):
    value: str = ""
    memory_type: str = "semantic"
    tags: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    repo: str = ""
    confidence: float | None = None
    valid_at: datetime | None = None


class MemorySet(Record, MemoryContent):
    topic = "MemorySet"
    kind = "memory"


class LinkContent(Provenance):
    from_key: str
    to_key: str
    relation: str


class Linked(Record, LinkContent):
    """Its `memory_key` is the link's id."""

    topic = "Linked"
    kind = "link"

    from_record_id: str
    to_record_id: str


class LinkCut(Event):
    """A link that a decision's record made is withdrawn."""

    topic = "LinkCut"

    from_key: str
    relation: str


class Deleted(Event):
    topic = "Deleted"

    reason: str = ""


class RunEvent(Event):
    run_id: str

    @property
    def stream_id(self) -> str:
        return keys.run_stream_id(self.space, self.run_id)


class RunBegun(RunEvent):
    topic = "RunBegun"

    goal: str = ""


class RunCompleted(RunEvent):
    topic = "RunCompleted"

    status: RunEnding
    memories_used: tuple[str, ...] = ()


class Redacted(Event):
    """The free text of the events at `positions`, all in this stream, is gone."""

    topic = "Redacted"

    run_id: str = ""
    positions: tuple[int, ...]
    reason: str = ""

    @property
    def stream_id(self) -> str:
        return keys.run_stream_id(self.space, self.run_id) if self.run_id else super().stream_id
