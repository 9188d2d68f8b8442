"""The application layer: every operation, and what carries it out. Adapters reach the ledger only through here."""
