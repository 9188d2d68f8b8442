"""What the writer is handed: a request's commands, in order."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from ..domain import keys
from ..domain.commands import Command, Result
from ..domain.errors import LedgerError
from ..domain.values import Author


class IdempotencyKey(NamedTuple):
    """A retry key or an import receipt: where it is filed, and a digest of the request that it stands for."""

    slot: str
    digest: str


class CommandEnvelope:
    __slots__ = ("author", "command", "receipt", "size", "space", "stream_ids")

    def __init__(self, command: Command, author: Author, size: int, receipt: IdempotencyKey | None = None) -> None:
        """`size` is roughly that of its request, in bytes."""
        self.command, self.author, self.size, self.receipt = command, author, size, receipt
        self.space = keys.space_id(author.org, author.namespace)
        self.stream_ids = [keys.key_id(self.space, key) for key in command.keys_read()]


class SubmissionResult(NamedTuple):
    results: list[Result | LedgerError]
    replayed: bool


@dataclass(slots=True, eq=False)
class Submission:
    """A long job spans several commits. Its future resolves once the last is durable."""

    envelopes: list[CommandEnvelope]
    retry: IdempotencyKey | None = None
    is_batch: bool = False  # a batch's answer includes its refusals, so a retry must replay them too
    results: list[Result | LedgerError] = field(default_factory=list[Result | LedgerError])
    replays: int = 0
    future: Future[SubmissionResult] = field(default_factory=Future[SubmissionResult])
