"""A private Postgres in the data directory, for those who bring no server of their own."""

from .errors import EmbeddedError
from .postgres import EmbeddedPostgres, default_data_dir

__all__ = ["EmbeddedError", "EmbeddedPostgres", "default_data_dir"]
