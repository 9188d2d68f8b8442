"""The operations, by subject. Importing a module here adds its operations to the table."""

from . import batch, decisions, ledger, memories, redaction, views

__all__ = ["batch", "decisions", "ledger", "memories", "redaction", "views"]
