"""What the hook remembers of a session. It is kept in a file, since a session can outlast the resident process."""

import hashlib
import json
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

_SUFFIX = ".session"
_KEPT_SECONDS = 14 * 24 * 3600


def _digest(thing: object) -> str:
    return hashlib.sha256(ascii(thing).encode()).hexdigest()[:24]


@dataclass
class Session:
    """It holds digests, and none of a decision's text."""

    told: list[str] = field(default_factory=list[str])
    denied: list[str] = field(default_factory=list[str])
    scores: list[float] = field(default_factory=list[float])  # of the decisions that the present task has heard of
    signs: list[str] = field(default_factory=list[str])  # that something was decided
    began_at: int | None = None  # the ledger's position
    needs_no_reminder: bool = False

    def knows(self, thing: object) -> bool:
        return _digest(thing) in self.told

    def learn(self, thing: object) -> bool:
        """Whether it was news."""
        return _add(self.told, thing)

    def deny(self, thing: object) -> bool:
        """Whether this is the first time."""
        return _add(self.denied, thing)


def _add(digests: list[str], thing: object) -> bool:
    is_new = _digest(thing) not in digests
    digests += [_digest(thing)] * is_new
    return is_new


@contextmanager
def remembered(folder: Path | None, ledger: str, name: str) -> Generator[Session]:
    """A session with no name is told everything each time. Its denials are kept, or a repeat could never pass."""
    file, session = folder and folder / (_digest([ledger, name]) + _SUFFIX), Session()
    with suppress(OSError, ValueError, TypeError):
        session = Session(**json.loads(file.read_bytes())) if file else session
    try:
        yield session
    finally:
        if file:
            file.write_text(json.dumps(asdict(session if name else Session(denied=session.denied[-100:]))))


def drop_old_sessions(folder: Path) -> None:
    for file in folder.glob("*" + _SUFFIX):
        if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
            file.unlink(missing_ok=True)
