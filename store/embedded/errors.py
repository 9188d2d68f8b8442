"""The one error of the embedded server."""

from collections.abc import Generator
from contextlib import contextmanager

OWN_SERVER = "pass --database-url to use a Postgres server of your own"


class EmbeddedError(Exception):
    """The embedded Postgres cannot be used. The message names the cause and the remedy."""


@contextmanager
def explaining_os_errors() -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise EmbeddedError(
            f"The embedded Postgres cannot use its files: {error}. Check the path, its permissions "
            f"and the free space, choose another data directory, or {OWN_SERVER}."
        ) from error


def last_lines(output: bytes) -> str:
    """The end of a program's output, where it says why it failed."""
    return "\n".join(output.decode(errors="replace").strip().splitlines()[-8:])
