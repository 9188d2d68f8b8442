"""A repository's decision files, which are the truth, and the ledger that follows them."""
