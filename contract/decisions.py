"""Writing decisions."""

from typing import Annotated, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from ..domain.values import SourceClass, Stage
from .base import AgentFilter, KeyedWrite, Model, WithProvenance, Write, WriteAnswer
from .fields import (
    EMPTY,
    Confidence,
    FilePaths,
    FilledText,
    Instant,
    Key,
    KeyOrEmpty,
    Keys,
    Name,
    Sentences,
    Text,
    Texts,
    Word,
    Words,
    about,
)


class SkippedLink(Model):
    memory_key: str
    reason: str


class Replaced(Model):
    record_id: str
    decision_maker: str = ""
    outcome: str = ""


class RecordAnswer(WriteAnswer):
    memory_key: str
    record_id: str
    created: Annotated[bool, about("False when it only repeated the key's latest record.")]
    superseded_prior: Annotated[bool, about("It replaced an active record under the same key.")]
    replaced: Annotated[Replaced | None, about("The record that it replaced.")] = None
    edges_written: Annotated[int, about("The caused and influenced links that it made.")]
    skipped_links: list[SkippedLink]
    next: str = "Call decision.outcome once you know how it went, and decision.precedents before the next choice."


class RecordRequest(KeyedWrite[RecordAnswer], WithProvenance):
    """Record a decision and its reasons. Call it right after you settle anything that someone might reopen.

    The same category and scenario again replaces the earlier record; an exact repeat writes nothing.
    """

    op = "decision.record"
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
    caused_by: Annotated[Keys, about("Keys that it follows from. An unknown one is skipped and named.")] = EMPTY
    influenced_by: Annotated[Keys, about("Keys that only informed it.")] = EMPTY
    premises: Annotated[Keys, about("Keys and link ids that it rests on. Each must exist.")] = EMPTY
    supersedes: Annotated[Keys, about("Other decisions that it replaces.")] = EMPTY
    subject: Annotated[Key | None, about("The existing key that it is about.")] = None
    tags: Words = EMPTY
    files: Annotated[FilePaths, about("The paths, file names, folders or globs that it governs.")] = EMPTY
    repo: Annotated[Word, about("The repository that the files are in; empty is any.")] = ""
    valid_at: Annotated[Instant | None, about("When it took effect; defaults to now.")] = None
    review_by: Annotated[Instant | None, about("When its outcome should be known.")] = None
    run_id: Annotated[Word, about("The run that it belongs to.")] = ""
    source_class: SourceClass | None = None
    source_resource_id: Annotated[Text, about("The path, id or URL that it was taken from.")] = ""
    memory_key: KeyOrEmpty = Field(default="", description="An explicit key, in place of the derived one.")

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
        if self.sparse and not self.memory_key:
            raise ValueError("a sparse decision needs a memory_key")
        return self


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


class SupersedeAnswer(WriteAnswer):
    memory_key: str
    superseded: Annotated[list[str], about("Those that it had not superseded already.")]


class SupersedeRequest(Write[SupersedeAnswer]):
    """Retire decisions in favour of one that is recorded already, without deciding it again."""

    op = "decision.supersede"

    memory_key: Annotated[Key, about("The decision that stands.")]
    supersedes: Annotated[Keys, about("The decisions that it replaces.")]


class ReaffirmAnswer(WriteAnswer):
    memory_key: str
    record_id: str
    reaffirmed: bool = True


class ReaffirmRequest(KeyedWrite[ReaffirmAnswer]):
    """Say that a decision still holds on today's premises. It leaves the review queue until they change."""

    op = "decision.reaffirm"
    idempotent = False

    memory_key: Key
    note: Annotated[Text, about("Why it still holds.")] = ""
