"""Numbered migrations for the log's own tables. Views are rebuilt, never migrated."""

from pathlib import Path

import psycopg

from ..domain.errors import PreconditionFailed
from .database import Database, Session
from .description import version_of
from .locks import SCHEMA_LOCK, locked


def migrations() -> list[str]:
    return [script.read_text("utf-8") for script in sorted(Path(__file__).with_name("migrations").glob("*.sql"))]


def migrate(database: Database, scripts: list[str] | None = None) -> None:
    scripts = migrations() if scripts is None else scripts
    with database.session() as session:
        if _applied(session, known=len(scripts)) == len(scripts):
            return
    with locked(database, SCHEMA_LOCK, wait_seconds=600) as session:
        applied = _applied(session, known=len(scripts))
        if not applied:
            _prepare(session)
        for number, script in enumerate(scripts[applied:], start=applied + 1):
            session.run(script)
            session.run("INSERT INTO decisis.migrations (number) VALUES (%s)", [number])


def _applied(session: Session, known: int) -> int:
    if not session.value("SELECT 1 FROM pg_tables WHERE schemaname = 'decisis' AND tablename = 'migrations'"):
        return 0
    applied: int = session.value("SELECT coalesce(max(number), 0) FROM decisis.migrations")
    if applied > known:
        raise PreconditionFailed(
            f"this database has format {applied}, written by a newer Decisis; "
            f"this release reads up to format {known}, so upgrade it"
        )
    return applied


def _prepare(session: Session) -> None:
    if session.connection.info.server_version < 150000 or session.value("SHOW server_encoding") != "UTF8":
        raise PreconditionFailed("Decisis needs Postgres 15 or later, and a database with the UTF8 encoding")
    try:
        session.run("CREATE EXTENSION IF NOT EXISTS vector")
        session.run("CREATE SCHEMA IF NOT EXISTS decisis")
    except psycopg.Error as error:
        raise PreconditionFailed(
            f"cannot set up the database: {error.diag.message_primary}. Install pgvector 0.8, run "
            "CREATE EXTENSION vector as a superuser, and grant this user CREATE on the database"
        ) from error
    if version_of(session.value("SELECT extversion FROM pg_extension WHERE extname = 'vector'")) < (0, 8):
        raise PreconditionFailed("Decisis needs pgvector 0.8 or later; run ALTER EXTENSION vector UPDATE")
    session.run(
        "CREATE TABLE IF NOT EXISTS decisis.migrations "
        "(number integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
    )
