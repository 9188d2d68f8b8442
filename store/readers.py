"""Who is reading: so that a read uses the pool for reads, gives up its slot while it waits, and can be cancelled."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar, Token
from typing import Self

from ..domain.errors import Unavailable

current_reader: ContextVar["Reader | None"] = ContextVar("reader", default=None)


class Cancelled(Unavailable):
    """The read's client has left, or the server is stopping."""


class Reader:
    """Inside `with reader:`, whatever this thread asks of any Database is part of one org's read."""

    def __init__(self, org: str) -> None:
        self.org = org
        self.asleep: Callable[[], AbstractContextManager[None]] = nullcontext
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


def while_asleep() -> AbstractContextManager[None]:
    """Wraps each sleep of a request that waits, so that its org can run another request meanwhile."""
    return reader.asleep() if (reader := current_reader.get()) else nullcontext()
