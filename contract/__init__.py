"""The requests and answers of every operation, and their errors."""
