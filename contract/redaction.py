"""Removing free text from history."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from ..domain.values import NOBODY
from .base import Model, Write, WriteAnswer
from .fields import EMPTY, FilledText, Key, Name, Position, about


class RedactAnswer(WriteAnswer):
    memory_key: str
    redacted: Annotated[int, about("The events whose text this call removed.")]


class RedactRequest(Write[RedactAnswer]):
    """Remove free text from the log and every view, for good. Earlier checkpoints still verify."""

    op = "ledger.redact"
    role = "admin"

    reason: Annotated[FilledText, about("Kept in the log, so do not quote the text.")]
    memory_key: Annotated[Key | None, about("Everything written under this key so far.")] = None
    record_id: Annotated[Name | None, about("One record, with its outcomes and notes.")] = None
    kind: Annotated[Literal["memory", "decision"] | None, about("Which is meant, if both have that key.")] = None
    edge_id: Name | None = None
    run_id: Name | None = None

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if sum(map(bool, (self.memory_key, self.record_id, self.edge_id, self.run_id))) != 1:
            raise ValueError("give exactly one of memory_key, record_id, edge_id and run_id")
        return self


class ErasedRow(Model):
    memory_key: str
    run_id: Annotated[str, about("Set in place of the key, for a run.")]
    positions: Annotated[list[int], about("The events that lose their text.")]


class RemainingRow(Model):
    position: int
    type: str
    memory_key: str
    record_id: str
    text_fields: Annotated[list[str], about("Fields that mention it, and that ledger.redact can remove.")]
    signed_fields: Annotated[list[str], about("Fields that mention it, and that nothing can remove.")]


class EraseAnswer(WriteAnswer):
    dry_run: bool
    redacted: Annotated[int, about("The events whose text went, or would go.")]
    erased: list[ErasedRow]
    remaining: Annotated[int, about("The events that still hold the id, or a text in `mentioning`.")]
    remains: list[RemainingRow]
    signed_identity: Annotated[int, about("Of those, events of the first release, which signed `user_id`.")]
    truncated: Annotated[bool, about("A list stopped at `limit`. The counts, and the erasure, are whole.")]


class EraseRequest(Write[EraseAnswer]):
    """Redact everything of one person or one subject in a namespace, and report what remains.

    An erasure that was interrupted ends whole when it is sent again.
    """

    op = "ledger.erase"
    role = "admin"

    of_user_id: Annotated[Name | None, about("All that was written with this `user_id`.")] = None
    subject: Annotated[Key | None, about("This key, its links, and every decision that is about it.")] = None
    mentioning: Annotated[
        list[Name], Field(max_length=50), about("Texts to look for in what remains, in any letter case.")
    ] = EMPTY
    reason: Annotated[FilledText, about("Kept in the log, so do not name the person.")] = "erasure"
    dry_run: Annotated[bool, about("Only list what would go.")] = False
    seen: Annotated[
        Position | None, about("The `position` of your dry run. If more has come since, it is refused.")
    ] = None
    limit: Annotated[int, Field(ge=0, le=10_000), about("The most rows in each list.")] = 1000

    @field_validator("mentioning", mode="before")
    @classmethod
    def _one_or_many(cls, texts: object) -> object:
        return [texts] if isinstance(texts, str) else texts

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if bool(self.of_user_id) == bool(self.subject):
            raise ValueError("give exactly one of of_user_id and subject; user_id says only who is asking")
        if self.of_user_id == NOBODY:
            raise ValueError(f"of_user_id {NOBODY!r} stands for nobody; name a person")
        return self
