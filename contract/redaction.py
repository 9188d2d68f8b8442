"""Removing free text from history."""

from typing import Annotated, Self

from pydantic import model_validator

from .base import Write, WriteAnswer
from .fields import FilledText, Key, Name, about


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
    edge_id: Name | None = None
    run_id: Name | None = None

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if sum(map(bool, (self.memory_key, self.record_id, self.edge_id, self.run_id))) != 1:
            raise ValueError("give exactly one of memory_key, record_id, edge_id and run_id")
        return self
