"""The events. A field that holds its default is not stored, so a new default needs a new version.

What users write is `Redactable`. Every other field is structure, which proofs cover and nothing can remove.
"""

from datetime import datetime
from typing import Any, ClassVar, Self

from pydantic import Field

from . import keys
from .rules import Rule, Trial
from .values import (
    NOBODY,
    REDACTABLE,
    Kind,
    Link,
    ProposalStatus,
    Provenance,
    Redactable,
    RunEnding,
    Scalar,
    SeenReason,
    SourceClass,
    Stage,
    Value,
)

ONCE_SIGNED = frozenset({"user_id", "session_id", "state"})  # earlier releases stored these as structure
AMENDABLE = ("alternatives", "files", "review_by", "rules", "tags")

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
    user_id: Redactable[str] = NOBODY
    session_id: Redactable[str] = NOBODY
    token_id: str = ""
    token_name: str = ""
    by_proposer: bool = False  # its author had only the role proposer, so it settles nothing for a person
    memory_key: str = ""
    record_id: str = ""
    receipt: Redactable[str] = ""  # of the imported line that caused it, so that a restored ledger knows the line
    redacted: bool = False  # never stored: set on reading an event whose text is gone
    signed: tuple[str, ...] = ()  # never stored: those of ONCE_SIGNED that this event has in its structure

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        cls.text_fields = tuple(
            sorted(name for name, field in cls.model_fields.items() if REDACTABLE in field.metadata)
        )
        cls.defaults = {name: field.get_default(call_default_factory=True) for name, field in cls.model_fields.items()}
        if "topic" in vars(cls):
            EVENT_TYPES[cls.topic] = cls

    @property
    def space(self) -> str:
        return keys.space_id(self.org, self.namespace)

    @property
    def stream_id(self) -> str:
        return keys.key_id(self.space, self.memory_key)

    @property
    def text(self) -> dict[str, Any]:
        """What redaction would remove."""
        fields, defaults = vars(self), self.defaults
        text = {name: fields[name] for name in self.text_fields if fields[name] != defaults[name]}
        return {name: text[name] for name in text.keys() - self.signed} if self.signed else text

    def without_text(self) -> Self:
        """As it is read once it has been redacted."""
        return self.model_copy(update={name: self.defaults[name] for name in self.text} | {"redacted": True})

    @property
    def has_text(self) -> bool:
        return bool(self.text)


class Record(Event, Provenance):
    """One immutable version under a key."""

    kind: ClassVar[Kind]

    version: int
    previous_record_id: str = ""


class DecisionContent(Provenance):
    """What a decision says. References stand as they were asked for, found or not."""

    category: str = ""
    scenario: Redactable[str] = ""
    reasoning: Redactable[str] = ""
    outcome: Redactable[str] = ""
    alternatives: Redactable[tuple[str, ...]] = ()
    confidence: float | None = None
    stage: Stage = "decided"
    decision_maker: Redactable[str] = ""
    tags: Redactable[tuple[str, ...]] = ()
    files: Redactable[tuple[str, ...]] = ()
    rules: Redactable[tuple[Rule, ...]] = ()
    repo: str = ""
    source_class: SourceClass | None = None
    source_resource_id: Redactable[str] = ""
    subject: str = ""
    review_by: datetime | None = None
    valid_at: datetime | None = None
    valid_at_as_written: str = ""
    run_id: str = ""
    caused_by: tuple[str, ...] = ()
    influenced_by: tuple[str, ...] = ()
    premises: tuple[str, ...] = ()
    supersedes: tuple[str, ...] = ()
    attributes: Redactable[dict[str, Scalar]] = Field(default_factory=dict[str, Scalar])
    trace_id: Redactable[str] = ""
    one_off: bool = False

    @property
    def question(self) -> str:
        """The scenario; in a decision that has none, the reasoning stands for it."""
        return self.scenario or self.reasoning

    @property
    def content(self) -> "DecisionContent":
        return DecisionContent.model_validate(vars(self), extra="ignore")


class DecisionRecorded(Record, DecisionContent):
    topic = "DecisionRecorded"
    kind = "decision"

    links: tuple[Link, ...] = ()
    overturned: bool = False  # it replaced another maker's record without naming it
    has_other_maker: bool = False  # its decision_maker is not its agent, which stays known after an erasure
    proposal_id: str = ""
    proposed_by: str = ""
    accepted_by: str = ""
    # A restored or corrected record stands for an earlier one: it takes over its outcomes, and raises no doubt.
    stands_for: str = ""
    origin: int = 0  # the position of the first record of that line
    has_outcome: bool = False


