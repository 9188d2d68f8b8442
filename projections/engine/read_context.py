"""A read: one namespace, at one position, through views that have got that far.

Rows carry the positions between which they held, so the statements of a read need no shared snapshot.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ...contract.base import Notice
from ...domain import keys
from ...domain.values import NOBODY
from ...store.database import Database, Row
from ...store.log import Log
from .instances import ViewInstance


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
