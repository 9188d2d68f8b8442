"""Writing decisions."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, ValidationInfo, field_validator, model_validator

from ..domain.doubt import ReasonCode
from ..domain.rules import Trial
from ..domain.values import SourceClass, Stage
from . import limits
from .base import A, AgentFilter, KeyedWrite, Model, WithProvenance, WriteAnswer
from .check import GoesAgainst
from .fields import (
    EMPTY,
    EMPTY_MAP,
    Attributes,
    Confidence,
    FilePaths,
    FilledText,
    Instant,
    Key,
    KeyOrEmpty,
    Keys,
    KeysOrBlanks,
    Name,
    Position,
    Rules,
    Sentences,
    Text,
    Texts,
    TraceId,
    Word,
    Words,
    about,
)

Warned = Annotated[list[GoesAgainst], about("With `check`, the decisions that it goes against.")]
RejectedBecause = Annotated[str | None, about("If it repeats a proposal that was rejected: the reason.")]


class SkippedLink(Model):
    memory_key: str
    reason: str


class Replaced(Model):
    record_id: str
    decision_maker: str = ""
    outcome: str = ""


class RecordAnswer(WriteAnswer):
    memory_key: str
    record_id: Annotated[str, about("Empty when it became a proposal.")]
    created: Annotated[bool, about("False when it only repeated the key's latest record, or became a proposal.")]
    superseded_prior: Annotated[bool, about("It replaced an active record under the same key.")]
    replaced: Annotated[Replaced | None, about("The record that it replaced.")] = None
    edges_written: Annotated[int, about("The caused and influenced links that it made.")]
    skipped_links: list[SkippedLink]
    proposal_id: Annotated[str | None, about("The proposal that it became, or that was accepted.")] = None
    rejected_because: RejectedBecause = None
    goes_against: Warned = EMPTY
    next: str = "Call decision.outcome once you know how it went, and decision.precedents before the next choice."


class DecisionWrite(KeyedWrite[A], WithProvenance):
    """The fields of a decision, whether it is recorded or proposed."""

    needs_agent = True

    sparse: Annotated[bool, about("Allow an empty category, scenario and outcome. Needs memory_key.")] = False
    category: Annotated[Word, about("The kind of decision, such as `architecture`.")]
    scenario: Annotated[Sentences, about("What needed deciding.")]
    reasoning: Annotated[FilledText, about("Why.")]
    outcome: Annotated[Text, about("What was decided.")]
    alternatives: Annotated[Texts, about("What was considered and not chosen.")] = EMPTY
    confidence: Annotated[Confidence, about("How likely it is to work, to 1; 0 is none given.")] = 0
    stage: Stage = "decided"
    decision_maker: Annotated[Word, about("A person or an agent; defaults to the calling agent.")] = ""
    caused_by: Annotated[KeysOrBlanks, about("Keys that it follows from. An unknown one is skipped and named.")] = EMPTY
    influenced_by: Annotated[KeysOrBlanks, about("Keys that only informed it.")] = EMPTY
    premises: Annotated[Keys, about("Keys and link ids that it rests on. Each must exist.")] = EMPTY
    supersedes: Annotated[Keys, about("Other decisions that it replaces.")] = EMPTY
    subject: Annotated[Key | None, about("The existing key that it is about.")] = None
    tags: Words = EMPTY
    files: Annotated[
        FilePaths | None, about("The paths, file names, folders or globs that it governs. Left out, they stay.")
    ] = None
    rules: Annotated[Rules | None, about("What a change must not add. Left out, they stay.")] = None
    trials: Annotated[
        list[Trial], Field(max_length=100), about("For a proposal: how each rule fared in a checkout.")
    ] = EMPTY
    repo: Annotated[Word, about("The repository that the files are in; empty is any.")] = ""
    valid_at: Annotated[Instant | None, about("When it took effect; defaults to now.")] = None
    review_by: Annotated[Instant | None, about("When its outcome should be known.")] = None
    run_id: Annotated[Word, about("The run that it belongs to.")] = ""
    source_class: SourceClass | None = None
    source_resource_id: Annotated[Text, about("The path, id or URL that it was taken from.")] = ""
    memory_key: KeyOrEmpty = Field(default="", description="An explicit key, in place of the derived one.")
    attributes: Annotated[Attributes, about("A flat map of text, numbers and booleans, such as an amount.")] = EMPTY_MAP
    trace_id: TraceId = ""
    one_off: Annotated[bool, about("A single case: it gets a key of its own, and sets no rule.")] = False
    check: Annotated[bool, about("After the commit, say what it goes against. That waits for a model.")] = False

    @field_validator("category", "scenario", "outcome")
    @classmethod
    def _filled_unless_sparse(cls, text: str, info: ValidationInfo) -> str:
        if not text.strip() and not info.data.get("sparse"):
            raise ValueError("must not be blank")
        return text

    @field_validator("subject", "valid_at", "review_by", "source_class", "expected_record_id", mode="before")
    @classmethod
    def _empty_is_none(cls, value: object) -> object:
        return None if value == "" else value

    @field_validator("memory_key")
    @classmethod
    def _names_something(cls, key: str) -> str:
        if key and not key.removeprefix("decision:").strip():
            raise ValueError("must not be blank; leave it out to have one derived")
        return key

    @model_validator(mode="after")
    def _sparse_has_a_key(self) -> Self:
        if self.sparse and not (self.memory_key or self.one_off):
            raise ValueError("a sparse decision needs a memory_key")
        return self


class RecordRequest(DecisionWrite[RecordAnswer]):
    """Record a decision and its reasons. Call it right after you settle anything that someone might reopen.

    The same category and scenario again replaces the earlier record; an exact repeat writes nothing.
    """

    op = "decision.record"

    corrects: Annotated[
        bool, about("It mends the latest record's wording, so no doubt arises. A changed outcome is a new decision.")
    ] = False


class OutcomeAnswer(WriteAnswer):
    memory_key: str
    record_id: str
    updated: bool = True
    memories_credited: Annotated[int, about("The memories of its run that were credited, or marked.")]


class OutcomeRequest(KeyedWrite[OutcomeAnswer]):
    """Say how a decision turned out. Call it when the result is known, so that later searches show it."""

    op = "decision.outcome"
    idempotent = False
    filters_by_agent = True

    agent: AgentFilter = "*"
    memory_key: Key
    realized_outcome: Annotated[FilledText, about("What happened.")]
    success: Annotated[bool | None, about("Whether it worked; leave it out to keep the verdict.")] = None
    record_id: Annotated[Name | None, about("The record meant, even if since superseded.")] = None
    metrics: Annotated[Attributes, about("A flat map of what was measured.")] = EMPTY_MAP
    trace_id: TraceId = ""


class SupersedeAnswer(WriteAnswer):
    memory_key: str
    superseded: Annotated[list[str], about("Those that it had not superseded already.")]


class SupersedeRequest(KeyedWrite[SupersedeAnswer]):
    """Retire decisions in favour of one that is recorded already, without deciding it again."""

    op = "decision.supersede"

    memory_key: Annotated[Key, about("The decision that stands.")]
    supersedes: Annotated[Keys, about("The decisions that it replaces.")]


class ReaffirmAnswer(WriteAnswer):
    memory_key: str
    record_id: str
    reaffirmed: bool = True


class ReasonSeen(Model):
    code: Name
    premise: Annotated[KeyOrEmpty, about("Empty is every reason with the code.")] = ""


class ReaffirmRequest(KeyedWrite[ReaffirmAnswer]):
    """Say that a decision still holds on today's premises. It leaves the review queue until they change."""

    op = "decision.reaffirm"
    idempotent = False

    memory_key: Key
    note: Annotated[Text, about("Why it still holds.")] = ""
    seen: Annotated[Position | None, about("The `position` of the review that you read; later doubt stays.")] = None
    reasons: Annotated[
        Annotated[list[ReasonSeen | Name], Field(max_length=limits.LIST)] | None,
        about("Clear only these: reasons as review gave them, or their codes."),
    ] = None

    @field_validator("reasons")
    @classmethod
    def _known_codes(cls, reasons: list[ReasonSeen | str] | None) -> list[ReasonSeen | str] | None:
        codes = {reason if isinstance(reason, str) else reason.code for reason in reasons or ()}
        if unknown := codes.difference(get_args(ReasonCode)):
            raise ValueError(f"{min(unknown)!r} is no reason code; use {', '.join(get_args(ReasonCode))}")
        return reasons


