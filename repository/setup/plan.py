"""The files as they will be. All are worked out before any is written, so one that cannot be read changes nothing."""

import os
import shutil
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path
from typing import Protocol, TypeVar

from ..config import WrongCall

T = TypeVar("T")

_BOM = "\ufeff"
_LARGEST_FILE = 1 << 20


class Edit(Protocol):
    """A piece that `init` puts in a file. Each method raises ValueError for a text that it cannot read."""

    @property
    def file(self) -> str: ...

    def add(self, text: str) -> str:
        """With the piece added, or brought up to date."""
        ...

    def remove(self, text: str) -> str: ...

    def is_altered(self, text: str) -> bool:
        """Whether the user has written or changed the piece, in which case neither method touches it."""
        ...


@dataclass(slots=True)
class FileChange:
    """Edits see the text with no byte-order mark and with plain line ends. Both are put back when it is written."""

    path: Path
    name: str
    stored: str | None
    text: str = ""

    @property
    def before(self) -> str:
        text = (self.stored or "").removeprefix(_BOM)
        return text.replace("\r\n", "\n") if self._is_crlf else text

    @property
    def _is_crlf(self) -> bool:
        return self.stored is not None and 0 < self.stored.count("\r\n") == self.stored.count("\n")

    @property
    def verb(self) -> str:
        if self.stored is None:
            return "create"
        return "update" if self.text or self.stored.startswith(_BOM) else "delete"

    def diff(self) -> str:
        lines = unified_diff(self.before.splitlines(), self.text.splitlines(), self.name, self.name, lineterm="")
        return "\n".join(lines)

    def write(self) -> None:
        if self.verb == "delete":
            self.path.unlink()
            with suppress(OSError):
                for folder in self.path.parents[: self.name.count("/")]:
                    folder.rmdir()
            return
        mark = _BOM if (self.stored or "").startswith(_BOM) else ""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_name(f".{self.path.name}.{os.getpid()}")
        with draft.open("x", encoding="utf-8", newline="\r\n" if self._is_crlf else "\n") as file:
            if self.stored is not None:
                shutil.copymode(self.path, draft)
            file.write(mark + self.text)
        draft.replace(self.path)


class Plan:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: dict[Path, FileChange] = {}
        self.altered: list[str] = []  # files with a piece for Decisis that is not as `init` writes it

    @property
    def changes(self) -> list[FileChange]:
        return [file for file in self._files.values() if file.text != file.before]

    def add(self, edit: Edit) -> None:
        self._apply(edit, edit.add)

    def remove(self, edit: Edit) -> None:
        if (self._root / edit.file).exists():
            self._apply(edit, edit.remove)

    def read(self, name: str, reader: Callable[[str], T]) -> T:
        with self._editing(name) as file:
            return reader(file.text)

    def _apply(self, edit: Edit, change: Callable[[str], str]) -> None:
        with self._editing(edit.file) as file:
            file.text = change(file.text)
            if edit.is_altered(file.text) and edit.file not in self.altered:
                self.altered.append(edit.file)

    def write(self) -> None:
        for file in self.changes:
            try:
                file.write()
            except OSError as error:
                raise WrongCall(f"{file.name} could not be written ({error.strerror}); run this again") from None

    @contextmanager
    def _editing(self, name: str) -> Generator[FileChange]:
        path = Path(os.path.realpath(self._root / name))  # CLAUDE.md is often a link to AGENTS.md
        try:
            if not path.is_relative_to(self._root):
                raise ValueError("it is a link that leads out of the repository")
            if path not in self._files:
                self._files[path] = FileChange(path, path.relative_to(self._root).as_posix(), _read(path))
                self._files[path].text = self._files[path].before
            yield self._files[path]
        except (OSError, ValueError, RecursionError) as error:
            raise WrongCall(f"{name} cannot be merged with ({error}). Nothing was changed") from None


def _read(path: Path) -> str | None:
    if not path.exists():
        return None
    if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
        raise ValueError("it must be a file of at most 1 MiB")
    return path.read_bytes().decode()
