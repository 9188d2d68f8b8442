"""A transaction that holds some namespaces' locks, so that nothing is appended to them while their commands decide."""

from collections.abc import Collection, Generator
from contextlib import contextmanager

import psycopg
from psycopg import sql
from psycopg.pq import TransactionStatus

from .database import STALL_SECONDS, WRITES, Database, Session, set_locally
from .locks import DURABLY, WRITE_LOCK, WRITING, evict_stalled

_TIMEOUTS = {"lock_timeout": f"{STALL_SECONDS + 2}s", "idle_in_transaction_session_timeout": f"{STALL_SECONDS}s"}
# A read-only database refuses this at once, before the commit has taken any stream from the cache, only to lose it.
_IS_WRITABLE = "UPDATE decisis.heads SET position = position WHERE false"
_SETTINGS = f"{set_locally(**WRITES.settings, **_TIMEOUTS)}, {DURABLY}, {WRITING}"
_BEGIN = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; {_IS_WRITABLE}; "
_WAIT = sql.SQL("SELECT key, pg_advisory_xact_lock(key) FROM unnest({}::bigint[]) AS key")
_TRY = sql.SQL("SELECT key FROM unnest({}::bigint[]) AS key WHERE pg_try_advisory_xact_lock(key)")


def lock_key(space: str) -> int:
    return int(space[:15], 16)


@contextmanager
def holding_namespaces(
    database: Database, spaces: Collection[str], *, wait: bool
) -> Generator[tuple[Session, set[str]]]:
    """Yields the spaces that it holds: all of them, or without `wait` those that were free.

    The caller sends COMMIT itself, so that it can travel with the append. Anything else is rolled back.
    """
    keys = sorted(set(map(lock_key, spaces)))  # every process locks in this order, so none deadlocks
    with database.session(WRITES) as session:
        try:
            statement = _BEGIN + (_WAIT if wait else _TRY).format(keys).as_string()
            cursor = session.connection.execute(statement.encode(), prepare=False)
            held = {row["key"] for row in cursor.set_result(-1).fetchall()}
            yield session, {space for space in spaces if lock_key(space) in held}
        except psycopg.errors.LockNotAvailable:
            session.connection.rollback()
            evict_stalled(session, WRITE_LOCK, keys)
            raise
        finally:
            if session.connection.info.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
                session.connection.rollback()
