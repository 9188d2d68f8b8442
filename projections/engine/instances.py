"""The instances of each view: one live, and at most one being built beside it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import psycopg

from ...domain.errors import PreconditionFailed, Unavailable, ValidationFailed
from ...store.database import Database, Session
from ...store.locks import SCHEMA_LOCK, locked
from ...store.settings import get_setting, replace_setting
from ..view import Tables, View

# What a statement meets when a rebuild has just replaced the instance that it names.
REPLACED = (psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName)
_PUBLISHED = "published_"

SELECT_INSTANCES = """
SELECT c.id, c.name, c.schema, c.version, c.shape AS schema_hash, c.setting, c.state, c.error, c.error_space,
    coalesce((SELECT notification_id FROM decisis.tracking WHERE application_name = c.schema), 0)
        AS last_notification_id
FROM decisis.view_copies c
"""


@dataclass(frozen=True, slots=True)
class ViewInstance:
    id: int
    name: str
    schema: str
    version: int
    schema_hash: str
    setting: str  # what else its rows depend on: for vectors, the model
    state: Literal["live", "building", "retired"]
    error: str | None  # of one namespace that an event has stopped, or else of its model
    error_space: str | None  # that namespace
    last_notification_id: int  # a low-water mark: it has taken every event up to this id, and perhaps later ones

    def readable_by(self, view: View) -> bool:
        return (self.name, self.schema_hash) == (view.name, view.schema_hash)

    def writable_by(self, view: View) -> bool:
        return self.readable_by(view) and self.version <= view.version and self.state != "retired"


def all_instances(source: Database | Session) -> list[ViewInstance]:
    return [ViewInstance(**row) for row in source.rows(SELECT_INSTANCES + "ORDER BY id")]


def writable_instances(database: Database, view: View) -> list[ViewInstance]:
    return [instance for instance in all_instances(database) if instance.writable_by(view)]


def instances_and_last_id(database: Database) -> tuple[list[ViewInstance], int]:
    """With the id of the log's last event, in one statement."""
    last_id = "SELECT coalesce(max(notification_id), 0) FROM decisis.events"
    rows = database.rows(f"SELECT *, ({last_id}) AS last_id FROM ({SELECT_INSTANCES}) c")
    last_ids = [row.pop("last_id") for row in rows]
    return [ViewInstance(**row) for row in rows], max(last_ids, default=0)


def find(instances: Sequence[ViewInstance], name: str, state: str) -> ViewInstance | None:
    return next((instance for instance in instances if (instance.name, instance.state) == (name, state)), None)


def readable(instances: Sequence[ViewInstance], view: View) -> ViewInstance | None:
    """The live instance; or, while an upgrade that changed its tables is under way, the new one."""
    for state in ("live", "building"):
        if (instance := find(instances, view.name, state)) and instance.readable_by(view):
            return instance
    return None


def serving(instances: Sequence[ViewInstance], view: View) -> ViewInstance:
    if instance := readable(instances, view):
        return instance
    raise Unavailable(f"the view {view.name} belongs to a newer Decisis than this server; upgrade the server")


def bring_up_to_date(database: Database, view: View, setting: str | None, default_setting: str = "") -> None:
    """Create the view if it is new, and begin a rebuild if its version or its setting has changed."""
    if _is_settled(all_instances(database), view, setting):
        return
    with locked(database, SCHEMA_LOCK, wait_seconds=60) as session:
        instances = all_instances(session)
        live, building = find(instances, view.name, "live"), find(instances, view.name, "building")
        if live is None:
            _create(session, view, setting or default_setting, "live")
        elif not _is_settled(instances, view, setting):
            wanted = setting or (building or live).setting
            _retire(session, view.name, "building")
            if not _matches(live, view, wanted):
                _create(session, view, wanted, "building")


def _is_settled(instances: Sequence[ViewInstance], view: View, setting: str | None) -> bool:
    newest = find(instances, view.name, "building") or find(instances, view.name, "live")
    return newest is not None and (newest.version > view.version or _matches(newest, view, setting))


def _matches(instance: ViewInstance, view: View, setting: str | None) -> bool:
    return instance.version == view.version and instance.readable_by(view) and setting in (None, instance.setting)


def begin_rebuild(database: Database, view: View, setting: str | None = None) -> None:
    """Resumes a rebuild that is under way, unless an event stopped it or another setting is asked for."""
    with locked(database, SCHEMA_LOCK, wait_seconds=60) as session:
        instances = all_instances(session)
        newest = find(instances, view.name, "building") or find(instances, view.name, "live")
        assert newest
        if newest.version > view.version:
            raise PreconditionFailed(f"the view {view.name} has version {newest.version}; upgrade to rebuild it")
        if newest.state == "live" or newest.error_space or not _matches(newest, view, setting):
            _retire(session, view.name, "building")
            _create(session, view, setting or newest.setting, "building")
        else:  # a model that failed gets another try, and what it had embedded is kept
            session.run("UPDATE decisis.view_copies SET error = NULL WHERE id = %s", [newest.id])


def go_live(database: Database, instance: ViewInstance) -> None:
    with locked(database, SCHEMA_LOCK) as session:
        if session.value("SELECT state FROM decisis.view_copies WHERE id = %s", [instance.id]) == "building":
            _retire(session, instance.name, "live")
            session.run("UPDATE decisis.view_copies SET state = 'live' WHERE id = %s", [instance.id])


def publish(database: Database, view: View) -> None:
    """Point the view's fixed names at its live instance. It gives way to a query on them, so call it again later."""
    live = find(all_instances(database), view.name, "live") if view.published else None
    if not live or not live.writable_by(view) or _published_schema(database, view.name) == live.schema:
        return
    with contextlib.suppress(Unavailable), locked(database, SCHEMA_LOCK) as session:
        session.run("SET LOCAL lock_timeout = '100ms'")
        if session.value("SELECT state FROM decisis.view_copies WHERE id = %s", [live.id]) == "live":
            Tables.of(session, live.schema).connection.execute(view.published.encode(), prepare=False)
            replace_setting(session, _PUBLISHED + view.name, live.schema)


def _published_schema(database: Database, name: str) -> str | None:
    with database.session() as session:
        return get_setting(session, _PUBLISHED + name)


def drop_retired(database: Database, instances: Sequence[ViewInstance]) -> None:
    """One that is still published stays, since its SQL views would go with it."""
    for instance in instances:
        if instance.state == "retired" and _published_schema(database, instance.name) != instance.schema:
            with contextlib.suppress(Unavailable), locked(database, instance.id) as session:
                # Give way to a reader well before Postgres would call it a deadlock. We come back later.
                session.run("SET LOCAL lock_timeout = '100ms'")
                session.run(f"DROP SCHEMA IF EXISTS {instance.schema} CASCADE")
                session.run("DELETE FROM decisis.tracking WHERE application_name = %s", [instance.schema])
                session.run("DELETE FROM decisis.view_copies WHERE id = %s", [instance.id])


def set_error(database: Database, instance: ViewInstance, error: str | None) -> None:
    """For a failure that is no one namespace's, such as a model's."""
    if instance.error != error:
        sql = "UPDATE decisis.view_copies SET error = %s WHERE id = %s AND error_space IS NULL RETURNING id"
        database.rows(sql, [error, instance.id])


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
        [view.name, view.version, view.schema_hash, setting, state],
    )
    create_tables(session, view, schema)


def _retire(session: Session, name: str, state: str) -> None:
    session.run("UPDATE decisis.view_copies SET state = 'retired' WHERE name = %s AND state = %s", [name, state])
