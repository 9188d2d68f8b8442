"""A worker that takes namespaces in turn, and those first that a read is waiting for."""

import time
from typing import ClassVar

from .background import GATHER_SECONDS, POLL_SECONDS, Demand, Worker
from .instances import REPLACED, ViewInstance, writable_instances
from .runner import Runner

_BEFORE_ALL = "0" * 32


class TurnTaker(Worker):
    """It fills tables of the view whose name it has. In a command, it does only what is waited for."""

    runs_in_commands = True
    queue: ClassVar[str]  # a table of that view, with an index on `space`, that has rows while there is work

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.demand = Demand(self.loop)
        self._last_space = _BEFORE_ALL

    def step(self, instance: ViewInstance, space: str) -> bool:
        """Do a little of one namespace's work. False if none could be done."""
        raise NotImplementedError

    def instances(self) -> list[ViewInstance]:
        return writable_instances(self.runner.log.database, self.runner.views[self.name])

    def work(self) -> float:
        started, awaited, worked = time.monotonic(), list(filter(None, self.demand.awaited())), False
        if not (awaited or self.runner.serving):
            return 3600
        try:
            for instance in self.instances():
                for space in awaited:
                    worked |= self.step(instance, space)
                worked |= self.runner.serving and self._take_a_turn(instance)
        except REPLACED:
            return POLL_SECONDS
        if not worked:
            return GATHER_SECONDS if self.runner.pace.writing and not awaited else POLL_SECONDS
        self.demand.progress.announce()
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
