"""One moment of the database, in which the log and the live views can be compared."""

from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from psycopg import sql

from ...domain.errors import Unavailable
from ...domain.events import Redacted
from ...projections.engine.instances import REPLACED, ViewInstance, all_instances
from ...projections.runner.runner import Runner
from ...projections.runner.status import Report, catch_up
from ...store.database import Session
from ...store.locks import WRITE_LOCK, locked
from ...store.log import Log

_ATTEMPTS, _POLITE_ATTEMPTS = 20, 3
_PAUSE_SECONDS = 1.5  # well inside the time that a write waits for the lock

_UNTAKEN = """
SELECT true FROM decisis.events e WHERE notification_id > %s::bigint AND topic = %s AND position > coalesce(
    (SELECT position FROM decisis.view_positions WHERE copy_id = %s AND space = e.space), 0
) LIMIT 1
"""


@dataclass(frozen=True, slots=True)
class Snapshot:
    log: Log
    session: Session
    instances: dict[str, ViewInstance]  # the live ones that this process could have written
    foreign: list[str]  # the names of the other live ones

    def tables_in(self, schema: str) -> list[str]:
        rows = self.session.rows("SELECT tablename FROM pg_tables WHERE schemaname = %s ORDER BY 1", [schema])
        return [row["tablename"] for row in rows]

    def awaits_redaction(self, instance: ViewInstance) -> bool:
        """Then it holds text that the log has lost, and no replay can give the same rows."""
        return bool(self.session.value(_UNTAKEN, [instance.last_notification_id, Redacted.topic, instance.id]))


@contextmanager
def settled_snapshot(runner: Runner, report: Report | None = None) -> Generator[Snapshot]:
    """Whatever is written in it is rolled back."""
    for attempt in range(_ATTEMPTS):
        catch_up(runner, report=report)
        with ExitStack() as stack:
            with ExitStack() as pause:
                if attempt >= _POLITE_ATTEMPTS:  # redactions keep landing in the gap, so close it
                    pause.enter_context(locked(runner.log.database, WRITE_LOCK))
                    catch_up(runner, seconds=_PAUSE_SECONDS)
                snapshot = stack.enter_context(_snapshot(runner))
            moving = (instance for instance in snapshot.instances.values() if not instance.error_space)
            if not any(map(snapshot.awaits_redaction, moving)) and _hold_tables(snapshot):
                yield snapshot
                return
    raise Unavailable("the views never caught up with the redactions and rebuilds; try again later")


@contextmanager
def _snapshot(runner: Runner) -> Generator[Snapshot]:
    with runner.log.database.session() as session, session.connection.transaction(force_rollback=True):
        session.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        live = {instance.name: instance for instance in all_instances(session) if instance.state == "live"}
        ours = {
            name: live[name]
            for name, view in runner.views.items()
            if name in live and live[name].readable_by(view) and live[name].version == view.version
        }
        yield Snapshot(runner.log, session, ours, sorted(live.keys() - ours.keys()))


def _hold_tables(snapshot: Snapshot) -> bool:
    """A rebuild that ends now must wait to drop them. False if one has done so already."""
    with suppress(*REPLACED):
        for instance in snapshot.instances.values():
            for table in snapshot.tables_in(instance.schema):
                name = sql.Identifier(instance.schema, table).as_string()
                snapshot.session.run(f"LOCK TABLE {name} IN ACCESS SHARE MODE")
        return True
    return False
