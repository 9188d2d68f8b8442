"""Keeps the instance that serves a view current.

Small backlogs go through a lane of their own, so an import or a huge text delays only its own namespace.
"""

import threading
import time
from itertools import islice

from ...store.locks import briefly
from ...store.log import Log
from ..view import Tables
from .background import GATHER_SECONDS, POLL_SECONDS, Loop, Pace, Progress
from .instances import ViewInstance, instances_and_last_id, readable
from .positions import Lag, lags_of, show_a_stop
from .projector import BATCH, Projector
from .turns import Rota, is_small, shared_batches

_BULK_LANES = 2
_UNTIL_WOKEN = 3600


class Follower:
    def __init__(self, log: Log, projector: Projector, pace: Pace, progress: Progress, *, wanted: bool) -> None:
        self.wanted = wanted
        self._pace, self._awaited_until = pace, 0.0
        self._log, self._projector, self._view, self._progress = log, projector, projector.view, progress
        self._quick_lane = Loop(f"view {self._view.name}", self._take_small_backlogs)
        lanes = _BULK_LANES if self._view.namespaces_apart else 1
        self._bulk_lanes = [Loop(f"view {self._view.name} bulk", self._take_a_large_backlog) for _ in range(lanes)]
        self._rota, self._rota_lock = Rota(), threading.Lock()
        self._untidy = False

    @property
    def loops(self) -> list[Loop]:
        return [self._quick_lane, *self._bulk_lanes]

    def wake(self) -> None:
        self.wanted, self._awaited_until = True, time.monotonic() + POLL_SECONDS
        self._quick_lane.wake()

    def note_commit(self) -> None:
        if self.wanted and not self._untidy:
            self._quick_lane.wake()

    def _take_small_backlogs(self) -> float:
        if not self.wanted:
            return _UNTIL_WOKEN
        instance, last_id = self._instance()
        if instance is None:
            return POLL_SECONDS
        lags = lags_of(self._log.database, instance) if instance.last_notification_id < last_id else []
        for lane in self._bulk_lanes[: len({lag.org for lag in self._large(instance, lags)})]:
            lane.wake()
        if all(lag.stopped for lag in lags):
            self._settle(instance, lags, last_id)
            return POLL_SECONDS
        batches = list(shared_batches(filter(self._is_quick, lags)))
        # Looking again after a tenth lets newcomers in, and keeps the cost of looking linear.
        applied = sum(self._step(instance, targets) for targets in islice(batches, len(batches) // 10 + 1))
        if applied and len(batches) > 1:
            return 0
        return GATHER_SECONDS if self._pace.writing else POLL_SECONDS

    def _take_a_large_backlog(self) -> float:
        instance, _ = self._instance() if self.wanted else (None, 0)
        if instance is None:
            return _UNTIL_WOKEN
        lags = lags_of(self._log.database, instance)
        with self._rota_lock:
            lag = self._rota.begin(self._large(instance, lags))
        if lag is None:
            return _UNTIL_WOKEN
        try:
            applied = self._step(instance, {lag.space: lag.position + 1 if lag.stopped else lag.head})
        finally:
            with self._rota_lock:
                self._rota.end(lag)
        if lag.position + applied >= lag.head:
            may_gather = applied < BATCH and self._pace.writing and time.monotonic() > self._awaited_until
            return 0 if len(lags) > 1 and not may_gather else _UNTIL_WOKEN  # by the quick lane, when it next looks
        return 0 if applied or lag.stopped else 0.05  # another process has it, or an event has just stopped it

    def _instance(self) -> tuple[ViewInstance | None, int]:
        instances, last_id = instances_and_last_id(self._log.database)
        instance = readable(instances, self._view)
        return instance if instance and instance.writable_by(self._view) else None, last_id

    def _is_quick(self, lag: Lag) -> bool:
        return is_small(lag) and not self._projector.is_slow(lag.space)

    def _large(self, instance: ViewInstance, lags: list[Lag]) -> list[Lag]:
        large = (lag for lag in lags if not self._is_quick(lag))
        return [lag for lag in large if not lag.stopped or self._projector.is_due(instance, lag.space)]

    def _step(self, instance: ViewInstance, targets: dict[str, int]) -> int:
        applied = self._projector.step(instance, targets)
        if applied:
            self._untidy = True
            self._progress.announce()
        return applied

    def _settle(self, instance: ViewInstance, stopped: list[Lag], last_id: int) -> None:
        """Upkeep for when nothing more can be applied."""
        if instance.last_notification_id < min((lag.next_id - 1 for lag in stopped), default=last_id):
            self._projector.raise_mark(instance)
        if instance.error_space and instance.error_space not in (lag.space for lag in stopped):
            show_a_stop(self._log.database, instance)
        if self._untidy:
            self._untidy = False
            with briefly(self._log.database) as session:
                self._view.tidy(Tables.of(session, instance.schema))
