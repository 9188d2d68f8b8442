"""The operations, by subject. Importing a module here adds its operations to the table."""

from . import audit, batch, decisions, ledger, memories, redaction, review, views

__all__ = ["audit", "batch", "decisions", "ledger", "memories", "redaction", "review", "views"]
