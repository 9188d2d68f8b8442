"""The log: the library's recorder, with positions by namespace, and reads inside a caller's transaction."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, cast

from eventsourcing.persistence import StoredEvent, Tracking
from eventsourcing.postgres import PostgresProcessRecorder
from psycopg.rows import tuple_row

from .database import Database, Params, Session, as_json
from .datastore import Datastore, joining
from .locks import DURABLY, WRITE_LOCK, WRITING, lock_statement
from .mapper import Entry
from .notifications import APPENDED, TO_PROJECTORS

PAGE_BYTES = 4 << 20
CLOCK_TOLERANCE = timedelta(minutes=1)  # two hosts of one cluster may differ by this much without a warning

_COLUMNS = """uuid_send(originator_id), originator_version, topic, state, notification_id,
              uuid_send(space), position, at"""

# Stops after PAGE_BYTES, so that a page of large events cannot fill the memory.
_PAGE = f"""
SELECT {_COLUMNS} FROM (
    SELECT *, sum(octet_length(state)) OVER (ORDER BY {{order}}) - octet_length(state) AS bytes_before
    FROM decisis.events WHERE {{where}} ORDER BY {{order}} LIMIT %(limit)s
) page WHERE bytes_before < {PAGE_BYTES} ORDER BY {{order}}
"""

_RANGES = f"""
SELECT {_COLUMNS} FROM (
    SELECT e.*, sum(octet_length(state)) OVER (ORDER BY notification_id) - octet_length(state) AS bytes_before
    FROM json_array_elements(%(ranges)s::json) AS range, LATERAL (
        SELECT * FROM decisis.events
        WHERE space = (range ->> 0)::uuid AND position > (range ->> 1)::bigint AND position <= (range ->> 2)::bigint
        ORDER BY position LIMIT %(limit)s
    ) e ORDER BY notification_id LIMIT %(limit)s
) page WHERE bytes_before < {PAGE_BYTES} ORDER BY notification_id
"""

_APPEND = f"""
WITH appended AS (
    INSERT INTO decisis.events (originator_id, originator_version, topic, state, space, position, at)
    SELECT (e ->> 0)::uuid, (e ->> 1)::bigint, e ->> 2, state, (e ->> 3)::uuid, (e ->> 4)::bigint,
           (e ->> 5)::timestamptz
    FROM ROWS FROM (jsonb_array_elements(%(entries)s::jsonb), unnest(%(states)b::bytea[])) AS new (e, state)
    RETURNING space, position, at, notification_id
)
INSERT INTO decisis.heads
SELECT space, names ->> 0, names ->> 1, max(position), max(at), max(notification_id)
FROM appended JOIN jsonb_each(%(names)s::jsonb) AS spaces (id, names) ON space = id::uuid
GROUP BY space, names
ON CONFLICT (space) DO UPDATE
SET position = excluded.position, at = excluded.at, notification_id = excluded.notification_id
RETURNING pg_notify('{TO_PROJECTORS}', '{APPENDED} ' || replace(space::text, '-', ''))
"""


class Head(NamedTuple):
    position: int = 0
    at: datetime = datetime.min.replace(tzinfo=UTC)


class Log(PostgresProcessRecorder):
    def __init__(self, database: Database) -> None:
        super().__init__(Datastore(database), events_table_name="events", tracking_table_name="tracking")
        self.database = database

    def lock(self, session: Session) -> None:
        """Keep every other append out until this transaction ends."""
        session.run(f"{lock_statement(WRITE_LOCK)}, {DURABLY}, {WRITING}")

    def append(self, session: Session, entries: Sequence[Entry], names: Mapping[str, tuple[str, str]]) -> None:
        """The caller holds their namespaces' locks, or `lock`. `names` has the org and namespace of each space."""
        with joining(session):
            self.insert_events(entries, names=names)

    def insert_events(self, stored_events: Sequence[StoredEvent], **kwargs: Any) -> None:
        """Unlike the library's, it fills our columns and the heads, and waits for no answer while in single file."""
        if entries := cast(Sequence[Entry], stored_events):
            places = [(e.originator_id, e.originator_version, e.topic, e.space, e.position, e.at) for e in entries]
            states = [entry.state for entry in entries]
            with self.datastore.transaction(commit=True) as cursor:
                cursor.execute(
                    _APPEND, {"entries": as_json(places), "states": states, "names": as_json(kwargs["names"])}
                )

    def await_standby(self, session: Session, spaces: Sequence[str]) -> None:
        """Makes a commit without events wait for a synchronous standby, which may lack those that it vouches for."""
        session.run("UPDATE decisis.heads SET position = position WHERE space = ANY(%s::uuid[])", [list(spaces)])

    def drop_text(self, session: Session, space: str, positions: Sequence[int]) -> None:
        session.run(
            "UPDATE decisis.events SET state = decisis.structure_of(state) "
            "WHERE space = %s AND position = ANY(%s::bigint[])",
            [space, list(positions)],
        )

    def track(self, session: Session, follower: str, notification_id: int) -> None:
        with joining(session):
            self.insert_tracking(Tracking(follower, notification_id))

    def clock_and_heads(self, session: Session, spaces: Sequence[str]) -> tuple[datetime, dict[str, Head]]:
        rows = session.rows(
            "SELECT clock_timestamp() AS now, space, position, at "
            "FROM unnest(%s::uuid[]) AS space LEFT JOIN decisis.heads USING (space)",
            [list(spaces)],
        )
        heads = {row["space"]: Head(row["position"], row["at"]) if row["position"] else Head() for row in rows}
        return rows[0]["now"], heads

    def streams(self, session: Session, known_lengths: Mapping[str, int]) -> list[Entry]:
        """The events that each stream has past its known length, in order within a stream."""
        return _select(
            session,
            f"SELECT e.* FROM json_each_text(%s::json) AS known (id, length), LATERAL (SELECT {_COLUMNS} "
            "FROM decisis.events WHERE originator_id = id::uuid AND originator_version > length::bigint "
            "ORDER BY originator_version) e",
            [as_json(known_lengths)],
        )

    def page(self, session: Session, after_id: int, limit: int, up_to_id: int = 2**63 - 1) -> list[Entry]:
        """Events of every namespace, in the order of their commits. Ids have gaps."""
        where = "notification_id > %(after)s::bigint AND notification_id <= %(last)s::bigint"
        sql = _PAGE.format(where=where, order="notification_id")
        return _select(session, sql, {"after": after_id, "last": up_to_id, "limit": limit})

    def space_page(
        self, session: Session, space: str, after: int, limit: int, stream_id: str | None = None, holding: bytes = b""
    ) -> list[Entry]:
        """Events of one namespace, or of one of its streams, past a position; only those that hold these bytes."""
        where = "originator_id = %(stream)s" if stream_id else "space = %(space)s"
        where += " AND position(%(holding)b IN state) > 0" if holding else ""
        sql = _PAGE.format(where=where + " AND position > %(after)s::bigint", order="position")
        return _select(
            session, sql, {"space": space, "after": after, "limit": limit, "stream": stream_id, "holding": holding}
        )

    def ranges(self, session: Session, ranges: Sequence[tuple[str, int, int]], limit: int) -> list[Entry]:
        """For each (space, after, last), the events between those positions; all in the order of their commits."""
        return _select(session, _RANGES, {"ranges": as_json(ranges), "limit": limit})

    def entry_at(self, session: Session, space: str, position: int) -> Entry | None:
        sql = f"SELECT {_COLUMNS} FROM decisis.events WHERE space = %s AND position = %s::bigint"
        return next(iter(_select(session, sql, [space, position])), None)

    def is_ahead_of_the_clock(self, space: str) -> bool:
        """Then its latest events carry times that have not come yet, and `position_at` leaves them out."""
        sql = "SELECT at > clock_timestamp() + %s FROM decisis.heads WHERE space = %s"
        return bool(self.database.value(sql, [CLOCK_TOLERANCE, space]))

    def position_at(self, space: str, moment: datetime) -> int:
        sql = """SELECT position FROM decisis.events WHERE space = %s AND at <= %s
                 ORDER BY at DESC, position DESC LIMIT 1"""
        return self.database.value(sql, [space, moment]) or 0


def _select(session: Session, sql: str, params: Params) -> list[Entry]:
    cursor = session.connection.cursor(binary=True, row_factory=tuple_row)
    return [
        Entry(stream.hex(), version, topic, state, id_, space.hex(), position, at)
        for stream, version, topic, state, id_, space, position, at in cursor.execute(sql.encode(), params).fetchall()
    ]
