"""What a view is. A view of your own subclasses `View`."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

from psycopg import sql

from ..domain.events import Event
from ..domain.keys import digest
from ..store.database import Session, as_json
from ..store.mapper import Entry, to_event


def _insert_statement(table: str, on_conflict: str) -> str:
    return f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s::json) {on_conflict}"


class Tables(Session):
    """A transaction in which bare table names mean those of one instance of a view."""

    @classmethod
    def of(cls, session: Session, schema: str) -> "Tables":
        session.run("SELECT set_config('search_path', %s || ', ' || current_setting('search_path'), true)", [schema])
        return cls(session.connection)

    def insert(self, table: str, rows: Sequence[Mapping[str, Any]], on_conflict: str = "") -> None:
        """A key that is no column is ignored, and a column with no key is null."""
        if rows:
            self.run(_insert_statement(table, on_conflict), [as_json(rows)])

    def insert_strictly(self, table: str, rows: Sequence[Mapping[str, Any]], on_conflict: str = "") -> None:
        """Like `insert`, but a key that is no column is an error, so that a forgotten column shows at once."""
        if rows:
            keys = sql.SQL(", ").join(map(sql.Identifier, sorted(set[str]().union(*rows))))
            # Postgres checks the names as it parses the statement, so this costs no trip of its own.
            checked = f"WITH known AS (SELECT {keys.as_string()} FROM {table}) "
            self.run(checked + _insert_statement(table, on_conflict), [as_json(rows)])

    def names(self) -> list[str]:
        rows = self.rows("SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1")
        return [row["tablename"] for row in rows]


class View:
    """Its rows must follow from the events alone, however they are split into batches.

    Text that a `Redacted` event names has to leave its tables, and a replay meets those events with
    their text already gone. Both ways must end in the same rows.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1  # raise it to have the view rebuilt
    tables: ClassVar[str]  # CREATE statements
    unverified: ClassVar[tuple[str, ...]] = ()  # tables that a replay does not fill
    published: ClassVar[str] = ""  # statements that point SQL views with fixed names at each instance that goes live
    # True if no row is written for two namespaces. Several namespaces are then applied at the same time.
    namespaces_apart: ClassVar[bool] = False

    def apply(self, tables: Tables, events: Sequence[Event]) -> None:
        raise NotImplementedError

    def project(self, tables: Tables, entries: Sequence[Entry]) -> None:
        """Override this for the events as stored, before any upcasting."""
        self.apply(tables, [to_event(entry) for entry in entries])

    def is_ready(self, tables: Tables) -> bool:
        """Whether a new instance that has read the whole log may go live."""
        return True

    def tidy(self, tables: Tables) -> None:
        """Upkeep for when the projector has gone idle. It changes no row."""

    @cached_property
    def schema_hash(self) -> str:
        return digest(*re.sub(r"--.*", "", self.tables).split())
