"""What each session has been told. It is kept in files, since a session can outlast the resident process."""

import hashlib
import time
from pathlib import Path

_SUFFIX = ".said"
_KEPT_SECONDS = 14 * 24 * 3600


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:24]


class Session:
    """With no folder or no name, it remembers nothing."""

    def __init__(self, folder: Path | None, name: str) -> None:
        self._file = folder / (_digest(name) + _SUFFIX) if folder and name else None
        self._said = set(self._file.read_text().split() if self._file and self._file.exists() else ())

    def knows(self, thing: str) -> bool:
        return _digest(thing) in self._said

    def learn(self, thing: str) -> bool:
        """Whether it was news."""
        if self.knows(thing):
            return False
        self._said.add(_digest(thing))
        if self._file:
            with self._file.open("a") as file:
                file.write(_digest(thing) + "\n")
        return True

    def forget(self) -> None:
        self._said.clear()
        if self._file:
            self._file.unlink(missing_ok=True)


def drop_old_sessions(folder: Path) -> None:
    for file in folder.glob("*" + _SUFFIX):
        if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
            file.unlink(missing_ok=True)
