"""One shared commit. Under its namespaces' locks: read the streams, decide each command, stamp, append."""

from collections.abc import Iterable
from datetime import timedelta

from ..domain.commands import CommandContext, Quotation, Result
from ..domain.errors import IdempotentConflict, LedgerError
from ..domain.events import Event, Redacted
from ..domain.streams import StreamState
from .connections import Session
from .idempotency import Receipts, Replies
from .log import CLOCK_TOLERANCE, Head, Log
from .mapper import Entry, UnreadableEvent, to_entries, to_event
from .stream_cache import LoadedStream, StreamCache
from .submissions import CommandEnvelope, SubmissionSlice
from .text_caches import forget_texts

_TICK = timedelta(microseconds=1)
_EVENTS_BETWEEN_PINGS = 500  # or Postgres would take the decoding of a long stream for a suspended process


class GroupCommit:
    def __init__(self, log: Log, session: Session, slices: list[SubmissionSlice], cache: StreamCache) -> None:
        self.slices = [
            SubmissionSlice(part.submission, part.steps) for part in slices
        ]  # without an earlier try's results
        self._log, self._session, self._cache = log, session, cache
        self._entries: list[Entry] = []
        self._streams: dict[str, LoadedStream] = {}
        self._unreadable: dict[str, str] = {}
        self._events: dict[tuple[str, int], tuple[Event, int]] = {}  # each with its place in its stream
        self._redactions: list[tuple[Redacted, list[str]]] = []

        envelopes = [envelope for part in slices for envelope in part.envelopes]
        self._names = {envelope.space: (envelope.author.org, envelope.author.namespace) for envelope in envelopes}
        self._now, self._heads = log.clock_and_heads(session, list(self._names))
        self._replies = Replies(session, [(it.submission.retry, it.steps) for it in slices if it.submission.retry])
        self._receipts = Receipts(session, [(it.space, it.receipt) for it in envelopes if it.receipt])
        self._load(name for envelope in envelopes if not self._was_imported(envelope) for name in envelope.stream_ids)

    def stream(self, stream_id: str) -> StreamState:
        if stream_id not in self._streams:
            self._load([stream_id])
        if stream_id in self._unreadable:
            raise LedgerError(f"{self._unreadable[stream_id]}; run `decisis verify`")
        return self._streams[stream_id].state

    def event_at(self, space: str, position: int) -> Event | None:
        if (space, position) in self._events:
            return self._events[space, position][0]
        entry = self._log.entry_at(self._session, space, position)
        return entry and to_event(entry)

    def _load(self, stream_ids: Iterable[str]) -> None:
        """A cached stream is read from its last known event, to see that the log still has that one."""
        streams = {name: self._cache.take(name) for name in dict.fromkeys(stream_ids)}
        if not streams:
            return
        unconfirmed = {name for name, stream in streams.items() if stream.last}
        lengths = {name: max(stream.state.length - 1, 0) for name, stream in streams.items()}
        for count, entry in enumerate(self._log.streams(self._session, lengths), 1):
            if not count % _EVENTS_BETWEEN_PINGS:
                self._session.run("SELECT")
            name = str(entry.originator_id)
            stream = streams[name]
            if name not in unconfirmed:
                self._evolve(name, stream, entry)
            elif stream.last and stream.last.is_same_event(entry):
                unconfirmed.remove(name)
        self._streams |= streams
        self._load(unconfirmed)  # they are out of the cache now, so this reads them whole

    def _evolve(self, name: str, stream: LoadedStream, entry: Entry) -> None:
        if name not in self._unreadable:
            try:
                stream.state.evolve(to_event(entry))
                stream.last = entry
            except UnreadableEvent as error:
                self._unreadable[name] = str(error)

    def decide(self) -> None:
        for part in self.slices:
            self._decide_slice(part)
        self._entries = to_entries(list(self._events.values()))

    def save(self) -> None:
        """The append takes the lock that all namespaces share. COMMIT travels with it, so nobody waits for Python."""
        session = self._session
        with session.connection.pipeline():
            self._replies.save()
            self._receipts.save()
            if self._entries:
                self._log.append(session, self._entries, self._names)
            elif any(not isinstance(result, LedgerError) for part in self.slices for result in part.results):
                self._log.await_standby(session, list(self._names))
            for redaction, record_ids in self._redactions:
                self._log.drop_text(session, redaction.space, redaction.positions)
                self._replies.scrub(record_ids)
            session.connection.execute("COMMIT", prepare=False)
        for entry in self._entries:
            self._streams[str(entry.originator_id)].last = entry
        self._cache.keep(self._streams)
        if self._redactions:
            forget_texts()

    def has_landed(self, session: Session) -> bool:
        """For a commit whose answer was lost. One without events may simply be decided again."""
        if not self._entries:
            return False
        last = self._entries[-1]
        stored = self._log.entry_at(session, last.space, last.position)
        return stored is not None and stored.is_same_event(last)

    def confirm(self, session: Session) -> None:
        self._log.await_standby(session, list(self._names))
        session.run("COMMIT")

    def _decide_slice(self, part: SubmissionSlice) -> None:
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
                result, quotation = self._handle(envelope)
                if retry and (part.submission.is_batch or not isinstance(result, LedgerError)):
                    self._replies.keep(retry, step, result, quotation)
            part.results.append(result)

    def _handle(self, envelope: CommandEnvelope) -> tuple[Result | LedgerError, Quotation | None]:
        space = envelope.space
        head = self._heads[space]
        if self._was_imported(envelope):
            return {"already_imported": True}, None
        # Each command gets a time of its own, so that `as_of` a time can stop between any two.
        at = max(self._now, head.at + _TICK)
        context = CommandContext(self, envelope.author, at, head.position, ":".join(envelope.receipt or ()))
        try:
            result = envelope.command.decide(context)
        except LedgerError as refusal:
            return refusal.with_traceback(None), None
        for event in context.events:
            self._accept(event)
        if context.events:
            self._heads[space] = Head(context.position, at)
            if at - self._now > CLOCK_TOLERANCE:
                context.warn(
                    "clock_behind",
                    f"this write is stamped {at:%Y-%m-%d %H:%M} UTC, ahead of the database's clock, because an earlier "
                    "one was and times never go back; until then, give as_of a position and not a time",
                )
        if envelope.receipt:
            self._receipts.keep(space, envelope.receipt)
        return {**result, "position": context.position, "warnings": context.warnings}, context.quotation

    def _accept(self, event: Event) -> None:
        stream = self._streams[event.stream_id].state
        if isinstance(event, Redacted):
            self._redactions.append((event, [stream.texts[position] for position in event.positions]))
        stream.evolve(event)
        self._events[event.space, event.position] = (event, stream.length)

    def _was_imported(self, envelope: CommandEnvelope) -> bool:
        return envelope.receipt is not None and self._receipts.has(envelope.space, envelope.receipt)
