"""Looking after the database itself."""

from collections.abc import Callable
from pathlib import Path

from ..domain.errors import PreconditionFailed
from ..store.description import Description, describe
from ..store.embedded import EmbeddedError, EmbeddedPostgres, default_data_dir
from .bootstrap import open_database
from .settings import LedgerSettings

__all__ = ["Description", "describe_database", "refresh_embedded_postgres"]


def describe_database(settings: LedgerSettings, announce: Callable[[str], None]) -> Description:
    with open_database(settings, announce) as database:
        return describe(database)


def refresh_embedded_postgres(data_dir: Path | None, announce: Callable[[str], None]) -> Description:
    try:
        EmbeddedPostgres(data_dir or default_data_dir(), announce).refresh()
    except EmbeddedError as error:
        raise PreconditionFailed(str(error)) from error
    with open_database(LedgerSettings(data_dir=data_dir), announce) as database, database.session() as session:
        session.run("ALTER EXTENSION vector UPDATE")
        return describe(database)
