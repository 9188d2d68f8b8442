"""The one thread that writes. Commands that wait together share a commit."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from psycopg.errors import LockNotAvailable

from ..domain.errors import LedgerError, RateLimited, Unavailable
from ..domain.streams import StreamState
from .database import WRITES, ConnectionLost
from .group_commit import GroupCommit, SubmissionSlice
from .idempotency import forget_old_replies
from .locks import WRITE_LOCK, evicting
from .log import Log
from .submissions import Submission, SubmissionResult

logger = logging.getLogger(__name__)

QUEUE_COMMANDS, QUEUE_BYTES = 10_000, 64 << 20
# A command emits at most about one event for each key that it reads, so this caps a commit's events.
COMMIT_COMMANDS, COMMIT_KEYS, COMMIT_BYTES = 500, 2_500, 2 << 20
_LONG_STREAM, _REMEMBERED_STREAMS = 16, 256
_ATTEMPTS = 3


class Writer:
    def __init__(self, log: Log, on_commit: Callable[[int], None]) -> None:
        """`on_commit` is told how many commands each commit held."""
        self._log = log
        self._on_commit = on_commit
        self._queue: deque[Submission] = deque()
        self._queued_commands = self._queued_bytes = 0
        self._changed = threading.Condition()
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name="writer", daemon=True)
        self._remembered: dict[str, StreamState] = {}  # long streams, so that only their new events are read
        self._next_sweep = 0.0

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Finishes every job that was accepted."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def submit(self, submission: Submission) -> Future[SubmissionResult]:
        size = sum(envelope.size for envelope in submission.envelopes)
        with self._changed:
            if self._stopping:
                raise Unavailable("the server is stopping; try again shortly")
            if (
                self._queued_commands + len(submission.envelopes) > QUEUE_COMMANDS
                or self._queued_bytes + size > QUEUE_BYTES
            ):
                raise RateLimited("the write queue is full; wait a moment and send it again")
            submission.future.set_running_or_notify_cancel()  # once accepted, a caller that leaves cannot cancel it
            self._queued_commands += len(submission.envelopes)
            self._queued_bytes += size
            self._queue.append(submission)
            self._changed.notify()
        return submission.future

    def _work(self) -> None:
        while slices := self._take():
            self._process(slices)

    def _take(self) -> list[SubmissionSlice]:
        slices: list[SubmissionSlice] = []
        commands = keys_read = size = 0
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._stopping)
            while self._queue and commands < COMMIT_COMMANDS and keys_read < COMMIT_KEYS and size < COMMIT_BYTES:
                submission = self._queue.popleft()
                first = stop = len(submission.results)
                for envelope in submission.envelopes[first : first + COMMIT_COMMANDS - commands]:
                    stop, commands, size = stop + 1, commands + 1, size + envelope.size
                    keys_read += len(envelope.stream_ids)
                    if keys_read >= COMMIT_KEYS or size >= COMMIT_BYTES:
                        break
                slices.append(SubmissionSlice(submission, range(first, stop)))
        return slices

    def _process(self, slices: list[SubmissionSlice]) -> None:
        try:
            slices = self._commit(slices)
        except Unavailable as error:
            self._remembered.clear()  # the database may come back from an older backup
            for part in slices:
                self._finish(part.submission, Unavailable(f"{error.message}. The write may or may not be recorded"))
        except Exception as error:
            if len(slices) > 1:  # find the culprit, and spare the others
                for part in slices:
                    self._process([part])
            else:
                logger.exception("a write failed")
                self._finish(slices[0].submission, LedgerError(f"the write failed: {type(error).__name__}"))
        else:
            self._on_commit(sum(len(part.steps) for part in slices))
            for part in slices:
                self._advance(part)
            self._sweep()

    def _commit(self, slices: list[SubmissionSlice]) -> list[SubmissionSlice]:
        in_doubt: tuple[GroupCommit, list[SubmissionSlice]] | None = None
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                with evicting(self._log.database, WRITE_LOCK, WRITES) as session:
                    self._log.lock(session)
                    # With the lock in hand, the earlier try has either committed or never will.
                    if in_doubt and self._log.holds(session, in_doubt[0].entries[-1]):
                        return in_doubt[1]
                    slices = [SubmissionSlice(part.submission, part.steps) for part in slices]
                    commit = GroupCommit(self._log, session, slices, self._remembered)
                    commit.run()
                    in_doubt = (commit, slices) if commit.entries else None
            except Unavailable as error:
                self._remembered.clear()
                # The first wait that times out has evicted a stalled holder, so one more is worth it.
                evicted = isinstance(error.__cause__, LockNotAvailable) and attempts_left == _ATTEMPTS - 1
                if not attempts_left or not (evicted or isinstance(error, ConnectionLost)):
                    raise
            else:
                self._remember(commit.streams)
                break
        return slices

    def _remember(self, streams: dict[str, StreamState]) -> None:
        self._remembered |= {name: stream for name, stream in streams.items() if stream.length >= _LONG_STREAM}
        while len(self._remembered) > _REMEMBERED_STREAMS:
            del self._remembered[next(iter(self._remembered))]

    def _advance(self, part: SubmissionSlice) -> None:
        submission = part.submission
        submission.results += part.results
        submission.replays += part.replays
        if part.conflict or len(submission.results) == len(submission.envelopes):
            self._finish(submission, part.conflict)
        else:
            with self._changed:
                self._queue.append(submission)  # at the back, so that a long batch does not starve the rest

    def _finish(self, submission: Submission, error: LedgerError | None) -> None:
        with self._changed:
            self._queued_commands -= len(submission.envelopes)
            self._queued_bytes -= sum(envelope.size for envelope in submission.envelopes)
        if error:
            submission.future.set_exception(error)
        else:
            submission.future.set_result(
                SubmissionResult(submission.results, replayed=submission.replays == len(submission.envelopes))
            )

    def _sweep(self) -> None:
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + 10
            try:
                forget_old_replies(self._log.database)
            except Exception:
                logger.warning("old replies were not swept; the next sweep will take them")
