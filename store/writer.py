"""The threads that write. Commands that wait together share a commit."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from psycopg.errors import LockNotAvailable, UniqueViolation

from ..domain.errors import LedgerError, Unavailable
from .database import ConnectionLost
from .group_commit import GroupCommit
from .idempotency import forget_old_replies
from .log import Log
from .namespace_locks import holding_namespaces
from .stream_cache import StreamCache
from .submissions import Submission, SubmissionResult, SubmissionSlice
from .write_queue import OWN_COMMITS, WriteQueue

logger = logging.getLogger(__name__)

_ATTEMPTS = 3
_SWEEP_SECONDS = 10


class InDoubt(Unavailable):
    """The commit was sent, and there is no telling whether it landed."""


class Writer:
    def __init__(self, log: Log, on_commit: Callable[[int], None]) -> None:
        """`on_commit` is told how many commands each commit held."""
        self._log = log
        self._on_commit = on_commit
        self._queue = WriteQueue()
        self._cache = StreamCache()
        self._threads = [
            threading.Thread(target=self._work, name=f"writer {n}", daemon=True) for n in range(1 + OWN_COMMITS)
        ]
        self._next_sweep = 0.0

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Finishes every submission that was accepted."""
        self._queue.close()
        for thread in self._threads:
            thread.join()

    def submit(self, submission: Submission) -> Future[SubmissionResult]:
        submission.future.set_running_or_notify_cancel()  # once accepted, a caller that leaves cannot cancel it
        self._queue.put(submission)
        return submission.future

    def _work(self) -> None:
        while group := self._queue.take():
            decided = self._process(group.slices, wait=group.org is not None)
            unfinished = [part.submission for part in decided if not part.submission.future.done()]
            had_a_turn = {part.submission for part in decided}
            waiting = (part.submission for part in group.slices if not part.submission.future.done())
            self._queue.release(group, unfinished, [it for it in waiting if it not in had_a_turn])
            self._sweep()

    def _process(self, slices: list[SubmissionSlice], *, wait: bool) -> list[SubmissionSlice]:
        """Answers each submission that ends or fails here. Returns the slices that were committed."""
        try:
            committed = self._commit(slices, wait=wait)
        except Unavailable as error:
            for part in slices:
                unsure = isinstance(error, InDoubt) or part.submission.results
                remark = ". The write may or may not be recorded" if unsure else ""
                self._finish(part.submission, Unavailable(error.message + remark))
            return []
        except Exception as error:
            if len(slices) > 1:  # find the culprit, and spare the others
                return [done for part in slices for done in self._process([part], wait=True)]
            logger.exception("a write failed")
            self._finish(slices[0].submission, LedgerError(f"the write failed: {type(error).__name__}"))
            return []
        if committed:
            self._announce(sum(len(part.steps) for part in committed))
        for part in committed:
            submission = part.submission
            submission.results += part.results
            submission.replays += part.replays
            if part.conflict or len(submission.results) == len(submission.envelopes):
                self._finish(submission, part.conflict)
        return committed

    def _commit(self, slices: list[SubmissionSlice], *, wait: bool) -> list[SubmissionSlice]:
        """Without `wait`, it leaves out the slices whose namespace another server holds."""
        sent: GroupCommit | None = None
        attempt = 0
        while True:
            attempt += 1
            spaces = {part.submission.space for part in slices}
            try:
                with holding_namespaces(self._log.database, spaces, wait=wait or attempt > 1) as (session, held):
                    # With the locks in hand, the earlier try has either committed or never will.
                    if sent and sent.has_landed(session):
                        sent.confirm(session)
                        return sent.slices
                    sent, slices = None, [part for part in slices if part.submission.space in held]
                    if not slices:
                        session.run("COMMIT")  # a rollback would make psycopg forget its prepared statements
                        return []
                    commit = GroupCommit(self._log, session, slices, self._cache)
                    commit.decide()
                    sent = commit
                    commit.save()
                    return commit.slices
            except UniqueViolation:  # a restore takes no namespace's lock, and has filled one meanwhile
                if attempt == _ATTEMPTS:
                    raise
            except Unavailable as error:
                # The first wait that times out has evicted a stalled holder, so one more is worth it.
                evicted = isinstance(error.__cause__, LockNotAvailable) and attempt == 1
                if attempt == _ATTEMPTS or not (evicted or isinstance(error, ConnectionLost)):
                    raise (InDoubt if sent else Unavailable)(error.message) from error

    def _announce(self, commands: int) -> None:
        try:
            self._on_commit(commands)
        except Exception:
            logger.exception("a listener failed after a commit, which stands")

    def _finish(self, submission: Submission, error: LedgerError | None) -> None:
        if error:
            submission.future.set_exception(error)
        else:
            replayed = submission.replays == len(submission.envelopes)
            submission.future.set_result(SubmissionResult(submission.results, replayed))

    def _sweep(self) -> None:
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_SECONDS
            try:
                forget_old_replies(self._log.database)
            except Unavailable:
                pass  # the outage is logged already, and the next sweep will take them
            except Exception:
                logger.exception("old replies were not swept")
