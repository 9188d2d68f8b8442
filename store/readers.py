"""Who is reading: so that a read uses the pool for reads, counts against its org, and can be cancelled."""

import threading
from collections import Counter
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar, Token
from typing import Self

from ..domain.errors import RateLimited, Unavailable

current_reader: ContextVar["Reader | None"] = ContextVar("reader", default=None)


class Cancelled(Unavailable):
    """The read's client has left, or the server is stopping."""


class Reader:
    """Inside `with reader:`, whatever this thread asks of any Database is part of one org's read."""

    def __init__(self, org: str) -> None:
        self.org = org
        self.cancelled = False
        self._entered: list[Token[Reader | None]] = []

    def __enter__(self) -> Self:
        self._entered.append(current_reader.set(self))
        return self

    def __exit__(self, *_: object) -> None:
        current_reader.reset(self._entered.pop())

    def cancel(self) -> None:
        """Returns at once, from any thread. A statement that is running is stopped, and no other begins."""
        self.cancelled = True

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled("the read was cancelled; send it again")


class Shares:
    """Limits how many of a pool's connections one org holds."""

    def __init__(self, share: int, wait_seconds: float) -> None:
        self._share, self._wait_seconds = share, wait_seconds
        self._held: Counter[str] = Counter()
        self._changed = threading.Condition()

    @contextmanager
    def hold(self, reader: Reader) -> Generator[None]:
        org = reader.org
        with self._changed:
            if not self._changed.wait_for(
                lambda: reader.cancelled or self._held[org] < self._share, self._wait_seconds
            ):
                raise RateLimited("your org has too many slow reads running; wait a moment and send it again")
            reader.check()
            self._held[org] += 1
        try:
            yield
        finally:
            with self._changed:
                self._held[org] -= 1
                if not self._held[org]:
                    del self._held[org]
                self._changed.notify_all()
