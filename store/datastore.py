"""The `eventsourcing` library's datastore, on our connections."""

from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar

from eventsourcing.postgres import PostgresDatastore
from psycopg import Cursor
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow

from .connections import Connection, Session
from .database import Database

SCHEMA = "decisis"

_joined: ContextVar[Session | None] = ContextVar("joined", default=None)


@contextmanager
def joining(session: Session) -> Generator[None]:
    """Inside, a recorder's methods run in this session's transaction, and commit with it."""
    token = _joined.set(session)
    try:
        yield
    finally:
        _joined.reset(token)


class Datastore(PostgresDatastore):
    """The library's own pool takes no URL, so no TLS option or second host. It stays closed, and ours lend instead."""

    def __init__(self, database: Database) -> None:
        given = conninfo_to_dict(database.url)
        dbname, host, port, user = (str(given.get(name, "")) for name in ("dbname", "host", "port", "user"))
        super().__init__(dbname, host, port, user, password=str(given.get("password", "")), schema=SCHEMA)
        self._database = database

    def register_type_adapters(self) -> None:
        """The log's insert uses none of the library's composite types, so there are none to look up."""

    @contextmanager
    def get_connection(self) -> Generator[Connection]:
        if joined := _joined.get():
            yield joined.connection
        else:
            with self._database.session() as session:
                yield session.connection

    @contextmanager
    def transaction(self, *, commit: bool = False) -> Generator[Cursor[DictRow]]:
        joined = _joined.get()
        if joined and commit:
            yield joined.connection.cursor()
        else:
            with super().transaction(commit=commit) as cursor:
                yield cursor
