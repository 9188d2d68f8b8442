"""One moment of the database, in which the log and the live views can be compared."""

from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import psycopg
from psycopg import sql

from ...domain.errors import Unavailable
from ...domain.events import Redacted
from ...store.database import Session
from ...store.locks import WRITE_LOCK, locked
from ...store.log import Log
from ..engine.copies import Copy, all_copies
from ..engine.runner import Runner
from ..engine.status import Report, catch_up

_ATTEMPTS, _POLITE_ATTEMPTS = 20, 3
_PAUSE_SECONDS = 1.5  # well inside the time that a write waits for the lock


@dataclass(frozen=True, slots=True)
class Snapshot:
    log: Log
    session: Session
    copies: dict[str, Copy]  # the live ones that this process could have written
    foreign: list[str]  # the names of the other live ones

    def tables_in(self, schema: str) -> list[str]:
        rows = self.session.rows("SELECT tablename FROM pg_tables WHERE schemaname = %s ORDER BY 1", [schema])
        return [row["tablename"] for row in rows]

    def awaits_redaction(self, copy: Copy) -> bool:
        """Then it holds text that the log has lost, and no replay can give the same rows."""
        query = "SELECT true FROM decisis.events WHERE notification_id > %s::bigint AND topic = %s LIMIT 1"
        return bool(self.session.value(query, [copy.tracked, Redacted.topic]))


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
            moving = (copy for copy in snapshot.copies.values() if not copy.error_space)
            if not any(map(snapshot.awaits_redaction, moving)) and _hold_tables(snapshot):
                yield snapshot
                return
    raise Unavailable("the views never caught up with the redactions and rebuilds; try again later")


@contextmanager
def _snapshot(runner: Runner) -> Generator[Snapshot]:
    with runner.log.database.session() as session, session.connection.transaction(force_rollback=True):
        session.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        live = {copy.name: copy for copy in all_copies(session) if copy.state == "live"}
        ours = {
            name: live[name]
            for name, view in runner.views.items()
            if name in live and live[name].readable_by(view) and live[name].version == view.version
        }
        yield Snapshot(runner.log, session, ours, sorted(live.keys() - ours.keys()))


def _hold_tables(snapshot: Snapshot) -> bool:
    """A rebuild that ends now must wait to drop them. False if one has done so already."""
    with suppress(psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName):
        for copy in snapshot.copies.values():
            for table in snapshot.tables_in(copy.schema):
                name = sql.Identifier(copy.schema, table).as_string()
                snapshot.session.run(f"LOCK TABLE {name} IN ACCESS SHARE MODE")
        return True
    return False
