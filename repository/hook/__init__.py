"""`decisis hook`: a client that starts fast, and a resident process that holds the ledger open for it."""
