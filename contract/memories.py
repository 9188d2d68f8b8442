"""Memories, links and runs."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from ..domain.keys import DECISION_PREFIX
from ..domain.values import RunEnding, Status
from . import limits
from .base import KeyedWrite, Model, Read, ReadAnswer, WithProvenance, Write, WriteAnswer
from .fields import (
    EMPTY,
    Confidence,
    Cursor,
    FilePaths,
    FilledText,
    Instant,
    Key,
    Keys,
    Name,
    Text,
    Word,
    Words,
    about,
)
from .rows import Graded, MemoryRow


def _not_a_decision(key: str) -> str:
    if key.startswith(DECISION_PREFIX):
        raise ValueError(f"must not start with {DECISION_PREFIX}, which is for decision.record")
    return key


MemoryValue = Annotated[
    FilledText,
    BeforeValidator(
        lambda value: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True),
        json_schema_input_type=FilledText | bool | float | list[Any] | dict[str, Any],
    ),
    about("Text. Any other JSON value is kept, and returned, as its JSON text."),
]


class MemoryEntry(WithProvenance):
    memory_key: Name
    value: MemoryValue
    memory_type: Name = "semantic"
    tags: Words = EMPTY
    files: Annotated[FilePaths, about("The paths, file names, folders or globs that it concerns.")] = EMPTY
    repo: Annotated[Word, about("The repository that the files are in; empty is any.")] = ""
    confidence: Confidence | None = None
    valid_at: Instant | None = None

    _check_key = field_validator("memory_key")(_not_a_decision)


class MemoryWritten(Model):
    memory_key: str
    memory_id: Annotated[str, about("The id of this version's record.")]
    version: int
    status: Status = "active"
    noop: Annotated[bool, about("It said the same as the latest version, or was a dry run, so nothing was written.")]


class MemorySetAnswer(MemoryWritten, WriteAnswer):
    content_sha256: Annotated[str, about("For a later `if_match_sha256`.")] = ""


class MemorySetRequest(KeyedWrite[MemorySetAnswer], MemoryEntry):
    """Store a fact that decisions can rest on. Set it again when it changes, so that they get reviewed."""

    op = "memory.set"

    if_match_sha256: Annotated[Word, about("Refuse unless this is the present value's `content_sha256`.")] = ""
    dry_run: Annotated[bool, about("Check the write, and do not make it.")] = False


class BulkSetAnswer(WriteAnswer):
    written: Annotated[list[MemoryWritten], about("One for each entry. One that changed nothing has version 0.")]


class BulkSetRequest(Write[BulkSetAnswer]):
    """Store several facts, all or none."""

    op = "memory.bulk_set"

    entries: Annotated[list[MemoryEntry], Field(min_length=1, max_length=limits.BATCH_OPERATIONS)]


class MemoryGetAnswer(ReadAnswer, Graded):
    found: Annotated[bool, about("False for an unknown or deleted key.")]
    memory_key: str
    memory_id: str = ""
    value: Annotated[str | None, about("For a decision, its statement.")] = None
    version: int = 0
    status: Status | None = None
    memory_type: str = ""
    tags: list[str] = EMPTY
    files: list[str] = EMPTY
    confidence: float = 1.0
    credited: Annotated[int, about("The decisions that used it and worked.")] = 0
    marked: Annotated[int, about("The decisions that used it and failed.")] = 0
    redacted: bool = False
    content_sha256: Annotated[str, about("For a later `if_match_sha256`.")] = ""


class MemoryGetRequest(Read[MemoryGetAnswer]):
    """Read the present value of a memory or a decision."""

    op = "memory.get"

    memory_key: Key


class MemoryHistoryAnswer(ReadAnswer):
    rows: Annotated[list[MemoryRow], about("Newest first.")]
    next_cursor: str | None


class MemoryHistoryRequest(Read[MemoryHistoryAnswer]):
    """Read the versions of a memory or a decision."""

    op = "memory.history"

    memory_key: Key
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    cursor: Cursor = ""


class DeleteAnswer(WriteAnswer):
    memory_key: str
    deleted: Annotated[bool, about("False if it was unknown, or deleted already.")]
    tombstoned: Annotated[bool, about("The same as `deleted`, by Loom's name.")] = False
    found: Annotated[bool, about("The same again.")] = False
    version: int = 0


class DeleteRequest(KeyedWrite[DeleteAnswer]):
    """Retire a memory, a decision or a link. Its history stays."""

    op = "memory.delete"

    memory_key: Annotated[Key, about("A key, or a link's id.")]
    reason: Text = ""


class LinkAnswer(WriteAnswer):
    linked: Annotated[bool, about("Whether the link now stands; false after a tombstone.")]
    from_key: str
    to_key: str
    relation: str
    edge_id: str


class LinkRequest(KeyedWrite[LinkAnswer], WithProvenance):
    """Link two existing keys. `caused`, `influenced` and `derived_from` links join the chain graph."""

    op = "memory.link"

    from_key: Key
    to_key: Key
    relation: Annotated[Word, about("Read as: from_key, the relation, to_key.")] = "related_to"
    tombstone: Annotated[bool, about("Remove the link.")] = False
    edge_id: Annotated[Word, about("An id for the link; derived from the rest if empty.")] = ""

    _check_id = field_validator("edge_id")(_not_a_decision)

    @field_validator("relation")
    @classmethod
    def _blank_is_the_default(cls, relation: str) -> str:
        return relation if relation.strip() else "related_to"


class RunBeginAnswer(WriteAnswer):
    run_id: str
    status: Literal["active"] | RunEnding
    started_at: datetime
    next: str = "Pass run_id to decision.record, and end with run.complete and the memories that you used."


class RunBeginRequest(Write[RunBeginAnswer]):
    """Begin a run, so that the outcomes of its decisions reflect on the memories that it used."""

    op = "run.begin"
    idempotent = False

    goal: FilledText
    run_id: Annotated[Word, about("Minted if empty.")] = ""


class RunCompleteAnswer(WriteAnswer):
    run_id: str
    status: RunEnding
    duration_ms: int


class RunCompleteRequest(Write[RunCompleteAnswer]):
    """End a run, and name the memories that it used."""

    op = "run.complete"

    run_id: Name
    status: RunEnding = "completed"
    memories_used: Keys = EMPTY
