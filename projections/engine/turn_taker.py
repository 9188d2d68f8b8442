"""A worker that takes namespaces in turn, and those first that a read is waiting for."""

import time
from collections.abc import Callable
from typing import ClassVar

import psycopg

from .background import POLL_SECONDS, Progress, Worker
from .instances import ViewInstance, all_instances
from .runner import Runner

_BEFORE_ALL = "0" * 32
_SECONDS_BETWEEN_TURNS = 5
REPLACED = (psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName)  # by a rebuild, just now


class TurnTaker(Worker):
    """It fills tables of the view whose name it has. In a command, it does only what is waited for."""

    runs_in_commands = True
    queue: ClassVar[str]  # a table of that view, with an index on `space`, that has rows while there is work

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._progress = Progress()
        self._awaited_until: dict[str, float] = {}
        self._last_space, self._last_turn = _BEFORE_ALL, float("-inf")

    def step(self, instance: ViewInstance, space: str) -> bool:
        """Do a little of one namespace's work. False if none could be done."""
        raise NotImplementedError

    def instances(self) -> list[ViewInstance]:
        view = self.runner.views[self.name]
        return [instance for instance in all_instances(self.runner.log.database) if instance.writable_by(view)]

    def wait_until(self, done: Callable[[], bool], space: str, seconds: float) -> bool:
        def done_or_wake() -> bool:
            if done():
                return True
            self._awaited_until[space] = time.monotonic() + 1
            self.loop.wake()
            return False

        return self._progress.wait_until(done_or_wake, seconds)

    def work(self) -> float:
        started = time.monotonic()
        self._awaited_until = {space: until for space, until in self._awaited_until.copy().items() if until > started}
        awaited, worked = list(self._awaited_until), False
        if not (awaited or self.runner.serving):
            return 3600
        # A turn reads the views, which ends their gathering, so under steady writes turns are rare.
        if not awaited and self.runner.pace.writing and started < self._last_turn + _SECONDS_BETWEEN_TURNS:
            return POLL_SECONDS
        self._last_turn = started
        try:
            for instance in self.instances():
                for space in awaited:
                    worked |= self.step(instance, space)
                worked |= self.runner.serving and self._take_a_turn(instance)
        except REPLACED:
            return POLL_SECONDS
        if not worked:
            return POLL_SECONDS
        self._progress.announce()
        return 0 if awaited else self.runner.pace.rest_since(started)

    def _take_a_turn(self, instance: ViewInstance) -> bool:
        """Passes over the namespaces whose work cannot be done yet, for one round at most."""
        first = f"SELECT space FROM {instance.schema}.{self.queue} WHERE space > %s ORDER BY space LIMIT 1"
        database, tried = self.runner.log.database, set[str]()
        while space := database.value(first, [self._last_space]) or database.value(first, [_BEFORE_ALL]):
            if space in tried or self.runner.progress.closing:
                break
            self._last_space = space
            tried.add(space)
            if self.step(instance, space):
                return True
        return False
