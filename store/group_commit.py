"""One shared commit. Under the write lock: read the streams, decide each command, stamp, append."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta

from ..domain.commands import CommandContext, Result
from ..domain.errors import IdempotentConflict, LedgerError
from ..domain.events import Event, Redacted
from ..domain.streams import StreamState
from .database import Session
from .idempotency import Receipts, Replies
from .log import Head, Log
from .mapper import Entry, UnreadableEvent, to_entries, to_event
from .submissions import CommandEnvelope, Submission

_TICK = timedelta(microseconds=1)


@dataclass(slots=True)
class SubmissionSlice:
    """The part of a job that one commit takes, and what came of it."""

    submission: Submission
    steps: range
    results: list[Result | LedgerError] = field(default_factory=list[Result | LedgerError])
    replays: int = 0
    conflict: IdempotentConflict | None = None

    @property
    def envelopes(self) -> list[CommandEnvelope]:
        return self.submission.envelopes[self.steps.start : self.steps.stop]


class GroupCommit:
    def __init__(
        self, log: Log, session: Session, slices: list[SubmissionSlice], remembered: dict[str, StreamState]
    ) -> None:
        self.entries: list[Entry] = []
        self.streams: dict[str, StreamState] = {}
        self._log, self._session, self._slices, self._remembered = log, session, slices, remembered
        self._unreadable: dict[str, str] = {}
        self._events: dict[tuple[str, int], tuple[Event, int]] = {}  # each with its place in its stream
        self._redactions: list[tuple[Redacted, list[str]]] = []

        envelopes = [envelope for part in slices for envelope in part.envelopes]
        self._names = {envelope.space: (envelope.author.org, envelope.author.namespace) for envelope in envelopes}
        self._now, self._heads = log.clock_and_heads(session, list(self._names))
        self._replies = Replies(
            session, [(part.submission.retry, part.steps) for part in slices if part.submission.retry]
        )
        self._receipts = Receipts(
            session, [(envelope.space, envelope.receipt) for envelope in envelopes if envelope.receipt]
        )
        self._load(name for envelope in envelopes if not self._was_imported(envelope) for name in envelope.stream_ids)

    def stream(self, stream_id: str) -> StreamState:
        if stream_id not in self.streams:
            self._load([stream_id])
        if stream_id in self._unreadable:
            raise LedgerError(f"{self._unreadable[stream_id]}; run `decisis verify`")
        return self.streams[stream_id]

    def event_at(self, space: str, position: int) -> Event | None:
        if (space, position) in self._events:
            return self._events[space, position][0]
        entry = self._log.entry_at(self._session, space, position)
        return entry and to_event(entry)

    def _load(self, stream_ids: Iterable[str]) -> None:
        # A remembered stream is taken out, so that it is forgotten if this commit fails.
        fresh = {name: self._remembered.pop(name, None) or StreamState() for name in dict.fromkeys(stream_ids)}
        if not fresh:
            return
        for entry in self._log.streams(self._session, {name: stream.length for name, stream in fresh.items()}):
            name = str(entry.originator_id)
            try:
                if name not in self._unreadable:
                    fresh[name].evolve(to_event(entry))
            except UnreadableEvent as error:
                self._unreadable[name] = str(error)
        self.streams |= fresh

    def run(self) -> None:
        for part in self._slices:
            self._run_slice(part)
        self.entries = to_entries(list(self._events.values()))
        self._log.append(self._session, self.entries, self._names)
        self._replies.save()
        self._receipts.save()
        for redaction, record_ids in self._redactions:
            self._log.drop_text(self._session, redaction.space, redaction.positions)
            self._replies.scrub(record_ids)

    def _run_slice(self, part: SubmissionSlice) -> None:
        retry = part.submission.retry
        try:
            if retry:
                self._replies.check(retry)
        except IdempotentConflict as conflict:
            part.conflict = conflict
            return
        for step, envelope in zip(part.steps, part.envelopes, strict=True):
            result = self._replies.find(retry, step) if retry else None
            if result is not None:
                part.replays += 1
            else:
                result = self._handle(envelope)
                if retry and (part.submission.is_batch or not isinstance(result, LedgerError)):
                    self._replies.keep(retry, step, result)
            part.results.append(result)

    def _handle(self, envelope: CommandEnvelope) -> Result | LedgerError:
        space = envelope.space
        head = self._heads[space]
        if self._was_imported(envelope):
            return {"already_imported": True}
        # Each command gets a time of its own, so that `as_of` a time can stop between any two.
        at = max(self._now, head.at + _TICK)
        context = CommandContext(self, envelope.author, at, head.position, ":".join(envelope.receipt or ()))
        try:
            result = envelope.command.decide(context)
        except LedgerError as refusal:
            return refusal.with_traceback(None)
        for event in context.events:
            self._accept(event)
        if context.events:
            self._heads[space] = Head(context.position, at)
        if envelope.receipt:
            self._receipts.keep(space, envelope.receipt)
        return result | {"position": context.position, "warnings": context.warnings}

    def _accept(self, event: Event) -> None:
        stream = self.streams[event.stream_id]
        if isinstance(event, Redacted):
            self._redactions.append((event, [stream.texts[position] for position in event.positions]))
        stream.evolve(event)
        self._events[event.space, event.position] = (event, stream.length)

    def _was_imported(self, envelope: CommandEnvelope) -> bool:
        return envelope.receipt is not None and self._receipts.has(envelope.space, envelope.receipt)
