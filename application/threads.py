"""The threads that run requests, shared out among orgs."""

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

from ..domain.errors import RateLimited, Unavailable
from ..projections.engine.background import while_asleep
from ..store.readers import Reader

T = TypeVar("T")

QUEUED = 1000  # requests of one org that wait for a thread
# How many of one org's requests run at once. More would only take the processor from the other orgs.
_AWAKE_ALONE, _AWAKE_IN_COMPANY = 16, max(2, os.cpu_count() or 1)
_COMPANY_SECONDS = 5


class _Task(NamedTuple):
    reader: Reader
    namespace: str
    work: Callable[[], Any]
    future: Future[Any]


@dataclass(slots=True)
class _Org:
    queues: dict[str, deque[_Task]] = field(default_factory=dict[str, deque[_Task]])  # by namespace, in turn
    queued: int = 0
    threads: Counter[str] = field(default_factory=Counter[str])  # by namespace
    awake: int = 0  # those of its threads that are not waiting for a view or an event


class FairThreads:
    """An org gets no more threads than it leaves free, and one namespace at most three quarters of those."""

    def __init__(self, size: int, name: str) -> None:
        self._size = size
        self._executor = ThreadPoolExecutor(size, name)
        self._lock = threading.Lock()
        self._orgs: dict[str, _Org] = {}
        self._running: dict[Future[Any], Reader] = {}
        self._latest_org, self._company_until = "", 0.0
        self._latest_at = float("-inf")
        self._closed = False

    def submit(self, reader: Reader, namespace: str, work: Callable[[], T]) -> Future[T]:
        """`work` runs inside the reader, so its statements count against that org and can be cancelled."""
        task = _Task(reader, namespace, work, Future[T]())
        with self._lock:
            if self._closed:
                raise Unavailable("the server is stopping; try again shortly")
            org = self._orgs.get(reader.org) or self._orgs.setdefault(reader.org, _Org())
            if org.queued >= QUEUED:
                raise RateLimited("your org has too many requests waiting; wait a moment and send it again")
            if reader.org != self._latest_org:
                self._company_until = self._latest_at + _COMPANY_SECONDS
            self._latest_org, self._latest_at = reader.org, time.monotonic()
            org.queues.setdefault(namespace, deque()).append(task)
            org.queued += 1
            self._start_some(org)
        return task.future

    def close(self, seconds: float) -> None:
        """Cancel whatever runs or waits, and give it this long to end."""
        with self._lock:
            self._closed = True
            queued = [task for org in self._orgs.values() for queue in org.queues.values() for task in queue]
            for reader in [*self._running.values(), *(task.reader for task in queued)]:
                reader.cancel()
        deadline = time.monotonic() + seconds
        while self._orgs and time.monotonic() < deadline:
            time.sleep(0.01)
        self._executor.shutdown(wait=False)

    def _start_some(self, org: _Org) -> None:
        most_awake = _AWAKE_IN_COMPANY if time.monotonic() < self._company_until else _AWAKE_ALONE
        while org.queued and org.awake < most_awake and org.threads.total() < self._size - len(self._running):
            namespace = next((name for name in org.queues if org.threads[name] < self._size * 3 // 8), None)
            if namespace is None:
                return
            queue = org.queues.pop(namespace)
            task = queue.popleft()
            if queue:
                org.queues[namespace] = queue
            org.queued, org.awake = org.queued - 1, org.awake + 1
            org.threads[namespace] += 1
            self._running[task.future] = task.reader
            self._executor.submit(self._run, org, task)

    def _run(self, org: _Org, task: _Task) -> None:
        while_asleep.set(partial(self._asleep, org, task.reader))
        try:
            with task.reader:
                task.reader.check()
                settle = partial(task.future.set_result, task.work())
        except BaseException as error:
            settle = partial(task.future.set_exception, error)
        settle()
        with self._lock:
            del self._running[task.future]
            org.awake -= 1
            org.threads -= Counter([task.namespace])
            if not (org.queued or org.threads):
                del self._orgs[task.reader.org]
            for other in self._orgs.values():
                if other.queued:
                    self._start_some(other)

    @contextmanager
    def _asleep(self, org: _Org, reader: Reader) -> Generator[None]:
        with self._lock:
            org.awake -= 1
            self._start_some(org)
        try:
            yield
        finally:
            with self._lock:
                org.awake += 1
        reader.check()
