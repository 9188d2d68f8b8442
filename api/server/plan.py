"""What a serving process is told, and what it tells back once it is ready."""

from dataclasses import dataclass
from pathlib import Path

from ...application.settings import LedgerSettings
from ..settings import ServerSettings


@dataclass(frozen=True, slots=True)
class Plan:
    ledger: LedgerSettings
    server: ServerSettings
    example: bool = False


@dataclass(frozen=True, slots=True)
class Access:
    single_user: bool
    has_tokens: bool
    token_file: Path | None  # holds the token that a first start made
