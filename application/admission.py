"""The one limiter: how much of a process each org's requests may hold, and how many of them run at once."""

import asyncio
import os
import sys
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from math import ceil
from typing import Any, Literal, NamedTuple, TypeVar

from ..domain.errors import RateLimited, Unavailable
from ..store.readers import Reader

T = TypeVar("T")
Resource = Literal["bytes in flight", "long polls open", "writes waiting", "bytes waiting to be written"]
Lane = Literal["reads", "long work", "pages"]

# An org may take more only while as much as it holds stays free. So alone it gets half, and a newcomer finds room.
TOTALS: dict[Resource, int] = {
    "bytes in flight": 128 << 20,
    "long polls open": 256,
    "writes waiting": 20_000,
    "bytes waiting to be written": 128 << 20,
}
THREADS = 768
QUEUED = 1000  # requests of one org that wait for a thread in one lane

# How many of an org's requests run at once: alone, and while other orgs are calling. Each may use a connection.
_CORES = max(2, os.cpu_count() or 1)
SLOTS: dict[Lane, tuple[int, int]] = {"reads": (6, min(_CORES, 6)), "long work": (4, min(_CORES, 4)), "pages": (8, 8)}
WRITE_SLOTS = 8  # while other orgs are calling, since the event loop takes all that is ready before it looks for more
CONTENTION_SECONDS = 5
# A request lets go of the GIL at each statement, and may wait this long for each busy thread to get it back.
SWITCH_SECONDS = 0.0005


class _Request(NamedTuple):
    reader: Reader
    namespace: str
    work: Callable[[], Any]
    future: Future[Any]


@dataclass(slots=True)
class _Queue:
    """One org's requests in one lane."""

    lane: Lane
    waiting: dict[str, deque[_Request]] = field(default_factory=dict[str, deque[_Request]])  # by namespace, in turn
    length: int = 0
    threads: Counter[str] = field(default_factory=Counter[str])  # by namespace
    awake: int = 0  # those of its threads that hold a slot
    waking: deque[threading.Event] = field(default_factory=deque[threading.Event])  # those that want theirs back