class RevertAnswer(RecordAnswer):
    restores: Annotated[str, about("The earlier record whose content stands again.")]


class RevertRequest(KeyedWrite[RevertAnswer]):
    """Bring back an earlier record of a key. With no record_id, that undoes the key's last change."""

    op = "decision.revert"
    idempotent = False

    memory_key: Key
    reason: FilledText
    record_id: Annotated[Name | None, about("The record to bring back, from decision.history.")] = None


class AmendAnswer(WriteAnswer):
    memory_key: str
    record_id: str
    changed: Annotated[list[str], about("The fields that got another value.")]


class AmendRequest(KeyedWrite[AmendAnswer]):
    """Replace a decision's files, rules, alternatives, tags or review date. Its outcomes stay; no doubt arises."""

    op = "decision.amend"

    memory_key: Key
    files: FilePaths | None = None
    rules: Rules | None = None
    alternatives: Texts | None = None
    tags: Words | None = None
    review_by: Annotated[Literal[""] | Instant | None, about("Empty removes the date.")] = None

    @model_validator(mode="before")
    @classmethod
    def _amends_no_more(cls, fields: dict[str, object]) -> dict[str, object]:
        if fixed := sorted(fields.keys() & DecisionWrite.model_fields.keys() - cls.model_fields.keys() - {"run_id"}):
            raise ValueError(f"{', '.join(fixed)} cannot be amended; decide again with decision.record")
        return fields

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if (self.files, self.rules, self.alternatives, self.tags, self.review_by) == (None,) * 5:
            raise ValueError("give at least one of files, rules, alternatives, tags and review_by")
        return self
