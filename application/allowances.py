"""Limits that no org, and no token, can use up for the others."""

import threading
import time
from collections import Counter
from collections.abc import Generator
from contextlib import contextmanager
from math import ceil

from ..domain.errors import RateLimited


class Allowance:
    """Something scarce. An org may hold as much as it leaves free, so a newcomer always finds room."""

    def __init__(self, total: int, what: str) -> None:
        self.total = total
        self._what = what
        self._held: Counter[str] = Counter()
        self._used = 0
        self._lock = threading.Lock()

    def take(self, org: str, amount: int, *, regardless: bool = False) -> None:
        with self._lock:
            if not regardless and self._held[org] + amount > self.total - self._used - amount:
                raise RateLimited(f"your org has too many {self._what}; wait a moment and send it again")
            self._held[org] += amount
            self._used += amount

    def give_back(self, org: str, amount: int) -> None:
        with self._lock:
            self._used -= amount
            self._held[org] -= amount
            if not self._held[org]:
                del self._held[org]

    @contextmanager
    def holding(self, org: str, amount: int = 1) -> Generator[None]:
        self.take(org, amount)
        try:
            yield
        finally:
            self.give_back(org, amount)


class RateLimit:
    """Requests a second for each token. One that has been idle may send a second's worth at once."""

    def __init__(self, per_second: float) -> None:
        self._per_second, self._burst = per_second, max(per_second, 1)
        self._buckets: dict[str, tuple[float, float]] = {}  # requests left, and when that was so
        self._lock = threading.Lock()

    def spend(self, token_id: str) -> None:
        with self._lock:
            now = time.monotonic()
            left, since = self._buckets.get(token_id, (self._burst, now))
            left = min(left + (now - since) * self._per_second, self._burst)
            if left < 1:
                raise RateLimited(
                    f"this token may send {self._per_second:g} requests a second; slow down, or use ledger.batch",
                    retry_after_s=ceil((1 - left) / self._per_second),
                )
            self._buckets[token_id] = (left - 1, now)
