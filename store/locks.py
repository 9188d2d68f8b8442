"""Advisory locks that last one transaction, and that a suspended process cannot keep."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager

import psycopg

from .database import STALL_SECONDS, Database, Pool, Session, set_locally

_CLASS = 0x44454353  # "DECS", apart from the locks of other programs in the same database
WRITE_LOCK, SCHEMA_LOCK = 0, 2**31 - 1  # a view's copy is locked by its id, which lies between
SIGNING_LOCK = SCHEMA_LOCK - 1

# Postgres ends a session that idles in a transaction. This ends one that stopped in mid-statement.
_EVICT = f"""
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = ANY(%s)
  AND usename = current_user AND datname = current_database() AND wait_event_type = 'Client'
  AND state_change < now() - interval '{STALL_SECONDS} s'
"""


# A database that is tuned for speed must still not acknowledge a write that a crash could lose.
DURABLY = (
    "set_config('synchronous_commit', regexp_replace(current_setting('synchronous_commit'), 'off|local', 'on'), true)"
)
# The log refuses an append that does not say which format it writes.
WRITING = "set_config('decisis.writes_format', '6', true)"


def lock_statement(lock: int, wait_seconds: int = STALL_SECONDS + 2, *, shared: bool = False) -> str:
    timeouts = set_locally(lock_timeout=f"{wait_seconds}s", idle_in_transaction_session_timeout=f"{STALL_SECONDS}s")
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    return f"{timeouts}, {function}({_CLASS}, {lock})"


def evict_stalled(session: Session, lock: int, namespace_keys: Sequence[int] = ()) -> None:
    session.run(_EVICT, [[_CLASS << 32 | lock, *namespace_keys]])


@contextmanager
def evicting(database: Database, lock: int, pool: Pool | None = None) -> Generator[Session]:
    """A transaction that, if it times out on the lock, clears the way for the next one."""
    with database.session(pool) as session:
        try:
            with session.connection.transaction():
                yield session
        except psycopg.errors.LockNotAvailable:
            evict_stalled(session, lock)
            raise


@contextmanager
def briefly(database: Database) -> Generator[Session]:
    """A transaction that takes no advisory lock, and whose row and table locks a suspended process loses."""
    with database.atomic() as session:
        session.run(f"SET LOCAL idle_in_transaction_session_timeout = '{STALL_SECONDS}s'")
        yield session


@contextmanager
def locked(
    database: Database, lock: int, wait_seconds: int = STALL_SECONDS + 2, *, shared: bool = False
) -> Generator[Session]:
    with evicting(database, lock) as session:
        session.run(lock_statement(lock, wait_seconds, shared=shared))
        yield session
