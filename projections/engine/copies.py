"""The copies of each view: one live, and at most one being built beside it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import psycopg

from ...domain.errors import PreconditionFailed, Unavailable, ValidationFailed
from ...store.database import Database, Session
from ...store.locks import SCHEMA_LOCK, locked
from ..view import Tables, View

SELECT_COPIES = """
SELECT c.*,
    coalesce((SELECT notification_id FROM decisis.tracking WHERE application_name = c.schema), 0) AS tracked
FROM decisis.view_copies c
"""


@dataclass(frozen=True, slots=True)
class Copy:
    id: int
    name: str
    schema: str
    version: int
    shape: str
    setting: str  # what else its rows depend on: for vectors, the model
    state: Literal["live", "building", "retired"]
    error: str | None
    error_space: str | None
    tracked: int  # the id of the last event that it has taken

    def readable_by(self, view: View) -> bool:
        return (self.name, self.shape) == (view.name, view.shape)

    def writable_by(self, view: View) -> bool:
        return self.readable_by(view) and self.version <= view.version and self.state != "retired"


def all_copies(source: Database | Session) -> list[Copy]:
    return [Copy(**row) for row in source.rows(SELECT_COPIES + "ORDER BY id")]


def find(copies: Sequence[Copy], name: str, state: str) -> Copy | None:
    return next((copy for copy in copies if (copy.name, copy.state) == (name, state)), None)


def serving(copies: Sequence[Copy], view: View) -> Copy:
    """The live copy; or, while an upgrade that changed its tables is under way, the new one."""
    for state in ("live", "building"):
        if (copy := find(copies, view.name, state)) and copy.readable_by(view):
            return copy
    raise Unavailable(f"the view {view.name} belongs to a newer Decisis than this server; upgrade the server")


def position_reached(database: Database, space: str, head: int, copy: Copy) -> int:
    """Ids rise with positions, so a bisection finds the last event that the copy has taken."""
    sql = "SELECT notification_id <= %s FROM decisis.events WHERE space = %s AND position = %s"
    low, high, probe = 0, head, head
    while low < high:
        low, high = (probe, high) if database.value(sql, [copy.tracked, space, probe]) else (low, probe - 1)
        probe = (low + high + 1) // 2
    return low


def bring_up_to_date(database: Database, view: View, setting: str | None, default_setting: str = "") -> None:
    """Create the view if it is new, and begin a rebuild if its version or its setting has changed."""
    if _is_settled(all_copies(database), view, setting):
        return
    with locked(database, SCHEMA_LOCK, wait_seconds=60) as session:
        copies = all_copies(session)
        live, building = find(copies, view.name, "live"), find(copies, view.name, "building")
        if live is None:
            _create(session, view, setting or default_setting, "live")
        elif not _is_settled(copies, view, setting):
            wanted = setting or (building or live).setting
            _retire(session, view.name, "building")
            if not _matches(live, view, wanted):
                _create(session, view, wanted, "building")


def _is_settled(copies: Sequence[Copy], view: View, setting: str | None) -> bool:
    newest = find(copies, view.name, "building") or find(copies, view.name, "live")
    return newest is not None and (newest.version > view.version or _matches(newest, view, setting))


def _matches(copy: Copy, view: View, setting: str | None) -> bool:
    return copy.version == view.version and copy.readable_by(view) and setting in (None, copy.setting)


def begin_rebuild(database: Database, view: View, setting: str | None = None) -> None:
    """Resumes a rebuild that is under way, unless an event stopped it or another setting is asked for."""
    with locked(database, SCHEMA_LOCK, wait_seconds=60) as session:
        copies = all_copies(session)
        newest = find(copies, view.name, "building") or find(copies, view.name, "live")
        assert newest
        if newest.version > view.version:
            raise PreconditionFailed(f"the view {view.name} has version {newest.version}; upgrade to rebuild it")
        if newest.state == "live" or newest.error_space or not _matches(newest, view, setting):
            _retire(session, view.name, "building")
            _create(session, view, setting or newest.setting, "building")
        else:  # a model that failed gets another try, and what it had embedded is kept
            session.run("UPDATE decisis.view_copies SET error = NULL WHERE id = %s", [newest.id])


def go_live(database: Database, copy: Copy) -> None:
    with locked(database, SCHEMA_LOCK) as session:
        if session.value("SELECT state FROM decisis.view_copies WHERE id = %s", [copy.id]) == "building":
            _retire(session, copy.name, "live")
            session.run("UPDATE decisis.view_copies SET state = 'live' WHERE id = %s", [copy.id])


def drop_retired(database: Database, copies: Sequence[Copy]) -> None:
    for copy in copies:
        if copy.state == "retired":
            with contextlib.suppress(Unavailable), locked(database, copy.id) as session:
                # Give way to a reader well before Postgres would call it a deadlock. We come back later.
                session.run("SET LOCAL lock_timeout = '100ms'")
                session.run(f"DROP SCHEMA IF EXISTS {copy.schema} CASCADE")
                session.run("DELETE FROM decisis.tracking WHERE application_name = %s", [copy.schema])
                session.run("DELETE FROM decisis.view_copies WHERE id = %s", [copy.id])


def set_error(database: Database, copy: Copy, error: str | None, space: str | None = None) -> None:
    if copy.error != error:
        sql = "UPDATE decisis.view_copies SET error = %s, error_space = %s WHERE id = %s RETURNING id"
        database.rows(sql, [error, space, copy.id])


def create_tables(session: Session, view: View, schema: str) -> Tables:
    session.run(f"CREATE SCHEMA {schema}")
    tables = Tables.of(session, schema)
    try:
        tables.connection.execute(view.tables.encode(), prepare=False)
    except psycopg.ProgrammingError as error:
        raise ValidationFailed(f"the tables of the view {view.name} cannot be created: {error}") from error
    return tables


def _create(session: Session, view: View, setting: str, state: str) -> None:
    schema = session.value(
        "INSERT INTO decisis.view_copies (name, version, shape, setting, state) VALUES (%s, %s, %s, %s, %s) "
        "RETURNING schema",
        [view.name, view.version, view.shape, setting, state],
    )
    create_tables(session, view, schema)


def _retire(session: Session, name: str, state: str) -> None:
    session.run("UPDATE decisis.view_copies SET state = 'retired' WHERE name = %s AND state = %s", [name, state])
