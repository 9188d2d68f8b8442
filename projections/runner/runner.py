"""A process's part in keeping the views current: it does the work itself, or asks a projector process to."""

import math
import time
from collections.abc import Callable, Iterable, Sequence

from ...store.log import Log
from ...store.notifications import APPENDED, APPENDED_SOMEWHERE, TO_PROJECTORS, TO_SERVERS, Notifications
from ..engine.instances import ViewInstance
from ..engine.projector import Projector
from ..view import View
from .builder import Builder
from .follower import Follower
from .progress import Progress
from .scheduler import BUSY_SECONDS, EVERYWHERE, Job, Scheduler

_BUSY, _AWAITED, _PROGRESS = "busy", "awaited", "progress"


class Runner:
    def __init__(self, log: Log, views: Sequence[View], *, serving: bool, projecting: bool = True) -> None:
        """A command projects only what it awaits. A process that is `serving` projects everything, or nothing."""
        self.log, self.serving, self._projecting = log, serving, projecting
        self.views = {view.name: view for view in views}
        self.scheduler, self.progress = Scheduler(), Progress()
        self.closing = False  # the process is stopping, so a long wait should end
        projectors = {view.name: Projector(log, view) for view in views}
        self._followers = {name: Follower(log, it, self.scheduler, self.announce) for name, it in projectors.items()}
        self._builder = Builder(log, projectors, self.scheduler, self.announce, serving=serving)
        self._notifications: Notifications | None = None
        self._jobs: list[Job] = []
        self._awaited_elsewhere_at, self._told_at = -math.inf, dict[str, float]()

    def start(self, jobs: Sequence[Job], for_reads: Sequence[Job]) -> None:
        """`for_reads` look after this process's own state, so every process runs them."""
        self._jobs = [*self._followers.values(), self._builder, *jobs] if self._projecting else []
        self.scheduler.start([*self._jobs, *for_reads])
        always = self._jobs if self.serving else [self._builder]
        self.scheduler.keep_running(job.name for job in (*always, *for_reads))
        if self.serving:
            channel = TO_PROJECTORS if self._projecting else TO_SERVERS
            self._notifications = Notifications(self.log.database, channel, self._receive)

    def stop(self, seconds: float) -> None:
        if self._notifications:
            self._notifications.close()
        self.scheduler.stop(seconds)

    def follow(self, view: str) -> None:
        """Has a command keep one view current, as a projector does all."""
        self.scheduler.keep_running([self._followers[view].name])

    def wake(self, instances: Iterable[ViewInstance], space: str = EVERYWHERE) -> None:
        """Someone awaits these."""
        known = [it for it in instances if it.name in self.views]
        self._builder.wanted.update(it.name for it in known)
        names = [self._followers[it.name].name for it in known]
        self.wake_jobs(names + [self._builder.name] * any(it.state != "live" for it in known), space)

    def wake_jobs(self, names: Sequence[str], space: str) -> None:
        if names and self._projecting:
            self.scheduler.note_awaited(names, space)
        elif names:
            # A projector goes on by itself with what was awaited a moment ago.
            self._tell_projectors(f"{_AWAITED} {space} {','.join(names)}", at_most_every=0.045)

    def await_job(self, name: str, space: str, done: Callable[[], bool], seconds: float) -> bool:
        def is_done_or_wake() -> bool:
            if not (is_done := done()):
                self.wake_jobs([name], space)
            return is_done

        return self.progress.wait_until(is_done_or_wake, seconds)

    def announce(self) -> None:
        """A job has got further."""
        if time.monotonic() < self._awaited_elsewhere_at + 1:
            self._send(TO_SERVERS, _PROGRESS)
        self.progress.announce()
        self.scheduler.note_progress()

    def note_request(self) -> None:
        self.scheduler.note_request()
        if not self._projecting:
            self._tell_projectors(_BUSY, at_most_every=BUSY_SECONDS / 2)

    def last_id(self) -> int:
        return self.log.database.value("SELECT coalesce(max(notification_id), 0) FROM decisis.events")

    def _tell_projectors(self, payload: str, at_most_every: float) -> None:
        if (now := time.monotonic()) > self._told_at.get(payload, -math.inf) + at_most_every:
            self._told_at = {it: at for it, at in self._told_at.items() if at > now - BUSY_SECONDS} | {payload: now}
            self._send(TO_PROJECTORS, payload)

    def _send(self, channel: str, payload: str) -> None:
        if self._notifications:
            self._notifications.send(channel, payload)

    def _receive(self, payload: str) -> None:
        kind, _, rest = payload.partition(" ")
        space, _, names = rest.partition(" ")
        if payload == APPENDED_SOMEWHERE:  # no server can say what it awaits, so all is taken as awaited
            self.scheduler.note_awaited((job.name for job in self._jobs), EVERYWHERE)
        elif kind == APPENDED:
            self.scheduler.note_append(space)
        elif kind == _AWAITED:
            self._awaited_elsewhere_at = time.monotonic()
            self.scheduler.note_awaited(names.split(","), space)
        elif kind == _BUSY:
            self.scheduler.note_request()
        elif kind == _PROGRESS:
            self.progress.announce()
