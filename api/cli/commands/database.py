"""`decisis database`: the Postgres under the ledger. These work on the database, never through a server."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ....application.settings import LedgerSettings
from ....formats.output.terminal import note, say, say_json
from ..target import DATABASE_FLAGS, JSON_FLAG, with_flags

if TYPE_CHECKING:
    from ....application.database import Description


@click.group()
def database() -> None:
    """Show the database's versions, or refresh the embedded Postgres."""


@database.command()
@with_flags(*DATABASE_FLAGS, JSON_FLAG)
def status(data_dir: Path | None, database_url: str | None, as_json: bool) -> None:
    """Show the versions of Postgres and pgvector, the format, the size and the standbys."""
    from ....application.database import describe_database

    _show(describe_database(LedgerSettings(database_url, data_dir), note), as_json)


@database.command()
@with_flags(*DATABASE_FLAGS, JSON_FLAG)
def refresh(data_dir: Path | None, database_url: str | None, as_json: bool) -> None:
    """Replace the embedded Postgres and pgvector with conda-forge's newest of the same major version."""
    from ....application.database import refresh_embedded_postgres

    if database_url:
        raise click.UsageError(
            "refresh is for the embedded Postgres. Upgrade your own with its own tools, "
            "then run ALTER EXTENSION vector UPDATE"
        )
    _show(refresh_embedded_postgres(data_dir, note), as_json)


def _show(found: "Description", as_json: bool) -> None:
    if as_json:
        say_json(asdict(found) | {"warnings": found.warnings})
        return
    size = f"{found.size_bytes / 1e6:,.0f} MB"
    say(f"PostgreSQL {found.postgres}, pgvector {found.pgvector}, format {found.format}, {size}")
    if found.standbys or found.synchronous_standbys:
        say(f"Standbys: {', '.join(found.standbys) or 'none'}; synchronous: {found.synchronous_standbys or 'none'}")
    for warning in found.warnings:
        note(f"warning: {warning}")
