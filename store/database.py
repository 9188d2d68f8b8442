"""Pools of connections to Postgres. Losing the database shows as `Unavailable`, quickly, and mends by itself."""

import logging
import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import orjson
import psycopg
from psycopg import errors
from psycopg_pool import ConnectionPool, PoolTimeout

from ..domain.errors import Unavailable
from .connections import Connection, Statement, configure, connection_options
from .connections import Params as Params
from .connections import Row as Row
from .connections import Session as Session
from .connections import set_locally as set_locally
from .readers import Reader, current_reader
from .watchdog import Lease, Watchdog

logger = logging.getLogger(__name__)
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # an outage is logged here, once, with its cause

STALL_SECONDS = 5  # how long a process may sit on a lock without talking to Postgres
_WAIT_WHEN_UP, _WAIT_WHEN_DOWN = 5.0, 0.2
_LOG_EVERY_SECONDS = 30


@dataclass(frozen=True, slots=True, eq=False)
class Pool:
    """Each kind of work has connections of its own, so that none can starve another."""

    name: str
    size: int
    statement_seconds: float | None = None

    @property
    def settings(self) -> dict[str, str]:
        return {"statement_timeout": f"{self.statement_seconds}s"} if self.statement_seconds else {}

    @property
    def lease_seconds(self) -> float:
        """When a connection is cut, in case its backend alone is stuck."""
        return self.statement_seconds + 5 if self.statement_seconds else math.inf


WRITES = Pool("writes", 3, statement_seconds=25)
READS = Pool("reads", 14, statement_seconds=25)  # more than the limiter lets one org use at once
ADMISSION = Pool("admission", 2, statement_seconds=5)  # tokens and health checks
BACKGROUND = Pool("background", 12)  # projectors, migrations and audits, whose statements grow with the ledger
POOLS = (WRITES, READS, ADMISSION, BACKGROUND)


def as_json(value: Any) -> str:
    """Many rows travel fastest as one JSON parameter."""
    return orjson.dumps(value).decode()


def as_array(numbers: Sequence[int]) -> str:
    return "{" + as_json(numbers)[1:-1] + "}"


class ConnectionLost(Unavailable):
    """A connection died in use, or its server stopped being the primary. Another may well work."""


