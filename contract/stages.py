"""Checking many requests, of which each may be refused on its own."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from ..domain.errors import LedgerError

T = TypeVar("T")
U = TypeVar("U")

RUN = 40  # requests that go through the stages together


def stage(step: Callable[[T], U], run: Iterable[T | LedgerError]) -> Sequence[U | LedgerError]:
    """Takes a run of requests one step further. A refusal keeps its request's place.

    That is about a third quicker than taking each request through every step, whose code together
    outgrows the processor's caches.
    """
    passed: list[U | LedgerError] = []
    for item in run:
        try:
            passed.append(item if isinstance(item, LedgerError) else step(item))
        except LedgerError as refusal:
            passed.append(refusal.with_traceback(None))
    return passed
