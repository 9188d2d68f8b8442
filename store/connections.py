"""One connection to Postgres: how it is made, the settings that it carries, and how it is cut."""

import os
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, LiteralString, cast

import orjson
import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow, dict_row
from psycopg.sql import SQL, Composed
from psycopg.types.json import set_json_loads

from ..domain.errors import ValidationFailed

Row = dict[str, Any]
Params = Mapping[str, Any] | Sequence[Any] | None
Statement = str | SQL | Composed
Connection = psycopg.Connection[DictRow]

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
# Some hosts, such as Supabase, keep extensions in a schema that is not on the search path.
_PATH_WITH_PGVECTOR = """concat_ws(', ', nullif(current_setting('search_path'), ''),
    (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'vector'))"""


def connection_options(url: str, *, needs_primary: bool) -> dict[str, Any]:
    """What to pass to psycopg beside the URL. Whatever the URL says itself wins."""
    try:
        given = conninfo_to_dict(url)
    except psycopg.ProgrammingError:  # its message may quote the password
        raise ValidationFailed("the database URL cannot be read; write it as postgresql://user@host/name") from None
    defaults: dict[str, Any] = dict(_DEFAULT_OPTIONS)
    if needs_primary and "," in str(given.get("host") or given.get("hostaddr") or os.environ.get("PGHOST")):
        defaults["target_session_attrs"] = "read-write"
    options = {name: value for name, value in defaults.items() if name not in given}
    return options | {"autocommit": True, "row_factory": dict_row, "client_encoding": "UTF8"}


def set_locally(**settings: str) -> str:
    """A statement that holds settings for one transaction, which is all that a pooler lets us own."""
    return _set(settings, local=True)


def _set(settings: Mapping[str, str], *, local: bool) -> str:
    calls = [f"set_config('{name}', '{value}', {local})" for name, value in (_PLANNER | dict(settings)).items()]
    return "SELECT " + ", ".join([*calls, f"set_config('search_path', {_PATH_WITH_PGVECTOR}, {local})"])


class Session:
    """One borrowed connection."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @property
    def is_pooled(self) -> bool:
        """Whether a pooler stands between, so that the session has no settings of its own."""
        return self.connection.prepare_threshold is None

    def run(self, sql: Statement, params: Params = None) -> psycopg.Cursor[DictRow]:
        return self.connection.execute(cast(LiteralString, sql), params)

    def rows(self, sql: Statement, params: Params = None) -> list[Row]:
        return self.run(sql, params).fetchall()

    def value(self, sql: Statement, params: Params = None) -> Any:
        row = self.run(sql, params).fetchone()
        return None if row is None else next(iter(row.values()))


class _HexLoader(Loader):
    def load(self, data: Buffer) -> str:
        return bytes(data).decode().replace("-", "")


def configure(connection: Connection, settings: Mapping[str, str]) -> None:
    connection.adapters.register_loader("uuid", _HexLoader)
    set_json_loads(orjson.loads, connection)
    # Under a stricter default, the statement that waits for a lock would fix the snapshot before it has it.
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
    session = Session(connection)
    session.run("SET TimeZone = 'UTC'; SET DateStyle = 'ISO'")  # PgBouncer carries these two between transactions
    if session.value("SELECT pg_backend_pid()") == connection.info.backend_pid:
        session.run(_set(settings, local=False))
    else:
        connection.prepare_threshold = None  # a pooler: the next statement may reach another backend


def duplicate_socket(connection: Connection) -> socket.socket:
    """A handle by which another thread can cut the connection, even after libpq has closed its own."""
    return socket.socket(fileno=socket.dup(connection.fileno()))


def sever(handle: socket.socket) -> None:
    """Whoever is waiting on the connection gets an error at once."""
    with suppress(OSError):
        handle.shutdown(socket.SHUT_RDWR)
