"""The tokens of a ledger, for an operator who has its database."""

from collections.abc import Callable, Generator
from contextlib import contextmanager

from ..store.tokens import Token, Tokens
from .bootstrap import open_database
from .settings import LedgerSettings

__all__ = ["Token", "Tokens", "open_tokens"]


@contextmanager
def open_tokens(settings: LedgerSettings, announce: Callable[[str], None]) -> Generator[Tokens]:
    with open_database(settings, announce) as database:
        yield Tokens(database)
