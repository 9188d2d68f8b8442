"""What the writer is handed: a request's commands, in order."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from ..domain import keys
from ..domain.commands import Command, Result
from ..domain.errors import IdempotentConflict, LedgerError
from ..domain.values import Author

_COPIED_BYTES = 128 << 10  # what a commit allows for a command that copies an earlier record's text


class IdempotencyKey(NamedTuple):
    """A retry key or an import receipt: where it is filed, and a digest of the request that it stands for."""

    slot: str
    digest: str


class CommandEnvelope:
    __slots__ = ("author", "command", "receipt", "size", "space", "stream_ids", "weight")

    def __init__(self, command: Command, author: Author, size: int, receipt: IdempotencyKey | None = None) -> None:
        """`size` is roughly that of its request, in bytes, and `weight` that of its events."""
        self.command, self.author, self.size, self.receipt = command, author, size, receipt
        self.weight = size + _COPIED_BYTES * command.copies_text
        self.space = keys.space_id(author.org, author.namespace)
        self.stream_ids = [keys.key_id(self.space, key) for key in command.keys_read()]


class SubmissionResult(NamedTuple):
    results: list[Result | LedgerError]
    replayed: bool


class Submission:
    """Commands for one namespace. A long one spans several commits; its future resolves once the last is durable."""

    __slots__ = ("envelopes", "future", "is_batch", "org", "replays", "results", "retry", "size", "space", "weight")

    def __init__(
        self, envelopes: list[CommandEnvelope], retry: IdempotencyKey | None = None, is_batch: bool = False
    ) -> None:
        """A batch's answer includes its refusals, so a retry must replay them too."""
        self.envelopes, self.retry, self.is_batch = envelopes, retry, is_batch
        self.org, self.space = envelopes[0].author.org, envelopes[0].space
        self.size = self.weight = 0
        for envelope in envelopes:
            if envelope.space != self.space:
                raise ValueError("a submission holds one namespace's lock, so its commands must all be for that one")
            self.size += envelope.size
            self.weight += envelope.weight
        self.results: list[Result | LedgerError] = []
        self.replays = 0
        self.future: Future[SubmissionResult] = Future()


@dataclass(slots=True)
class SubmissionSlice:
    """The part of a submission that one commit takes, and what came of it."""

    submission: Submission
    steps: range
    results: list[Result | LedgerError] = field(default_factory=list[Result | LedgerError])
    replays: int = 0
    conflict: IdempotentConflict | None = None

    @property
    def envelopes(self) -> list[CommandEnvelope]:
        return self.submission.envelopes[self.steps.start : self.steps.stop]