class Reverted(DecisionRecorded):
    """An earlier record stands again. It is a new record with the same content, so views need no case for it."""

    topic = "Reverted"

    reason: Redactable[str] = ""


class RevertExplained(Event):
    """The reason for a revert, when it is one person's text and the restored record is not theirs."""

    topic = "RevertExplained"

    reason: Redactable[str] = ""


class OutcomeRealized(Event):
    topic = "OutcomeRealized"

    realized_outcome: Redactable[str] = ""
    success: bool | None = None  # as reported
    verdict: bool | None = None  # as it now stands, since a report without one keeps the last
    credited: tuple[str, ...] = ()  # left empty when the list is long, since every outcome would repeat it
    credited_at: int = 0  # the position of the RunCompleted that holds the whole list
    metrics: Redactable[dict[str, Scalar]] = Field(default_factory=dict[str, Scalar])
    trace_id: Redactable[str] = ""


class Superseded(Event):
    topic = "Superseded"

    by_key: str
    by_record_id: str
    overrides: bool = False  # another maker decided differently


class Reaffirmed(Event):
    topic = "Reaffirmed"

    note: Redactable[str] = ""
    seen: int | None = None  # what arose after this position is not cleared
    reasons: tuple[SeenReason, ...] | None = None  # given, only these are cleared


class ConflictSettled(Event):
    """Someone said whether this record goes against another. Each of the two decisions gets one, naming the other."""

    topic = "ConflictSettled"

    other_key: str
    other_record_id: str  # of a decision, or of a rejected proposal
    other_origin: int  # the verdict also holds for a record that restores or corrects the other
    confirmed: bool
    reason: Redactable[str] = ""


class Amended(Event):
    """The fields named in `changed` take these values, in the same record."""

    topic = "Amended"

    changed: tuple[str, ...]
    files: Redactable[tuple[str, ...]] = ()
    rules: Redactable[tuple[Rule, ...]] = ()
    alternatives: Redactable[tuple[str, ...]] = ()
    tags: Redactable[tuple[str, ...]] = ()
    review_by: datetime | None = None

    @property
    def changes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.changed}


class Proposed(Event, DecisionContent):
    """Its `record_id` is the proposal's id, as is that of the event that closes it."""

    topic = "Proposed"

    keeps: tuple[str, ...] = ()  # the fields that its request left out, which stay as they are on acceptance
    amends: tuple[str, ...] = ()  # given, accepting it changes only these fields, in the same record
    trials: tuple[Trial, ...] = ()  # of each rule, by its proposer


class ProposalClosed(Event):
    status: ClassVar[ProposalStatus]

    reason: Redactable[str] = ""


class ProposalAccepted(ProposalClosed):
    """It follows the DecisionRecorded that it caused."""

    topic = "ProposalAccepted"
    status = "accepted"


class ProposalRejected(ProposalClosed):
    topic = "ProposalRejected"
    status = "rejected"


class ProposalWithdrawn(ProposalClosed):
    topic = "ProposalWithdrawn"
    status = "withdrawn"


class MemoryContent(Provenance):
    value: Redactable[str] = ""
    memory_type: str = "semantic"
    tags: Redactable[tuple[str, ...]] = ()
    files: Redactable[tuple[str, ...]] = ()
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

    reason: Redactable[str] = ""


class RunEvent(Event):
    run_id: str

    @property
    def stream_id(self) -> str:
        return keys.run_stream_id(self.space, self.run_id)


class RunBegun(RunEvent):
    topic = "RunBegun"

    goal: Redactable[str] = ""


class RunCompleted(RunEvent):
    topic = "RunCompleted"

    status: RunEnding
    memories_used: tuple[str, ...] = ()


class Redacted(Event):
    """The free text of the events at `positions`, all in this stream, is gone."""

    topic = "Redacted"

    run_id: str = ""
    positions: tuple[int, ...]
    reason: Redactable[str] = ""
    # Of each record or proposal whose key stays open, by position. They tell a replay from a new write.
    replay_digits: tuple[tuple[int, int], ...] = ()
    check_digits: int | None = None  # the same for a single record, as earlier releases stored it

    @property
    def stream_id(self) -> str:
        return keys.run_stream_id(self.space, self.run_id) if self.run_id else super().stream_id


FREE_TEXT = frozenset(name for kind in EVENT_TYPES.values() for name in kind.text_fields)
