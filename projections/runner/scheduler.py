"""The one scheduler of all background work. A job looks for what is due, and orgs take turns at what it finds."""

import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from ...domain.errors import Unavailable
from ..engine.instances import REPLACED
from .round_robin import RoundRobin

logger = logging.getLogger(__name__)

EVERYWHERE = ""  # in the place of a namespace
POLL_SECONDS = 0.5
GATHER_SECONDS = 1.5  # under steady writes that nobody reads, fewer and larger batches cost less
BUSY_SECONDS = 0.5  # after a request or a write, for which more are expected
_AWAITED_SECONDS = 1


class Task(NamedTuple):
    run: Callable[[], bool]  # takes one short step, and says whether there may be another
    org: str = ""
    space: str = ""
    lane: str = ""  # in each lane of a job, an org has one task running at a time
    is_throttled: bool = False  # while requests come in and none awaits it, it takes a fifth of one core


class Backlog(NamedTuple):
    waiting: int
    error: str | None = None


class Job:
    name: str
    reads_the_log: bool = False  # an append gives it work, where other jobs get theirs from a view

    def plan(self, spaces: Sequence[str] | None) -> Iterable[Task]:
        """What is due in these namespaces or, with None, in all."""
        raise NotImplementedError

    def slots(self, lane: str) -> float:
        """How many tasks of a lane may run at once."""
        return 1

    def backlog(self, space: str | None) -> Backlog | None:
        """What waits in one namespace or in all, for a job that status and metrics list."""


class _Lane:
    def __init__(self) -> None:
        self.awaited, self.others = RoundRobin[Task](), RoundRobin[Task]()
        self.running: set[str] = set()  # orgs
        self.rests_until = 0.0
        self._last_was_awaited = False

    def take(self, now: float) -> Task | None:
        """The two queues alternate, so an org that always awaits something starves no other."""
        queues = [self.awaited] + [self.others] * (now >= self.rests_until)
        for queue in reversed(queues) if self._last_was_awaited else queues:
            if task := queue.take(self.running):
                self._last_was_awaited = queue is self.awaited
                return task
        return None


class _Entry:
    """A job, with all that the scheduler knows of it."""

    def __init__(self, job: Job) -> None:
        self.job, self.lanes = job, defaultdict[str, _Lane](_Lane)
        self.plan_at = math.inf  # when it next looks everywhere; never, unless it is kept running
        self.failed_until = 0.0
        self.is_planning = self.is_woken = self.found_work = False
        self._awaited_until: dict[str, float] = {}

    def note_awaited(self, space: str) -> None:
        self._awaited_until[space], self.is_woken = time.monotonic() + _AWAITED_SECONDS, True

    def awaited(self) -> Collection[str]:
        now = time.monotonic()
        self._awaited_until = {space: until for space, until in self._awaited_until.items() if until > now}
        return self._awaited_until.keys()

    def is_awaited(self, space: str) -> bool:
        return max(self._awaited_until.get(it, 0) for it in (space, EVERYWHERE)) > time.monotonic()

    def queue(self, task: Task, *, is_new: bool) -> None:
        lane = self.lanes[task.lane]
        queue = lane.awaited if self.is_awaited(task.space) else lane.others
        queue.put(task.org, task.space, task, replace=is_new)


