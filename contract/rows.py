"""The rows that reads return."""

from datetime import datetime
from typing import Annotated, Literal

from ..domain.values import Grade, Producer, SourceClass, Stage, Status
from .base import Model
from .fields import about


class Graded(Model):
    grade: Grade = ""
    producer: Producer = ""
    source: str = ""
    state: str = ""
    why: str = ""


class RecordedBy(Model):
    agent: str
    token: Annotated[str, about("The name of the token that vouches for the agent; empty if none.")]


class DecisionRow(Graded):
    memory_key: str
    record_id: str
    status: Status
    category: str
    scenario: str
    reasoning: str
    outcome: str
    alternatives: list[str]
    confidence: float | None
    stage: Stage
    decision_maker: str
    run_id: str
    realized_outcome: str
    success: bool | None
    made_at: Annotated[datetime, about("When it was recorded.")]
    valid_at: Annotated[datetime, about("When it took effect.")]
    review_by: datetime | None
    similarity: Annotated[float, about("0 to 1 in a search, and 0 elsewhere.")] = 0
    supersedes: list[str]
    superseded_by: list[str]
    tags: list[str]
    files: list[str]
    repo: str
    subject: str
    source_class: SourceClass | None
    source_resource_id: str
    recorded_by: RecordedBy
    position: int
    version: int
    retired_reason: Annotated[str, about("The reason given when it was deleted.")]
    redacted: bool


class ChainNodeRow(Model):
    memory_key: str
    hop: int
    relation: str
    direction: Literal["upstream", "downstream"]
    via: Annotated[str, about("The key that it was reached from.")]
    decision: Annotated[DecisionRow | None, about("Null for a memory.")]
    status: Status
    grade: Grade
    source: str
    content: Annotated[str, about("A memory's value.")]


class ChainEdge(Model):
    upstream: str
    downstream: str
    relation: str


class LinkRow(Model):
    memory_key: Annotated[str, about("What the record rests on: a key, or a link's id.")]
    relation: Annotated[str, about("`caused`, `influenced`, or `premise` for a link's id.")]
    saw: Annotated[str, about("The record of it that the decider saw.")]
    evidence: Annotated[str, about("The record that made the link.")]
    confidence: float


class OutcomeRow(Model):
    realized_outcome: str
    success: bool | None
    agent: str
    at: datetime
    position: int


class ReaffirmationRow(Model):
    note: str
    agent: str
    at: datetime
    position: int


class RecordRow(DecisionRow):
    links: list[LinkRow]
    outcomes: Annotated[list[OutcomeRow], about("Oldest first.")]
    reaffirmations: list[ReaffirmationRow]


class PremiseRow(Model):
    """Something that a decision rests on, as it stands now."""

    memory_key: str
    relation: str
    kind: Literal["decision", "memory", "link"]
    type: Annotated[str, about("A memory's type, a link's relation, or `decision`.")]
    content: Annotated[str, about("A memory's value, or a decision's reasoning.")]
    scenario: Annotated[str, about("A decision's scenario.")]
    from_key: str
    to_key: str
    status: Status
    grade: Grade
    source: str
    success: bool | None
    changed: Annotated[bool, about("It has a newer record than the decider saw.")]


class MemoryRow(Graded):
    memory_key: str
    memory_id: str
    value: str
    version: int
    status: Status
    memory_type: str
    tags: list[str]
    files: list[str]
    confidence: float
    agent: str
    made_at: datetime
    valid_at: datetime
    position: int
    retired_reason: str
    redacted: bool