class Limiter:
    def __init__(self, rate_limit: float | None = None) -> None:
        self._lock, self._executor = threading.Lock(), ThreadPoolExecutor(THREADS, "request")
        self._held: dict[Resource, Counter[str]] = {resource: Counter() for resource in TOTALS}
        self._queues: dict[tuple[str, Lane], _Queue] = {}
        self._running: dict[Future[Any], Reader] = {}
        self._write_slots = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(WRITE_SLOTS))
        self._rate_limit, self._buckets = rate_limit, dict[str, tuple[float, float]]()  # requests left, and when
        self._latest_org, self._latest_at, self._contended_until = "", float("-inf"), 0.0
        self._usual_switch, self._is_contended, self._is_closed = sys.getswitchinterval(), False, False

    def take(self, org: str, resource: Resource, amount: int, *, regardless: bool = False) -> None:
        with self._lock:
            held = self._held[resource]
            if not regardless and held[org] + amount > TOTALS[resource] - held.total() - amount:
                raise RateLimited(f"your org has too many {resource}; wait a moment and send it again")
            held[org] += amount

    def give_back(self, org: str, resource: Resource, amount: int) -> None:
        with self._lock:
            held = self._held[resource]
            held[org] -= amount
            if not held[org]:
                del held[org]

    def used(self, resource: Resource) -> int:
        with self._lock:
            return self._held[resource].total()

    @contextmanager
    def holding(self, org: str, resource: Resource) -> Generator[None]:
        self.take(org, resource, 1)
        try:
            yield
        finally:
            self.give_back(org, resource, 1)

    def spend(self, token_id: str) -> None:
        """One of a token's requests a second. A token that has been idle may send a second's worth at once."""
        if not (rate := self._rate_limit):
            return
        with self._lock:
            now, burst = time.monotonic(), max(rate, 1)
            left, since = self._buckets.get(token_id, (burst, now))
            left = min(left + (now - since) * rate, burst)
            if left < 1:
                advice = f"this token may send {rate:g} requests a second; slow down, or use ledger.batch"
                raise RateLimited(advice, retry_after_s=ceil((1 - left) / rate))
            self._buckets[token_id] = (left - 1, now)

    def note_request(self, org: str) -> None:
        """While several orgs call, the process gives up some throughput so that none waits long behind another."""
        now = time.monotonic()
        if org != self._latest_org:
            self._contended_until = self._latest_at + CONTENTION_SECONDS
        self._latest_org, self._latest_at = org, now
        if self._is_contended != (now < self._contended_until):
            self._is_contended = now < self._contended_until
            sys.setswitchinterval(SWITCH_SECONDS if self._is_contended else self._usual_switch)

    def write_slot(self, org: str) -> AbstractAsyncContextManager[None]:
        """For the event loop, since a write takes no thread."""
        return self._write_slots[org] if self._is_contended else nullcontext()

    def submit(self, lane: Lane, reader: Reader, namespace: str, work: Callable[[], T]) -> Future[T]:
        """Runs `work` on a thread, inside the reader, once its org has a slot."""
        request = _Request(reader, namespace, work, Future[T]())
        with self._lock:
            if self._is_closed:
                raise Unavailable("the server is stopping; try again shortly")
            queue = self._queues.get((reader.org, lane)) or self._queues.setdefault((reader.org, lane), _Queue(lane))
            if queue.length >= QUEUED:
                raise RateLimited("your org has too many requests waiting; wait a moment and send it again")
            queue.waiting.setdefault(namespace, deque()).append(request)
            queue.length += 1
            self._fill_slots(queue)
        return request.future

    def close(self, seconds: float) -> None:
        """Cancels whatever runs or waits, and gives it this long to end."""
        with self._lock:
            self._is_closed = True
            waiting = [it for queue in self._queues.values() for line in queue.waiting.values() for it in line]
            for reader in [*self._running.values(), *(request.reader for request in waiting)]:
                reader.cancel()
        deadline = time.monotonic() + seconds
        while self._queues and time.monotonic() < deadline:
            time.sleep(0.01)
        self._executor.shutdown(wait=False)

    def _fill_slots(self, queue: _Queue) -> None:
        slots = SLOTS[queue.lane][self._is_contended]
        while queue.waking and queue.awake < slots:
            queue.awake += 1
            queue.waking.popleft().set()
        while queue.length and queue.awake < slots and queue.threads.total() < THREADS - len(self._running):
            # Requests that sleep on one namespace's stopped view must leave threads for the org's other namespaces.
            namespace = next((name for name in queue.waiting if queue.threads[name] < THREADS // 5), None)
            if namespace is None:
                return
            line = queue.waiting.pop(namespace)
            request = line.popleft()
            if line:
                queue.waiting[namespace] = line
            queue.length, queue.awake = queue.length - 1, queue.awake + 1
            queue.threads[namespace] += 1
            self._running[request.future] = request.reader
            self._executor.submit(self._run, queue, request)

    def _run(self, queue: _Queue, request: _Request) -> None:
        reader = request.reader
        reader.asleep = partial(self._asleep, queue, reader)
        try:
            with reader:
                reader.check()
                settle = partial(request.future.set_result, request.work())
        except BaseException as error:
            settle = partial(request.future.set_exception, error)
        settle()
        with self._lock:
            del self._running[request.future]
            queue.awake -= 1
            queue.threads -= Counter([request.namespace])
            if not (queue.length or queue.threads):
                del self._queues[reader.org, queue.lane]
            for other in self._queues.values():
                self._fill_slots(other)

    @contextmanager
    def _asleep(self, queue: _Queue, reader: Reader) -> Generator[None]:
        with self._lock:
            queue.awake -= 1
            self._fill_slots(queue)
        try:
            yield
        finally:
            with self._lock:
                queue.waking.append(has_slot := threading.Event())
                self._fill_slots(queue)
            has_slot.wait()
        reader.check()
