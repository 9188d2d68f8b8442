"""Builds new instances beside the live ones, in the order of the log, and switches to them."""

import time
from collections.abc import Mapping
from itertools import islice

from ...store.locks import briefly
from ...store.log import Log
from ..view import Tables, View
from .background import POLL_SECONDS, Loop, Pace, Progress
from .instances import ViewInstance, drop_retired, find, go_live, instances_and_last_id, publish
from .positions import ahead_of, lags_of
from .projector import BATCH, NAMESPACES_IN_A_BATCH, Projector

_POLITE_BATCH = 20

_NEXT_IN_THE_LOG = """
SELECT space, max(position) AS position FROM (
    SELECT space, position, notification_id FROM decisis.events
    WHERE notification_id > %s::bigint ORDER BY notification_id LIMIT %s
) page GROUP BY space ORDER BY min(notification_id)
"""


class Builder:
    def __init__(
        self, log: Log, projectors: Mapping[str, Projector], pace: Pace, progress: Progress, *, serving: bool
    ) -> None:
        self.loop = Loop("rebuilds", self._build)
        self.wanted: set[str] = set(projectors) if serving else set()
        self._log, self._projectors, self._pace, self._progress = log, projectors, pace, progress
        self._serving = serving
        self._left_at: dict[int, int] = {}  # where this process left each instance that it builds
        self._log_was_at: dict[int, int] = {}  # and where the log stood then

    def _build(self) -> float:
        instances, last_id = instances_and_last_id(self._log.database)
        for name in {it.name for it in instances if it.state == "retired"} & self._projectors.keys():
            publish(self._log.database, self._projectors[name].view)
        drop_retired(self._log.database, instances)
        pause = POLL_SECONDS
        for name in set(self.wanted):
            view = self._projectors[name].view
            if (instance := find(instances, name, "building")) and instance.writable_by(view):
                live = find(instances, name, "live")
                pause = min(pause, self._step(instance, live if live and live.readable_by(view) else None, last_id))
        return pause

    def _step(self, instance: ViewInstance, stand_in: ViewInstance | None, last_id: int) -> float:
        """`stand_in` serves the reads meanwhile. With none they are waiting, so the build does not give way."""
        projector, started = self._projectors[instance.name], time.monotonic()
        polite, mark = self._serving and stand_in is not None, instance.last_notification_id
        if polite and self._left_at.setdefault(instance.id, mark) != mark:
            self._left_at[instance.id] = mark
            return POLL_SECONDS  # another process is building it
        # A polite batch still has to outrun the writes, or the rebuild would never end.
        arrived = last_id - self._log_was_at.get(instance.id, last_id)
        limit = min(_POLITE_BATCH + 2 * arrived, BATCH) if polite and self._pace.busy else BATCH
        targets = dict(islice(self._targets(instance, limit).items(), NAMESPACES_IN_A_BATCH))
        applied = projector.step(instance, targets, limit) if targets else 0
        reached = projector.raise_mark(instance)
        self._left_at[instance.id], self._log_was_at[instance.id] = reached, last_id
        complete = reached >= last_id or self._is_no_worse(instance, stand_in, last_id)
        if complete and self._is_ready(projector.view, instance):
            go_live(self._log.database, instance)
        elif not applied and reached == mark:
            return POLL_SECONDS
        self._progress.announce()
        return self._pace.rest_since(started) if polite else 0

    def _targets(self, instance: ViewInstance, limit: int) -> dict[str, int]:
        if not instance.error_space:
            rows = self._log.database.rows(_NEXT_IN_THE_LOG, [instance.last_notification_id, limit])
            return {row["space"]: row["position"] for row in rows}
        # A stopped namespace holds the low-water mark down, so the log's order is no guide.
        projector = self._projectors[instance.name]
        lags = sorted(lags_of(self._log.database, instance), key=lambda lag: lag.next_id)
        retries = {lag.space: lag.position + 1 for lag in lags if lag.stopped and projector.is_due(instance, lag.space)}
        moving = [lag for lag in lags if not lag.stopped][:NAMESPACES_IN_A_BATCH]
        return {lag.space: min(lag.head, lag.position + limit // len(moving) + 1) for lag in moving} or retries

    def _is_no_worse(self, instance: ViewInstance, stand_in: ViewInstance | None, last_id: int) -> bool:
        """An event that the live instance cannot pass either must not keep the other namespaces from the new one."""
        if not instance.error_space:
            return False
        lags = [lag for lag in lags_of(self._log.database, instance) if lag.next_id <= last_id]
        return all(lag.stopped for lag in lags) and not (stand_in and ahead_of(self._log.database, stand_in, lags))

    def _is_ready(self, view: View, instance: ViewInstance) -> bool:
        with briefly(self._log.database) as session:
            tables = Tables.of(session, instance.schema)
            view.tidy(tables)
            return view.is_ready(tables)
