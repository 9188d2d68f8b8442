"""Writing a ledger out to files."""
