"""Checking a database against its own log, and filling one from an export."""
