"""Keeps every view following the log, and builds new copies beside the live ones."""

import time
from collections.abc import Iterable, Sequence
from functools import partial

from ...store.locks import briefly
from ...store.log import Log
from ..view import Tables, View
from .background import Loop, Pace, Progress
from .instances import ViewInstance, all_instances, drop_retired, find, go_live
from .projector import BATCH, Projector

POLL_SECONDS = 0.5  # no LISTEN: a pooler may swallow it, and a read that needs a view wakes it anyway
GATHER_SECONDS = 0.5  # under steady writes that nobody is reading, fewer and larger batches cost less
_POLITE_BATCH = 20


class Runner:
    def __init__(self, log: Log, views: Sequence[View], *, serving: bool) -> None:
        """A server follows the log all the time. A command projects only what it is waiting for."""
        self.log = log
        self.views = {view.name: view for view in views}
        self.pace = Pace()
        self.progress = Progress()
        self.awaited_builds: set[int] = set()  # the ids of new copies that someone here has waited for
        self.serving = serving
        self._projectors = {view.name: Projector(log, view) for view in views}
        self._followers = {name: Loop(f"view {name}", partial(self._follow, name)) for name in self.views}
        self._builder = Loop("rebuilds", self._build)
        self._wanted: set[str] = set(self.views) if serving else set()
        self._untidy: set[str] = set()
        self._left_at: dict[int, int] = {}  # where this process left each copy that it builds
        self._log_was_at: dict[int, int] = {}  # and where the log stood then

    @property
    def loops(self) -> list[Loop]:
        return [*self._followers.values(), self._builder]

    def wake(self, instances: Iterable[ViewInstance]) -> None:
        """Someone is waiting for these."""
        for instance in instances:
            if instance.name in self.views:
                self._wanted.add(instance.name)
                if instance.state == "building":
                    self.awaited_builds.add(instance.id)
                (self._followers[instance.name] if instance.state == "live" else self._builder).wake()

    def note_commit(self) -> None:
        for name in self._wanted - self._untidy:
            self._followers[name].wake()

    def last_id(self) -> int:
        return self.log.database.value("SELECT coalesce(max(notification_id), 0) FROM decisis.events")

    def _follow(self, name: str) -> float:
        if name not in self._wanted:
            return 3600
        view = self.views[name]
        instance, last_id = find(all_instances(self.log.database), name, "live"), self.last_id()
        if instance is None or not instance.writable_by(view):
            return POLL_SECONDS
        if instance.last_notification_id >= last_id:
            self._tidy(view, instance)
            return POLL_SECONDS
        reached = self._projectors[name].step(instance)
        self._untidy.add(name)
        self.progress.announce()
        if reached == instance.last_notification_id:
            return POLL_SECONDS
        return GATHER_SECONDS if reached >= last_id else 0

    def _tidy(self, view: View, instance: ViewInstance) -> None:
        if view.name in self._untidy:
            self._untidy.discard(view.name)
            with briefly(self.log.database) as session:
                view.tidy(Tables.of(session, instance.schema))

    def _build(self) -> float:
        instances = all_instances(self.log.database)
        drop_retired(self.log.database, instances)
        pause = POLL_SECONDS
        for name in set(self._wanted):
            view = self.views[name]
            if (instance := find(instances, name, "building")) and instance.writable_by(view):
                live = find(instances, name, "live")
                awaited = live is None or not live.readable_by(view)
                pause = min(pause, self._build_step(view, instance, polite=self.serving and not awaited))
        return pause

    def _build_step(self, view: View, instance: ViewInstance, polite: bool) -> float:
        if (
            polite
            and self._left_at.setdefault(instance.id, instance.last_notification_id) != instance.last_notification_id
        ):
            self._left_at[instance.id] = instance.last_notification_id
            return POLL_SECONDS  # another process is building it
        started, last_id = time.monotonic(), self.last_id()
        # A polite batch still has to outrun the writes, or the rebuild would never end.
        arrived = last_id - self._log_was_at.get(instance.id, last_id)
        limit = min(_POLITE_BATCH + 2 * arrived, BATCH) if polite and self.pace.busy else BATCH
        reached = self._projectors[view.name].step(instance, limit)
        self._left_at[instance.id], self._log_was_at[instance.id] = reached, last_id
        if reached >= last_id and self._is_ready(view, instance):
            go_live(self.log.database, instance)
        elif reached == instance.last_notification_id:
            return POLL_SECONDS
        self.progress.announce()
        return self.pace.rest_since(started) if polite else 0

    def _is_ready(self, view: View, instance: ViewInstance) -> bool:
        with briefly(self.log.database) as session:
            tables = Tables.of(session, instance.schema)
            view.tidy(tables)
            return view.is_ready(tables)
