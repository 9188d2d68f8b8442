"""The import path that programs open a ledger by."""

from ..application.bootstrap import open_database, open_ledger
from ..application.ledger import Ledger

__all__ = ["Ledger", "open_database", "open_ledger"]
