"""Keeps the instance that serves a view current.

Small backlogs have a lane of their own, so an import or a huge text delays only its own namespace.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ...store.locks import briefly
from ...store.log import Log
from ..engine.instances import ViewInstance, instances_and_last_id, readable
from ..engine.positions import Lag, lags_of, show_a_stop
from ..engine.projector import BATCH, Projector
from ..view import Tables
from .batches import is_small, shared_batches
from .scheduler import Job, Scheduler, Task

_QUICK, _BULK = "quick", "bulk"
_THROTTLED_BATCH = 200


class Follower(Job):
    reads_the_log = True

    def __init__(self, log: Log, projector: Projector, scheduler: Scheduler, announce: Callable[[], None]) -> None:
        self.name = f"view {projector.view.name}"
        self._database, self._projector, self._view, self._announce = log.database, projector, projector.view, announce
        self._scheduler, self._is_untidy = scheduler, False

    def slots(self, lane: str) -> float:
        return 2 if lane == _BULK and self._view.namespaces_apart else 1

    def plan(self, spaces: Sequence[str] | None) -> Iterator[Task]:
        instances, last_id = instances_and_last_id(self._database)
        instance = readable(instances, self._view)
        if instance is None or not instance.writable_by(self._view):
            return
        lags = lags_of(self._database, instance, spaces) if instance.last_notification_id < last_id else []
        quick = {lag.space: lag for lag in lags if is_small(lag) and not self._projector.is_slow(lag.space)}
        if batches := deque(shared_batches(quick.values())):
            yield Task(partial(self._apply_next, instance, batches), "", spaces[0] if spaces else "", _QUICK)
        for lag in lags:
            if lag.space not in quick and (not lag.stopped or self._projector.is_due(instance, lag.space)):
                target = {lag.space: lag.position + 1 if lag.stopped else lag.head}
                # A large backlog gives way only while reads of another namespace are waiting.
                gives_way = self._scheduler.is_awaited_elsewhere(lag.space)
                step = partial(self._apply, instance, target, _THROTTLED_BATCH if gives_way else BATCH)
                yield Task(step, lag.org, lag.space, _BULK, is_throttled=gives_way)
        if spaces is None and all(lag.stopped for lag in lags):
            self._settle(instance, lags, last_id)

    def _apply_next(self, instance: ViewInstance, batches: deque[dict[str, int]]) -> bool:
        self._apply(instance, batches.popleft())
        return bool(batches)

    def _apply(self, instance: ViewInstance, targets: dict[str, int], limit: int = BATCH) -> bool:
        if applied := self._projector.step(instance, targets, limit):
            self._is_untidy = True
            self._announce()
        return bool(applied)

    def _settle(self, instance: ViewInstance, stopped: list[Lag], last_id: int) -> None:
        """Upkeep for when nothing more can be applied."""
        if instance.last_notification_id < min((lag.next_id - 1 for lag in stopped), default=last_id):
            self._projector.raise_mark(instance)
        if instance.error_space and instance.error_space not in (lag.space for lag in stopped):
            show_a_stop(self._database, instance)
        if self._is_untidy:
            self._is_untidy = False
            with briefly(self._database) as session:
                self._view.tidy(Tables.of(session, instance.schema))