class Database:
    """Work goes to the pool that it names; else to READS inside a `Reader`, and to BACKGROUND outside one."""

    def __init__(self, url: str, revive: Callable[[], None] = lambda: None, *, replica: bool = False) -> None:
        self.url, self.replica = url, replica
        self.reachable = True  # as of the last attempt to connect
        self._revive = revive
        self._options = connection_options(url, needs_primary=not replica)
        self._watchdog = Watchdog(url, self._options, self._note_frozen)
        self._logged_at: dict[str, float] = {}
        self._pools = {
            pool: ConnectionPool(
                url,
                name=pool.name,
                connection_class=self._connection_class(),
                kwargs=self._options,
                min_size=0,
                max_size=pool.size,
                num_workers=2,
                configure=partial(self._configure, pool),
                reconnect_timeout=0.5,  # give up early, so that the next request tries again with no back-off
                open=False,
            )
            for pool in POOLS
        }

    def _connection_class(self) -> type[Connection]:
        database = self

        class Watched(Connection):
            @classmethod
            def connect(cls, *args: Any, **kwargs: Any) -> Self:
                try:
                    connection = super().connect(*args, **kwargs)
                except psycopg.OperationalError as error:
                    database.reachable = False
                    database._report("cannot be reached", error)
                    database._revive()
                    connection = super().connect(*args, **kwargs)
                database._watchdog.adopt(connection)
                return connection

            def close(self) -> None:
                super().close()
                database._watchdog.release(self)

        return Watched

    def _configure(self, pool: Pool, connection: Connection) -> None:
        with self._watchdog.watching(connection, math.inf):
            configure(connection, pool.settings)
        self.reachable = True

    def open(self) -> None:
        """A replica that is down is no reason not to start."""
        if not self.replica:
            try:
                psycopg.connect(self.url, **self._options).close()
            except psycopg.OperationalError as error:
                raise Unavailable(f"cannot reach the database: {error}") from error
        self._watchdog.start()
        for pool in self._pools.values():
            pool.open()

    def close(self) -> None:
        """Work that still holds a connection gets `Unavailable` at once, even if it is waiting for a lock."""
        for pool in self._pools.values():
            pool.close(timeout=0.5)
        self._watchdog.stop()

    def check_health(self) -> None:
        """Raises `Unavailable`, naming the cause, if it is down or frozen, or is a primary that takes no writes."""
        read_only = self.value("SHOW transaction_read_only", pool=ADMISSION) == "on"
        if read_only and not self.replica:
            self._reconnect()
            raise Unavailable("the database is read-only, as during a failover; try again shortly")

    @contextmanager
    def session(self, pool: Pool | None = None) -> Generator[Session]:
        reader = current_reader.get() if pool in (None, READS) else None
        if reader:
            reader.check()
        pool = _pool_for(pool)
        connection = self._borrow(self._pools[pool], reader)
        try:
            with self._watchdog.watching(connection, pool.lease_seconds, reader) as lease:
                try:
                    yield Session(connection)
                except psycopg.Error as error:
                    if outage := self._outage(error, lease):
                        raise outage from error
                    raise
        finally:
            if connection.closed:
                self._watchdog.release(connection)
            self._pools[pool].putconn(connection)

    def _borrow(self, pool: ConnectionPool[Connection], reader: Reader | None) -> Connection:
        deadline = time.monotonic() + _WAIT_WHEN_UP
        while True:
            try:
                return pool.getconn(_WAIT_WHEN_DOWN)
            except psycopg.OperationalError as error:
                if reader:
                    reader.check()
                if not self.reachable or not isinstance(error, PoolTimeout):
                    raise Unavailable("the database is not reachable; try again shortly") from error
                if time.monotonic() > deadline:
                    raise Unavailable("the database is busy; try again shortly") from error

    def _outage(self, error: psycopg.Error, lease: Lease) -> Unavailable | None:
        """What to tell the caller, unless the error is the statement's own fault."""
        if lease.reader:
            lease.reader.check()
        if lease.verdict == "frozen":
            return Unavailable("the database does not answer; try again shortly")
        if lease.verdict or isinstance(error, errors.QueryCanceled):
            return Unavailable("the database took too long over this request; ask for less, or try again later")
        if lease.connection.closed:
            self._reconnect()  # its idle siblings are probably dead too
            return ConnectionLost("the database was lost; try again shortly")
        if isinstance(error, errors.ReadOnlySqlTransaction) and not self.replica:
            self._report("is read-only", error)
            self._reconnect()  # a session keeps its read-only default, and its host, for as long as it lives
            return ConnectionLost("the database is read-only, as during a failover; try again shortly")
        if isinstance(error, errors.DiskFull):
            self._report("has a full disk", error)
            return Unavailable("the database's disk is full; free some space, then try again")
        if isinstance(error, (errors.InternalError_, errors.IoError)) and "could not" in str(error):
            self._report("cannot use its files", error)  # such as one at its size limit, which has no code of its own
            return Unavailable("the database cannot write its files; its log has the cause, such as a full disk")
        # Class 54 is a limit, which waiting will not lift.
        if not isinstance(error, psycopg.OperationalError) or (error.sqlstate or "").startswith("54"):
            return None
        if (error.sqlstate or "").startswith(("53", "58")):  # out of resources, or a failing disk
            self._report("is failing", error)
        return Unavailable("the database is busy; try again shortly")

    def _note_frozen(self) -> None:
        self.reachable = False
        self._report("does not answer, so its connections were cut")
        self._reconnect()

    def _reconnect(self) -> None:
        for pool in self._pools.values():
            pool.drain()

    def _report(self, trouble: str, error: psycopg.Error | None = None) -> None:
        now = time.monotonic()
        if now - self._logged_at.get(trouble, -math.inf) > _LOG_EVERY_SECONDS:
            self._logged_at[trouble] = now
            cause = f": {error.diag.message_primary or ' '.join(str(error).split())}" if error else ""
            logger.warning("the %s %s%s", "replica" if self.replica else "database", trouble, cause)

    @contextmanager
    def atomic(self, pool: Pool | None = None) -> Generator[Session]:
        with self.session(pool) as session, session.connection.transaction():
            yield session

    def rows(self, sql: Statement, params: Params = None, *, pool: Pool | None = None) -> list[Row]:
        """Run a statement that is safe to repeat, once more if its connection had died."""
        try:
            return self._rows(sql, params, _pool_for(pool))
        except ConnectionLost:
            return self._rows(sql, params, _pool_for(pool))

    def _rows(self, sql: Statement, params: Params, pool: Pool) -> list[Row]:
        with self.session(pool) as session:
            if not session.is_pooled:
                return session.rows(sql, params)
            with session.connection.transaction():
                session.run(set_locally(**pool.settings))
                return session.rows(sql, params)

    def value(self, sql: Statement, params: Params = None, *, pool: Pool | None = None) -> Any:
        rows = self.rows(sql, params, pool=pool)
        return next(iter(rows[0].values())) if rows else None


def _pool_for(named: Pool | None) -> Pool:
    return named or (READS if current_reader.get() else BACKGROUND)
