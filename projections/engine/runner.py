"""Keeps every view following the log, and builds new instances beside the live ones."""

from collections.abc import Iterable, Sequence

from ...store.log import Log
from ..view import View
from .background import POLL_SECONDS as POLL_SECONDS
from .background import Loop, Pace, Progress
from .builder import Builder
from .follower import Follower
from .instances import ViewInstance
from .projector import Projector


class Runner:
    def __init__(self, log: Log, views: Sequence[View], *, serving: bool) -> None:
        """A server follows the log all the time. A command projects only what it is waiting for."""
        self.log = log
        self.views = {view.name: view for view in views}
        self.pace = Pace()
        self.progress = Progress()
        self.awaited_builds: set[int] = set()  # the ids of new instances that someone here has waited for
        self.serving = serving
        projectors = {view.name: Projector(log, view) for view in views}
        self._followers = {
            name: Follower(log, it, self.pace, self.progress, wanted=serving) for name, it in projectors.items()
        }
        self._builder = Builder(log, projectors, self.pace, self.progress, serving=serving)

    @property
    def loops(self) -> list[Loop]:
        return [*(loop for follower in self._followers.values() for loop in follower.loops), self._builder.loop]

    def wake(self, instances: Iterable[ViewInstance]) -> None:
        """Someone is waiting for these."""
        for instance in instances:
            if instance.name in self.views:
                self._builder.wanted.add(instance.name)
                self._followers[instance.name].wake()
                if instance.state == "building":
                    self.awaited_builds.add(instance.id)
                if instance.state != "live":
                    self._builder.loop.wake()

    def note_commit(self) -> None:
        self.pace.note_commit()
        for follower in self._followers.values():
            follower.note_commit()

    def last_id(self) -> int:
        return self.log.database.value("SELECT coalesce(max(notification_id), 0) FROM decisis.events")
