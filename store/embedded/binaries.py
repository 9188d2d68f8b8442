"""The Postgres programs, installed once into the user's cache."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import platformdirs

from .errors import OWN_SERVER, EmbeddedError, last_lines
from .locks import LockFile
from .staging import staged


def installed_programs(major: int, announce: Callable[[str], None]) -> Path:
    """The directory that holds the programs of this major version, downloaded if need be."""
    cache = platformdirs.user_cache_path("decisis").absolute()
    prefix = cache / f"postgresql-{major}"
    if not prefix.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with closing(LockFile(cache / "postgresql.lock")) as lock, lock.exclusive():
            if not prefix.exists():
                announce(f"Downloading PostgreSQL {major} and pgvector from conda-forge (once) to {prefix}")
                _download(major, prefix)
    if not (prefix / "bin" / "postgres").exists():
        raise EmbeddedError(
            f"The PostgreSQL programs in {prefix} are incomplete. "
            "Delete that folder, which holds no data, and they will be downloaded again."
        )
    return prefix / "bin"


def _download(major: int, prefix: Path) -> None:
    script = Path(__file__).with_name("download.py")
    with staged(prefix) as staging:
        result = subprocess.run(
            [sys.executable, "-P", script, staging, prefix, f"postgresql {major}.*", "pgvector 0.8.*"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        if result.returncode != 0:
            raise EmbeddedError(
                f"PostgreSQL {major} could not be installed from conda-forge:\n{last_lines(result.stdout)}\n"
                f"Check the network and the free space in {prefix.parent} and try again, or {OWN_SERVER}."
            )
