"""Decision logs in spreadsheets."""

from .log import FIELDS, read_log

__all__ = ["FIELDS", "read_log"]
