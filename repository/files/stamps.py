"""Telling quickly that a checkout's decision files have not changed, between one command and the next."""

import json
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from filelock import FileLock

from ...domain.keys import digest
from ..config import CONFIG, Repository, git_folder
from .stated import Stated, StatedFiles


def stamp_of(repository: Repository) -> str:
    """It changes with any decision file, with the settings and with the branch."""
    folder = git_folder(repository.root)
    places = [str(repository.root / it) for it in (CONFIG, *repository.folders)]
    head = (folder / "HEAD").read_text("utf-8", "replace") if folder and (folder / "HEAD").exists() else ""
    return digest(head, ascii([it for place in places for it in _signs_of(place)]))


def _signs_of(path: str) -> Iterator[object]:
    with suppress(OSError):
        found = os.lstat(path)
        if not stat.S_ISDIR(found.st_mode):
            yield path, found.st_mtime_ns, found.st_ctime_ns, found.st_size
            return
        for name in sorted(os.listdir(path)):  # noqa: PTH208 - pathlib would take several times as long
            yield from _signs_of(f"{path}/{name}")


class Notes:
    """What one checkout remembers of its last sync. It lies in Git's folder, and holds nothing from the ledger."""

    def __init__(self, repository: Repository) -> None:
        folder = git_folder(repository.root)
        self._file = folder / "decisis-sync.json" if folder and os.access(folder, os.W_OK) else None
        self._kept: dict[str, Any] = {}
        self._lock = FileLock(f"{self._file}.lock") if self._file else nullcontext()

    def locked(self) -> AbstractContextManager[object]:
        """Against the hook, the MCP server and commands, which may all sync or write a file at once."""
        return self._lock

    def read(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return json.loads(self._file.read_bytes()) if self._file else self._kept
        return {}

    def write(self, notes: dict[str, Any]) -> None:
        self._kept = notes
        if self._file:
            self._file.write_text(json.dumps(notes), "utf-8")

    def files(self, stamp: str, read: Callable[[], StatedFiles], name: str = "files") -> StatedFiles:
        """The files as they were last parsed under this stamp, since parsing takes far longer than loading."""
        file = self._file and self._file.with_name(f"decisis-{name}.json")
        stamp += version("decisis")
        with suppress(OSError, ValueError, TypeError):
            if file and (kept := json.loads(file.read_bytes()))["stamp"] == stamp:
                return StatedFiles([Stated(**it) for it in kept["decisions"]], kept["problems"], kept["warnings"])
        files = read()
        if file:
            file.write_text(json.dumps(asdict(files) | {"stamp": stamp}), "utf-8")
        return files
