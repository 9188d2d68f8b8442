"""One shared commit. Under the write lock: read the streams, decide each command, stamp, append."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta

from ..domain.errors import IdempotentConflict, LedgerError
from ..domain.events import Event, Redacted
from ..domain.streams import Stream
from ..domain.turn import Result, Turn
from .database import Session
from .jobs import Job, Order
from .log import Head, Log
from .mapper import Entry, UnreadableEvent, to_entries, to_event
from .marks import Receipts, Replies

_TICK = timedelta(microseconds=1)


@dataclass(slots=True)
class Share:
    """The part of a job that one commit takes, and what came of it."""

    job: Job
    steps: range
    results: list[Result | LedgerError] = field(default_factory=list[Result | LedgerError])
    replays: int = 0
    conflict: IdempotentConflict | None = None

    @property
    def orders(self) -> list[Order]:
        return self.job.orders[self.steps.start : self.steps.stop]


class Commit:
    def __init__(self, log: Log, session: Session, shares: list[Share], remembered: dict[str, Stream]) -> None:
        self.entries: list[Entry] = []
        self.streams: dict[str, Stream] = {}
        self._log, self._session, self._shares, self._remembered = log, session, shares, remembered
        self._unreadable: dict[str, str] = {}
        self._events: dict[tuple[str, int], tuple[Event, int]] = {}  # each with its place in its stream
        self._redactions: list[tuple[Redacted, list[str]]] = []

        orders = [order for share in shares for order in share.orders]
        self._names = {order.space: (order.author.org, order.author.namespace) for order in orders}
        self._now, self._heads = log.clock_and_heads(session, list(self._names))
        self._replies = Replies(session, [(share.job.retry, share.steps) for share in shares if share.job.retry])
        self._receipts = Receipts(session, [(order.space, order.receipt) for order in orders if order.receipt])
        self._load(name for order in orders if not self._was_imported(order) for name in order.stream_ids)

    def stream(self, stream_id: str) -> Stream:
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
        fresh = {name: self._remembered.pop(name, None) or Stream() for name in dict.fromkeys(stream_ids)}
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
        for share in self._shares:
            self._run_share(share)
        self.entries = to_entries(list(self._events.values()))
        self._log.append(self._session, self.entries, self._names)
        self._replies.save()
        self._receipts.save()
        for redaction, record_ids in self._redactions:
            self._log.drop_text(self._session, redaction.space, redaction.positions)
            self._replies.scrub(record_ids)

    def _run_share(self, share: Share) -> None:
        retry = share.job.retry
        try:
            if retry:
                self._replies.check(retry)
        except IdempotentConflict as conflict:
            share.conflict = conflict
            return
        for step, order in zip(share.steps, share.orders, strict=True):
            result = self._replies.find(retry, step) if retry else None
            if result is not None:
                share.replays += 1
            else:
                result = self._obey(order)
                if retry and (share.job.is_batch or not isinstance(result, LedgerError)):
                    self._replies.keep(retry, step, result)
            share.results.append(result)

    def _obey(self, order: Order) -> Result | LedgerError:
        space = order.space
        head = self._heads[space]
        if self._was_imported(order):
            return {"already_imported": True}
        # Each command gets a time of its own, so that `as_of` a time can stop between any two.
        at = max(self._now, head.at + _TICK)
        turn = Turn(self, order.author, at, head.position, ":".join(order.receipt or ()))
        try:
            result = order.command.decide(turn)
        except LedgerError as refusal:
            return refusal.with_traceback(None)
        for event in turn.events:
            self._accept(event)
        if turn.events:
            self._heads[space] = Head(turn.position, at)
        if order.receipt:
            self._receipts.keep(space, order.receipt)
        return result | {"position": turn.position, "warnings": turn.warnings}

    def _accept(self, event: Event) -> None:
        stream = self.streams[event.stream_id]
        if isinstance(event, Redacted):
            self._redactions.append((event, [stream.texts[position] for position in event.positions]))
        stream.evolve(event)
        self._events[event.space, event.position] = (event, stream.length)

    def _was_imported(self, order: Order) -> bool:
        return order.receipt is not None and self._receipts.has(order.space, order.receipt)
