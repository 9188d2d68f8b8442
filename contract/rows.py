"""The rows that reads return."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from ..domain.rules import Rule
from ..domain.values import Grade, Producer, Scalar, SourceClass, Stage, Status
from .base import Model
from .fields import EMPTY, EMPTY_MAP, about


class Graded(Model):
    grade: Grade = ""
    producer: Producer = ""
    source: str = ""
    state: str = ""
    why: str = ""


class RecordedBy(Model):
    agent: str
    token: Annotated[str, about("The name of the token that vouches for the agent; empty if none.")]


def only_where_given(description: str) -> Any:
    """A field that some operations fill. The others leave it out, since an empty one would be a claim."""
    return Field(default=None, exclude_if=lambda value: value is None, description=description)


class DecisionFields(Graded):
    """What a record and a proposal both say."""

    memory_key: str
    category: str
    scenario: str
    reasoning: str
    outcome: str
    alternatives: list[str]
    confidence: float | None
    stage: Stage
    decision_maker: str
    run_id: str
    made_at: Annotated[datetime, about("When it was recorded.")]
    review_by: datetime | None
    supersedes: list[str]
    tags: list[str]
    files: list[str]
    rules: list[Rule] = EMPTY
    repo: str
    subject: str
    source_class: SourceClass | None
    source_resource_id: str
    position: int
    redacted: bool
    attributes: dict[str, Scalar] = EMPTY_MAP
    trace_id: str = ""
    one_off: bool = False
    user_id: str = ""
    proposal_id: str = ""
    proposed_by: str = ""


class DecisionRow(DecisionFields):
    record_id: str
    status: Status
    realized_outcome: str
    success: bool | None
    metrics: Annotated[dict[str, Scalar], about("Those of its latest outcome.")] = EMPTY_MAP
    valid_at: Annotated[datetime, about("When it took effect.")]
    similarity: Annotated[float, about("0 to 1 in a search, and 0 elsewhere.")] = 0
    superseded_by: list[str]
    recorded_by: RecordedBy
    accepted_by: str = ""
    stands_for: Annotated[str, about("The earlier record that it restores or corrects.")] = ""
    version: int
    retired_reason: Annotated[str, about("The reason given when it was deleted.")]
    in_doubt: list[str] | None = only_where_given("In a search or a check: the codes of review's reasons.")
    rests_on: list[str] | None = only_where_given("In a search or a check: the keys of its premises.")
    namespace: str | None = only_where_given("In a search or a check: where it is kept.")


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
    metrics: dict[str, Scalar] = EMPTY_MAP
    trace_id: str = ""


class AmendmentRow(Model):
    changes: Annotated[
        dict[str, list[str] | list[Rule] | datetime | None], about("Each amended field, with its new value.")
    ]
    agent: str
    at: datetime
    position: int


class ReaffirmationRow(Model):
    note: str
    agent: str
    at: datetime
    position: int


class SettlementRow(Model):
    """What someone said of a conflict between this record and another."""

    other_key: str
    other_record_id: Annotated[str, about("The other decision's record, or the id of a rejected proposal.")]
    confirmed: Annotated[bool, about("True if the two go against each other; false if it was dismissed.")]
    reason: str
    agent: str
    token: Annotated[str, about("The name of the token that was used.")]
    at: datetime
    position: int


class RecordRow(DecisionRow):
    links: list[LinkRow]
    outcomes: Annotated[list[OutcomeRow], about("Oldest first.")]
    reaffirmations: list[ReaffirmationRow]
    settled_conflicts: Annotated[list[SettlementRow], about("Oldest first.")] = EMPTY
    amendments: Annotated[list[AmendmentRow], about("Oldest first.")] = EMPTY
    revert_reason: Annotated[str, about("Why an earlier record was brought back.")] = ""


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
