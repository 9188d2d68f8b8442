"""Builds new instances beside the live ones, in the order of the log, and switches to them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

from ...store.locks import briefly
from ...store.log import Log
from ..engine.instances import ViewInstance, all_instances, drop_retired, find, go_live, instances_and_last_id, publish
from ..engine.positions import ahead_of, lags_of
from ..engine.projector import BATCH, NAMESPACES_IN_A_BATCH, Projector
from ..view import Tables, View
from .scheduler import Job, Scheduler, Task

_THROTTLED_BATCH = 20

_NEXT_IN_THE_LOG = """
SELECT space, max(position) AS position FROM (
    SELECT space, position, notification_id FROM decisis.events
    WHERE notification_id > %s::bigint ORDER BY notification_id LIMIT %s
) page GROUP BY space ORDER BY min(notification_id)
"""


class Builder(Job):
    name = "rebuilds"

    def __init__(
        self,
        log: Log,
        projectors: Mapping[str, Projector],
        scheduler: Scheduler,
        announce: Callable[[], None],
        *,
        serving: bool,
    ) -> None:
        self.wanted: set[str] = set(projectors) if serving else set()
        self._log, self._projectors, self._scheduler, self._announce = log, projectors, scheduler, announce
        self._serving = serving
        self._log_was_at: dict[int, int] = {}  # at the last step of each instance

    def plan(self, spaces: Sequence[str] | None) -> Iterator[Task]:
        instances = all_instances(self._log.database)
        for name in {it.name for it in instances if it.state == "retired"} & self._projectors.keys():
            publish(self._log.database, self._projectors[name].view)
        drop_retired(self._log.database, instances)
        for name in set(self.wanted):
            if find(instances, name, "building"):
                # Where no older instance can stand in, reads are waiting for the new one.
                is_throttled = self._serving and self._stand_in(instances, name) is not None
                yield Task(partial(self._step, name, is_throttled), name, name, is_throttled=is_throttled)

    def _stand_in(self, instances: Sequence[ViewInstance], name: str) -> ViewInstance | None:
        live = find(instances, name, "live")
        return live if live and live.readable_by(self._projectors[name].view) else None

    def _step(self, name: str, is_throttled: bool) -> bool:
        projector, (instances, last_id) = self._projectors[name], instances_and_last_id(self._log.database)
        instance = find(instances, name, "building")
        if instance is None or not instance.writable_by(projector.view):
            return False
        # A throttled batch still has to outrun the writes, or the rebuild would never end.
        arrived = last_id - self._log_was_at.get(instance.id, last_id)
        limit = min(_THROTTLED_BATCH + 2 * arrived, BATCH) if is_throttled and self._scheduler.is_busy else BATCH
        targets = dict(islice(self._targets(instance, limit).items(), NAMESPACES_IN_A_BATCH))
        applied = projector.step(instance, targets, limit) if targets else 0
        reached, self._log_was_at[instance.id] = projector.raise_mark(instance), last_id
        complete = reached >= last_id or self._is_no_worse(instance, self._stand_in(instances, name), last_id)
        if complete and self._is_ready(projector.view, instance):
            go_live(self._log.database, instance)
        elif not applied and reached == instance.last_notification_id:
            return False
        self._announce()
        return True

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
