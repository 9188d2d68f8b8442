"""The embedded Postgres, for commands that start or stop it. It imports little, so that it starts early."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..domain.errors import PreconditionFailed, Unavailable
from ..store.embedded import EmbeddedError, EmbeddedPostgres, default_data_dir

__all__ = ["default_data_dir", "embedded_postgres", "has_embedded_postgres", "stop_embedded_postgres"]


@contextmanager
def embedded_postgres(
    data_dir: Path | None, announce: Callable[[str], None]
) -> Generator[tuple[str, Callable[[], None]]]:
    """Keep it running. Yields its URL, and a function that restarts it if it has died."""
    embedded = EmbeddedPostgres(data_dir or default_data_dir(), announce)
    with ExitStack() as stack:
        try:
            url = stack.enter_context(embedded)
        except EmbeddedError as error:
            raise Unavailable(str(error)) from error
        yield url, embedded.revive


def has_embedded_postgres(data_dir: Path | None) -> bool:
    return ((data_dir or default_data_dir()) / "postgres").exists()


def stop_embedded_postgres(data_dir: Path) -> bool:
    """False if none was running."""
    try:
        return EmbeddedPostgres(data_dir).stop()
    except EmbeddedError as error:
        raise PreconditionFailed(str(error)) from error
