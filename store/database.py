"""Connections to Postgres. Losing the database shows as `Unavailable`, quickly, and mends by itself."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, LiteralString, Self, cast

import orjson
import psycopg
from eventsourcing import persistence
from eventsourcing.postgres import ConnectionPool, PostgresDatastore
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow, dict_row
from psycopg.types.json import set_json_loads
from psycopg_pool import PoolTimeout

from ..domain.errors import Unavailable, ValidationFailed

Row = dict[str, Any]
Params = Mapping[str, Any] | Sequence[Any] | None
Connection = psycopg.Connection[DictRow]

POOL_SIZE = 20
STALL_SECONDS = 5  # how long a process may sit on a lock without talking to Postgres
_WAIT_WHEN_UP, _WAIT_WHEN_DOWN = 5.0, 0.2

# A plan cached while a table was small must still use its indexes once the table has grown.
_PLANNER = {
    "jit": "off",
    "enable_seqscan": "off",
    "random_page_cost": "1.1",
    "plan_cache_mode": "force_generic_plan",
    # Without iterative scans, a filter would leave only those of the first ef_search vectors that pass it.
    "hnsw.iterative_scan": "relaxed_order",
    "hnsw.max_scan_tuples": "50000",
    "hnsw.scan_mem_multiplier": "8",
}
_DEFAULT_OPTIONS = {
    "application_name": "decisis",
    "connect_timeout": 3,
    "keepalives_idle": 10,
    "keepalives_interval": 3,
    "tcp_user_timeout": 10_000,
}


def set_locally(**settings: str) -> str:
    """A statement that holds settings for one transaction, which is all that a pooler lets us own."""
    calls = (f"set_config('{name}', '{value}', true)" for name, value in (_PLANNER | settings).items())
    return "SELECT " + ", ".join(calls)


def as_json(value: Any) -> str:
    """Many rows travel fastest as one JSON parameter."""
    return orjson.dumps(value).decode()


def as_array(numbers: Sequence[int]) -> str:
    return "{" + as_json(numbers)[1:-1] + "}"


class ConnectionLost(Unavailable):
    """A connection died in use. Another may well work."""


class _HexLoader(Loader):
    def load(self, data: Buffer) -> str:
        return bytes(data).decode().replace("-", "")


class Session:
    """One borrowed connection."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @property
    def is_pooled(self) -> bool:
        """Whether a pooler stands between, so that the session has no settings of its own."""
        return self.connection.prepare_threshold is None

    def run(self, sql: str, params: Params = None) -> psycopg.Cursor[DictRow]:
        return self.connection.execute(cast(LiteralString, sql), params)

    def rows(self, sql: str, params: Params = None) -> list[Row]:
        return self.run(sql, params).fetchall()

    def value(self, sql: str, params: Params = None) -> Any:
        row = self.run(sql, params).fetchone()
        return None if row is None else next(iter(row.values()))


class Database(PostgresDatastore):
    """The library's datastore, on a pool that takes a URL with any of libpq's options."""

    def __init__(self, url: str, revive: Callable[[], None] = lambda: None) -> None:
        super().__init__("", "", "", "", "", schema="decisis")
        self.url = url
        self._revive = revive
        self._reachable = True
        try:
            given = conninfo_to_dict(url)
        except psycopg.ProgrammingError:  # its message may quote the password
            raise ValidationFailed("the database URL cannot be read; write it as postgresql://user@host/name") from None
        self._options: dict[str, Any] = {k: v for k, v in _DEFAULT_OPTIONS.items() if k not in given}
        self._options |= {"autocommit": True, "row_factory": dict_row, "client_encoding": "UTF8"}
        self.pool = ConnectionPool(
            url,
            connection_class=self._connection_class(),
            kwargs=self._options,
            min_size=2,
            max_size=POOL_SIZE,
            configure=_configure,
            reconnect_timeout=0.5,  # give up early, so that the next request tries again with no back-off
            open=False,
        )

    def _connection_class(self) -> type[Connection]:
        database = self

        class Reviving(Connection):
            @classmethod
            def connect(cls, *args: Any, **kwargs: Any) -> Self:
                try:
                    connection = super().connect(*args, **kwargs)
                except psycopg.OperationalError:
                    database._reachable = False
                    database._revive()
                    connection = super().connect(*args, **kwargs)
                database._reachable = True
                return connection

        return Reviving

    def open(self) -> None:
        try:
            psycopg.connect(self.url, **self._options).close()
        except psycopg.OperationalError as error:
            raise Unavailable(f"cannot reach the database: {error}") from error
        self.pool.open()

    @contextmanager
    def session(self) -> Generator[Session]:
        try:
            connection = self._borrow()
        except psycopg.OperationalError as error:
            raise Unavailable("the database is not reachable; try again shortly") from error
        try:
            yield Session(connection)
        except (psycopg.Error, persistence.PersistenceError) as error:
            if connection.closed:
                self.pool.check()  # its idle siblings are probably dead too
                raise ConnectionLost("the database was lost; try again shortly") from error
            if not isinstance(error, psycopg.OperationalError) or (error.sqlstate or "").startswith("54"):
                raise  # class 54 is a limit, which waiting will not lift
            raise Unavailable("the database is busy; try again shortly") from error
        finally:
            self.pool.putconn(connection)

    def _borrow(self) -> Connection:
        for _ in range(int(_WAIT_WHEN_UP / _WAIT_WHEN_DOWN) - 1):
            try:
                return self.pool.getconn(_WAIT_WHEN_DOWN)
            except PoolTimeout:
                if not self._reachable:
                    raise
        return self.pool.getconn(_WAIT_WHEN_DOWN)

    @contextmanager
    def atomic(self) -> Generator[Session]:
        with self.session() as session, session.connection.transaction():
            yield session

    def rows(self, sql: str, params: Params = None) -> list[Row]:
        """Run a statement that is safe to repeat, once more if its connection had died."""
        try:
            return self._rows(sql, params)
        except ConnectionLost:
            return self._rows(sql, params)

    def _rows(self, sql: str, params: Params) -> list[Row]:
        with self.session() as session:
            if not session.is_pooled:
                return session.rows(sql, params)
            with session.connection.transaction():
                session.run(set_locally())
                return session.rows(sql, params)

    def value(self, sql: str, params: Params = None) -> Any:
        rows = self.rows(sql, params)
        return next(iter(rows[0].values())) if rows else None


def _configure(connection: Connection) -> None:
    connection.adapters.register_loader("uuid", _HexLoader)
    set_json_loads(orjson.loads, connection)
    # Under a stricter default, the statement that waits for a lock would fix the snapshot before it has it.
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
    session = Session(connection)
    settings = {"TimeZone": "UTC", "DateStyle": "ISO"}  # PgBouncer carries these two between transactions
    if session.value("SELECT pg_backend_pid()") == connection.info.backend_pid:
        settings |= _PLANNER
    else:
        connection.prepare_threshold = None  # a pooler: the next statement may reach another backend
    session.run("; ".join(f"SET {name} = '{value}'" for name, value in settings.items()))
