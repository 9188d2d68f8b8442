"""The Postgres programs, installed once into the user's cache."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Generator
from contextlib import closing, contextmanager
from pathlib import Path

import platformdirs

from .errors import OWN_SERVER, EmbeddedError, last_lines
from .locks import LockFile
from .staging import staged


def installed_programs(major: int, announce: Callable[[str], None]) -> Path:
    """The directory that holds the programs of this major version, downloaded if need be."""
    prefix = _prefix(major)
    if not prefix.exists():
        with _installing(prefix):
            if not prefix.exists():
                announce(f"Downloading PostgreSQL {major} and pgvector from conda-forge (once) to {prefix}")
                _download(major, prefix)
    if not (prefix / "bin" / "postgres").exists():
        raise EmbeddedError(
            f"The PostgreSQL programs in {prefix} are incomplete. "
            "Delete that folder, which holds no data, and they will be downloaded again."
        )
    return prefix / "bin"


def refresh_programs(major: int, announce: Callable[[str], None]) -> None:
    """The programs that are there stay until the new ones are whole."""
    prefix = _prefix(major)
    with _installing(prefix):
        announce(f"Downloading the newest PostgreSQL {major} and pgvector from conda-forge to {prefix}")
        _download(major, prefix)


def _prefix(major: int) -> Path:
    return platformdirs.user_cache_path("decisis").absolute() / f"postgresql-{major}"


@contextmanager
def _installing(prefix: Path) -> Generator[None]:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with closing(LockFile(prefix.parent / "postgresql.lock")) as lock, lock.exclusive():
        yield


def _download(major: int, prefix: Path) -> None:
    script, replaced = Path(__file__).with_name("download.py"), prefix.with_name(f".{prefix.name}.replaced")
    shutil.rmtree(replaced, ignore_errors=True)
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
        if prefix.exists():
            prefix.rename(replaced)
    shutil.rmtree(replaced, ignore_errors=True)
