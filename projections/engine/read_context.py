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
from ...domain.values import NOBODY
from ...store.database import Database, Row
from ...store.log import Log
from .instances import ViewInstance, serving
from .runner import Runner
from .standing import Standing, standing_in

_NEWER_SERVER_SECONDS = 2  # how long a command waits for a copy that only a newer release may fill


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
    person: str = NOBODY  # whom the read is for; it shows no other person's records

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
        return sql.format_map(schemas), {"space": self.space, "at": self.position, "person": self.person, **params}

    def rows(self, sql: str, **params: Any) -> list[Row]:
        return self.database.rows(*self.bind(sql, params))

    def value(self, sql: str, **params: Any) -> Any:
        return self.database.value(*self.bind(sql, params))


def open_read_context(
    runner: Runner, space: str, views: Sequence[str], read_timeout: float, as_of: int | datetime | None = None
) -> ReadContext:
    """Waits until the views hold every write to the namespace that was acknowledged before now."""
    database, began = runner.log.database, time.monotonic()
    standing = standing_in(database, space, views)
    context = at_position(runner.log, space, standing.head, as_of)
    reached = context.position

    def settled(now: Standing) -> bool:
        nonlocal reached
        context.instances = {name: serving(now.instances, runner.views[name]) for name in views}
        behind = [it for it in context.instances.values() if now.positions[it.id] < context.position]
        reached = min((now.positions[it.id] for it in behind), default=context.position)
        runner.wake(behind)
        may_be_soon = runner.serving or time.monotonic() < began + _NEWER_SERVER_SECONDS
        return not any(not it.error_space and (may_be_soon or it.writable_by(runner.views[it.name])) for it in behind)

    if not settled(standing):
        runner.progress.wait_until(lambda: settled(standing_in(database, space, views)), read_timeout)
    # A stale read stands where every view has got to, so that the answer is at least true of that position.
    context.stale, context.position = reached < context.position, reached
    return context


def as_projected(runner: Runner, space: str, views: Sequence[str]) -> ReadContext:
    """For background work: it stands where the views have got to, and neither wakes them nor waits."""
    standing = standing_in(runner.log.database, space, views)
    instances = {name: serving(standing.instances, runner.views[name]) for name in views}
    reached = min(standing.positions[instance.id] for instance in instances.values())
    return ReadContext(runner.log, space, reached, standing.head, instances, stale=reached < standing.head)


def at_position(log: Log, space: str, head: int, as_of: int | datetime | None) -> ReadContext:
    """A read that has yet to be given its views."""
    context = ReadContext(log, space, head, head, {})
    if as_of is not None:
        asked = min(log.position_at(space, as_of), head) if isinstance(as_of, datetime) else as_of
        if asked > head:
            context.warn("as_of_ahead", f"as_of is {asked}, but the log ends at {head}, so this stands there")
        elif asked < head:
            context.position, context.in_the_past = asked, True
            if isinstance(as_of, datetime) and log.is_ahead_of_the_clock(space):
                context.warn("clock_behind", "later writes are stamped ahead of the clock; give as_of a position")
    return context