class Scheduler:
    """Each step has a thread of its own, so one that blocks holds up only its lane."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._changed = threading.Condition()
        self._threads: set[threading.Thread] = set()
        self._last_request = self._last_append = -math.inf
        self._is_stopping = False

    def start(self, jobs: Iterable[Job]) -> None:
        """A job runs only for what someone awaits, until `keep_running` names it."""
        self._entries = {job.name: _Entry(job) for job in jobs}
        threading.Thread(target=self._keep_time, name="scheduler", daemon=True).start()

    def stop(self, seconds: float) -> None:
        """Begins nothing more, and waits this long for the steps that are under way."""
        with self._changed:
            self._is_stopping = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._threads, seconds)

    def keep_running(self, names: Iterable[str]) -> None:
        with self._changed:
            for name in names:
                self._entries[name].plan_at = 0
            self._dispatch()

    def note_awaited(self, names: Iterable[str], space: str) -> None:
        with self._changed:
            for entry in filter(None, map(self._entries.get, names)):
                entry.note_awaited(space)
            self._dispatch()

    def is_awaited(self, name: str, space: str) -> bool:
        return self._entries[name].is_awaited(space)

    def is_awaited_elsewhere(self, space: str) -> bool:
        with self._changed:
            return any(set(entry.awaited()) - {space, EVERYWHERE} for entry in self._entries.values())

    def note_append(self, space: str) -> None:
        self._last_append = now = time.monotonic()
        with self._changed:
            for entry in (it for it in self._entries.values() if it.job.reads_the_log):
                entry.is_woken |= space in entry.awaited()
                if not entry.found_work and entry.plan_at < math.inf:
                    entry.plan_at, entry.found_work = now, True
            self._dispatch()

    def note_progress(self) -> None:
        """A view has got further, which may have given work to a job that someone awaits."""
        with self._changed:
            for entry in self._entries.values():
                entry.is_woken |= not entry.job.reads_the_log and bool(entry.awaited())
            self._dispatch()

    def note_request(self) -> None:
        self._last_request = time.monotonic()

    @property
    def is_busy(self) -> bool:
        return time.monotonic() < self._last_request + BUSY_SECONDS

    def _keep_time(self) -> None:
        with self._changed:
            while not self._is_stopping:
                self._dispatch()
                now, entries = time.monotonic(), self._entries.values()
                times = [it.plan_at for it in entries] + [it.failed_until for it in entries]
                times += [lane.rests_until for it in entries for lane in it.lanes.values()]
                self._changed.wait(min([POLL_SECONDS, *(at - now for at in times if at > now)]))

    def _dispatch(self) -> None:
        now = time.monotonic()
        for entry in (it for it in self._entries.values() if now >= it.failed_until and not self._is_stopping):
            if not entry.is_planning and (now >= entry.plan_at or (entry.is_woken and entry.awaited())):
                everywhere = now >= entry.plan_at or EVERYWHERE in entry.awaited()
                entry.is_planning, entry.is_woken = True, False
                self._spawn(entry, partial(self._plan, entry, None if everywhere else list(entry.awaited())))
            for name, lane in entry.lanes.items():
                while len(lane.running) < entry.job.slots(name) and (task := lane.take(now)):
                    lane.running.add(task.org)
                    self._spawn(entry, partial(self._run, entry, lane, task))

    def _spawn(self, entry: _Entry, step: Callable[[], None]) -> None:
        def run() -> None:
            step()
            with self._changed:
                self._threads.remove(thread)
                self._dispatch()
                self._changed.notify_all()

        thread = threading.Thread(target=run, name=entry.job.name, daemon=True)
        self._threads.add(thread)
        thread.start()

    def _plan(self, entry: _Entry, spaces: Sequence[str] | None) -> None:
        tasks: list[Task] = []
        _attempt(entry, lambda: tasks.extend(entry.job.plan(spaces)))
        with self._changed:
            for task in tasks:
                entry.queue(task, is_new=True)
            entry.is_planning, now = False, time.monotonic()
            if spaces is None and entry.plan_at < math.inf:
                is_gathering = tasks and now < self._last_append + BUSY_SECONDS
                entry.plan_at, entry.found_work = now + (GATHER_SECONDS if is_gathering else POLL_SECONDS), bool(tasks)

    def _run(self, entry: _Entry, lane: _Lane, task: Task) -> None:
        began = time.monotonic()
        has_more = _attempt(entry, task.run)
        with self._changed:
            lane.running.remove(task.org)
            if has_more:
                entry.queue(task, is_new=False)
            if task.is_throttled and self.is_busy and not entry.is_awaited(task.space):
                lane.rests_until = time.monotonic() + min(4 * (time.monotonic() - began), 1)


def _attempt(entry: _Entry, step: Callable[[], bool | None]) -> bool:
    """What fails is found again by a later plan."""
    try:
        return bool(step())
    except REPLACED:
        pass
    except Unavailable:
        entry.failed_until = time.monotonic() + 0.2
    except Exception:
        logger.exception("%s failed, and will try again", entry.job.name)
        entry.failed_until = time.monotonic() + 2
    return False
