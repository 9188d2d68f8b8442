"""A read: one namespace, at one position, through views that have got that far.

Rows carry the positions between which they held, so the statements of a read need no shared snapshot.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ...contract.base import Notice
from ...domain import keys
from ...store.database import Database, Row
from ...store.log import Log
from .instances import SELECT_INSTANCES, ViewInstance, all_instances, position_reached, serving
from .runner import Runner

_NEWER_SERVER_SECONDS = 2  # how long a command waits for a copy that only a newer release may fill

_HEAD_AND_INSTANCES = f"""
SELECT c.*, coalesce(h.position, 0) AS head, coalesce(h.notification_id, 0) AS needed
FROM ({SELECT_INSTANCES}) c LEFT JOIN decisis.heads h ON h.space = %s
"""


@dataclass(slots=True)
class ReadContext:
    log: Log
    space: str
    position: int
    head: int  # where the namespace's log ended when the read began
    instances: dict[str, ViewInstance]
    stale: bool = False
    in_the_past: bool = False
    warnings: list[Notice] = field(default_factory=list[Notice])
    replica: Database | None = None

    @property
    def database(self) -> Database:
        """Where this read's queries go. Whatever writes uses `log.database`, which is always the primary."""
        return self.replica or self.log.database

    def leave_replica(self) -> None:
        """Call this before waiting for background work, which a replica may be slow to show."""
        self.replica = None

    def key_id(self, key: str) -> str:
        return keys.key_id(self.space, key)

    def warn(self, code: str, message: str) -> None:
        self.warnings.append(Notice(code=code, message=message))

    def bind(self, sql: str, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """`{graph}` becomes that view's schema; `%(space)s` and `%(at)s` say where the read stands."""
        schemas = {name: instance.schema for name, instance in self.instances.items()}
        return sql.format_map(schemas), {"space": self.space, "at": self.position, **params}

    def rows(self, sql: str, **params: Any) -> list[Row]:
        return self.database.rows(*self.bind(sql, params))

    def value(self, sql: str, **params: Any) -> Any:
        return self.database.value(*self.bind(sql, params))


def open_read_context(
    runner: Runner, space: str, views: Sequence[str], read_timeout: float, as_of: int | datetime | None = None
) -> ReadContext:
    """Waits until the views hold every write to the namespace that was acknowledged before now."""
    log, began = runner.log, time.monotonic()
    rows = log.database.rows(_HEAD_AND_INSTANCES, [space])
    head, needed = max((row.pop("head"), row.pop("needed")) for row in rows)  # the same in every row
    context = ReadContext(log, space, head, head, {})
    if as_of is not None:
        asked = log.position_at(space, as_of) if isinstance(as_of, datetime) else as_of
        if asked > head:
            context.warn("as_of_ahead", f"as_of is {asked}, but the log ends at {head}, so this stands there")
        elif asked < head:
            context.position, context.in_the_past = asked, True
            sql = "SELECT notification_id FROM decisis.events WHERE space = %s AND position = %s"
            needed = log.database.value(sql, [space, asked]) or 0

    def settled(instances: list[ViewInstance]) -> bool:
        context.instances = {name: serving(instances, runner.views[name]) for name in views}
        behind = [instance for instance in context.instances.values() if instance.last_notification_id < needed]
        context.stale = bool(behind)
        may_be_soon = runner.serving or time.monotonic() < began + _NEWER_SERVER_SECONDS
        moving = [
            instance
            for instance in behind
            if not instance.error_space and (instance.writable_by(runner.views[instance.name]) or may_be_soon)
        ]
        runner.wake(behind)
        return not moving

    if not settled([ViewInstance(**row) for row in rows]):
        runner.progress.wait_until(lambda: settled(all_instances(log.database)), read_timeout)
    if context.stale:  # stand where every view has got to, so that the answer is at least true of that position
        context.position = min(
            position_reached(log.database, space, context.position, it) for it in context.instances.values()
        )
    return context
