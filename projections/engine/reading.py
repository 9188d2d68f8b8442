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
from ...store.database import Row
from ...store.log import Log
from .copies import SELECT_COPIES, Copy, all_copies, position_reached, serving
from .runner import Runner

_NEWER_SERVER_SECONDS = 2  # how long a command waits for a copy that only a newer release may fill

_HEAD_AND_COPIES = f"""
SELECT c.*, coalesce(h.position, 0) AS head, coalesce(h.notification_id, 0) AS needed
FROM ({SELECT_COPIES}) c LEFT JOIN decisis.heads h ON h.space = %s
"""


@dataclass(slots=True)
class Reading:
    log: Log
    space: str
    position: int
    head: int  # where the namespace's log ended when the read began
    copies: dict[str, Copy]
    stale: bool = False
    in_the_past: bool = False
    warnings: list[Notice] = field(default_factory=list[Notice])

    def key_id(self, key: str) -> str:
        return keys.key_id(self.space, key)

    def warn(self, code: str, message: str) -> None:
        self.warnings.append(Notice(code=code, message=message))

    def bind(self, sql: str, params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """`{graph}` becomes that view's schema; `%(space)s` and `%(at)s` say where the read stands."""
        schemas = {name: copy.schema for name, copy in self.copies.items()}
        return sql.format_map(schemas), {"space": self.space, "at": self.position, **params}

    def rows(self, sql: str, **params: Any) -> list[Row]:
        return self.log.database.rows(*self.bind(sql, params))

    def value(self, sql: str, **params: Any) -> Any:
        return self.log.database.value(*self.bind(sql, params))


def open_reading(
    runner: Runner, space: str, views: Sequence[str], patience: float, as_of: int | datetime | None = None
) -> Reading:
    """Waits until the views hold every write to the namespace that was acknowledged before now."""
    log, began = runner.log, time.monotonic()
    rows = log.database.rows(_HEAD_AND_COPIES, [space])
    head, needed = max((row.pop("head"), row.pop("needed")) for row in rows)  # the same in every row
    reading = Reading(log, space, head, head, {})
    if as_of is not None:
        asked = log.position_at(space, as_of) if isinstance(as_of, datetime) else as_of
        if asked > head:
            reading.warn("as_of_ahead", f"as_of is {asked}, but the log ends at {head}, so this stands there")
        elif asked < head:
            reading.position, reading.in_the_past = asked, True
            sql = "SELECT notification_id FROM decisis.events WHERE space = %s AND position = %s"
            needed = log.database.value(sql, [space, asked]) or 0

    def settled(copies: list[Copy]) -> bool:
        reading.copies = {name: serving(copies, runner.views[name]) for name in views}
        behind = [copy for copy in reading.copies.values() if copy.tracked < needed]
        reading.stale = bool(behind)
        may_be_soon = runner.serving or time.monotonic() < began + _NEWER_SERVER_SECONDS
        moving = [
            copy
            for copy in behind
            if not copy.error_space and (copy.writable_by(runner.views[copy.name]) or may_be_soon)
        ]
        runner.hurry(behind)
        return not moving

    if not settled([Copy(**row) for row in rows]):
        runner.progress.wait_until(lambda: settled(all_copies(log.database)), patience)
    if reading.stale:  # stand where every view has got to, so that the answer is at least true of that position
        reading.position = min(
            position_reached(log.database, space, reading.position, it) for it in reading.copies.values()
        )
    return reading
