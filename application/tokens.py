"""The tokens of a ledger, for an operator who has its database."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

from ..store.tokens import Token, Tokens
from .bootstrap import open_database
from .identity import DEFAULT_ORG
from .settings import LedgerSettings

__all__ = ["Token", "Tokens", "first_token", "open_tokens"]


@contextmanager
def open_tokens(settings: LedgerSettings, announce: Callable[[str], None]) -> Generator[Tokens]:
    with open_database(settings, announce) as database:
        yield Tokens(database)


def first_token(tokens: Tokens, folder: Path) -> Path | None:
    """Makes an admin's token if the ledger has never had one. It goes to a file, since a log is read by many."""
    if tokens.all() or not tokens.claim_first():
        return None
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "first-token"
    file.unlink(missing_ok=True)
    file.touch(0o600)
    file.write_text(tokens.create(DEFAULT_ORG, "admin", name="first").secret, "ascii")
    return file
