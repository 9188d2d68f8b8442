"""Supervised background loops, and how they give way to requests."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import cached_property
from typing import ClassVar, NamedTuple

from ...domain.errors import Unavailable

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5  # no LISTEN: a pooler may swallow it, and a read that needs a view wakes it anyway
GATHER_SECONDS = 1.5  # under steady writes that nobody is reading, fewer and larger batches cost less

# Wraps each sleep of a request that waits, so that its org can run another request meanwhile.
while_asleep: ContextVar[Callable[[], AbstractContextManager[None]]] = ContextVar("while_asleep", default=nullcontext)


class Loop:
    """Runs `work` until stopped. `work` returns how many seconds to sleep, unless woken."""

    def __init__(self, name: str, work: Callable[[], float]) -> None:
        self._work = work
        self._woken = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def ask_to_stop(self) -> None:
        self._stopping = True
        self.wake()

    def join(self, seconds: float) -> None:
        if self._thread.is_alive():
            self._thread.join(seconds)

    def _run(self) -> None:
        while True:
            self._woken.clear()
            if self._stopping:
                return
            try:
                pause = self._work()
            except Unavailable:
                pause = 0.2
            except Exception:
                logger.exception("%s failed, and will try again", self._thread.name)
                pause = 2
            if pause:
                self._woken.wait(pause)


class Backlog(NamedTuple):
    waiting: int
    error: str | None = None


class Worker:
    """Background work beside the views. Bootstrap starts and stops it, and status and metrics show its backlog."""

    name: ClassVar[str]
    runs_in_commands: ClassVar[bool] = False  # otherwise only a server runs it

    @cached_property
    def loop(self) -> Loop:
        return Loop(self.name, self.work)

    def work(self) -> float:
        """Take one short step. Returns how many seconds to sleep, unless woken."""
        raise NotImplementedError

    def backlog(self, space: str | None) -> Backlog:
        """What waits in one namespace, or with None in all of them."""
        raise NotImplementedError

    def close(self) -> None:
        """Called once the loop has ended."""


class Pace:
    """Bulk work takes about a fifth of one core while requests are coming in, and all of it otherwise."""

    def __init__(self) -> None:
        self._last_request = self._last_commit = float("-inf")

    def note_commit(self) -> None:
        self._last_commit = time.monotonic()

    @property
    def writing(self) -> bool:
        return time.monotonic() - self._last_commit < 0.25

    def note_request(self) -> None:
        self._last_request = time.monotonic()

    @property
    def busy(self) -> bool:
        return time.monotonic() - self._last_request < 0.25

    def rest_since(self, started: float) -> float:
        return min(4 * (time.monotonic() - started), 1.0) if self.busy else 0


class Progress:
    """Lets a reader sleep until some background work has got further."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._steps = 0
        self.closing = False  # the process is stopping, so a long wait should end

    def announce(self) -> None:
        with self._changed:
            self._steps += 1
            self._changed.notify_all()

    def wait_until(self, done: Callable[[], bool], seconds: float, poll: float = 0.05) -> bool:
        """It also polls, since the work may be another process's."""
        deadline = time.monotonic() + seconds
        while True:
            seen = self._steps
            if done():
                return True
            if (left := deadline - time.monotonic()) <= 0:
                return False
            with while_asleep.get()(), self._changed:
                if self._steps == seen:
                    self._changed.wait(min(left, poll))


class Demand:
    """The namespaces that reads are waiting for a loop to work on. None stands for all of them."""

    def __init__(self, loop: Loop) -> None:
        self.progress = Progress()
        self._loop = loop
        self._until: dict[str | None, float] = {}

    def wait_until(self, done: Callable[[], bool], space: str | None, seconds: float) -> bool:
        def done_or_wake() -> bool:
            if done():
                return True
            self._until[space] = time.monotonic() + 1
            self._loop.wake()
            return False

        return self.progress.wait_until(done_or_wake, seconds)

    def awaited(self) -> list[str | None]:
        now = time.monotonic()
        for space, until in list(self._until.items()):
            if until < now:
                del self._until[space]
        return list(self._until)
