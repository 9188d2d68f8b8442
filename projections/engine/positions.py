"""How far each view instance has read in each namespace, and where an event has stopped it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...store.database import Database, Session, as_json
from ...store.log import Log
from .instances import ViewInstance

MEASURED_EVENTS = 64  # the size of a longer backlog is not worth adding up
_MARK_STEP = 50_000  # ids; it bounds the scan that follows the mending of a long-stopped namespace

_LAGS = f"""
SELECT h.space, h.org, taken AS position, h.position AS head, p.error IS NOT NULL AS stopped,
    (SELECT notification_id FROM decisis.events WHERE space = h.space AND position = taken + 1) AS next_id,
    CASE WHEN h.position - taken <= {MEASURED_EVENTS} THEN (
        SELECT sum(octet_length(state)) FROM decisis.events WHERE space = h.space AND position > taken
    ) END AS bytes
FROM decisis.heads h
    LEFT JOIN decisis.view_positions p ON p.copy_id = %(copy)s AND p.space = h.space,
    coalesce(p.position, 0) AS taken
WHERE h.notification_id > %(mark)s::bigint AND h.position > taken
"""

_ADVANCE = """
INSERT INTO decisis.view_positions
SELECT %s, space::uuid, position::bigint FROM json_each_text(%s::json) AS reached (space, position)
ON CONFLICT (copy_id, space) DO UPDATE SET position = excluded.position, error = NULL
"""

_LOW_WATER_MARK = f"""
SELECT stored, coalesce((
    SELECT notification_id - 1 FROM decisis.events e
    WHERE notification_id > stored AND (notification_id > stored + {_MARK_STEP} OR position > coalesce(
        (SELECT position FROM decisis.view_positions WHERE copy_id = %(copy)s AND space = e.space), 0
    )) ORDER BY notification_id LIMIT 1
), (SELECT max(notification_id) FROM decisis.events), 0) AS mark
FROM (SELECT notification_id AS stored FROM decisis.tracking WHERE application_name = %(schema)s FOR UPDATE) t
"""

_STOP = """
INSERT INTO decisis.view_positions AS p VALUES (%s, %s, %s, %s)
ON CONFLICT (copy_id, space) DO UPDATE SET error = excluded.error
WHERE p.position = excluded.position AND p.error IS DISTINCT FROM excluded.error
RETURNING true
"""

_SHOW_A_STOP = """
UPDATE decisis.view_copies c SET (error, error_space) = (
    SELECT error, space FROM decisis.view_positions WHERE copy_id = c.id AND error IS NOT NULL ORDER BY space LIMIT 1
) WHERE id = %s RETURNING id
"""


class Lag(NamedTuple):
    """A namespace that has events which an instance has not taken."""

    space: str
    org: str
    position: int
    head: int
    stopped: bool
    next_id: int  # of the first of those events
    bytes: int | None  # of all of them, unless they are many


def lags_of(source: Database | Session, instance: ViewInstance, spaces: Sequence[str] | None = None) -> list[Lag]:
    """In these namespaces, or in all."""
    sql = _LAGS if spaces is None else f"{_LAGS} AND h.space = ANY(%(spaces)s::uuid[])"
    params = {"copy": instance.id, "mark": instance.last_notification_id, "spaces": spaces}
    return [Lag(**row) for row in source.rows(sql, params)]


def positions_of(
    source: Database | Session, instance: ViewInstance, spaces: Sequence[str] | None = None
) -> dict[str, int]:
    """By space, in these namespaces or in all. One of which it has taken nothing is left out."""
    sql = "SELECT space, position FROM decisis.view_positions WHERE copy_id = %s AND position > 0"
    if spaces is None:
        rows = source.rows(sql, [instance.id])
    else:
        rows = source.rows(sql + " AND space = ANY(%s::uuid[])", [instance.id, list(spaces)])
    return {row["space"]: row["position"] for row in rows}


def ahead_of(source: Database | Session, instance: ViewInstance, lags: Sequence[Lag]) -> list[Lag]:
    """Those of another instance's lags in which this one has got further."""
    reached = positions_of(source, instance, [lag.space for lag in lags])
    return [lag for lag in lags if reached.get(lag.space, 0) > lag.position]


def position_of(source: Database | Session, instance: ViewInstance, space: str) -> int:
    return positions_of(source, instance, [space]).get(space, 0)


def events_taken(source: Database | Session, instance: ViewInstance) -> int:
    sql = "SELECT coalesce(sum(position), 0)::bigint FROM decisis.view_positions WHERE copy_id = %s"
    return source.value(sql, [instance.id])


def events_logged(source: Database | Session) -> int:
    return source.value("SELECT coalesce(sum(position), 0)::bigint FROM decisis.heads")


def advance(log: Log, session: Session, instance: ViewInstance, reached: Mapping[str, int]) -> int:
    """Store these positions, and raise the instance's low-water mark as far as they allow. Returns the mark."""
    if reached:
        session.run(_ADVANCE, [instance.id, as_json(reached)])
    if not (rows := session.rows(_LOW_WATER_MARK, {"copy": instance.id, "schema": instance.schema})):
        session.run("INSERT INTO decisis.tracking VALUES (%s, 0) ON CONFLICT DO NOTHING", [instance.schema])
        return advance(log, session, instance, {})
    [row] = rows
    if row["mark"] > row["stored"]:
        log.track(session, instance.schema, row["mark"])
    return max(row["mark"], row["stored"])


def stop_at(database: Database, instance: ViewInstance, space: str, position: int, error: str) -> bool:
    """Note that the event at this position cannot be applied. False if that was known."""
    is_news = bool(database.rows(_STOP, [instance.id, space, position - 1, error]))
    if is_news or not instance.error_space:
        show_a_stop(database, instance)
    return is_news


def show_a_stop(database: Database, instance: ViewInstance) -> None:
    """decisis.view_copies names one stopped namespace for as long as there is any."""
    database.rows(_SHOW_A_STOP, [instance.id])
