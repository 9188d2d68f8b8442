"""Decision files on disk, and their bytes as text."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ..errors import UnreadableFile

PICTURE = re.compile(r"data:[\w.+-]+/[\w.+-]+;base64,[\w+/=]*")
_MAX_FILE_BYTES, _MAX_TEXT = 64 << 20, 4 << 20
_TOO_LARGE = "it is larger than 4 MiB, or 64 MiB with its pictures; move attachments out of it"


def read_bytes(file: Path) -> bytes:
    try:
        if file.stat().st_size > _MAX_FILE_BYTES:
            raise UnreadableFile(_TOO_LARGE)
        return file.read_bytes()
    except OSError as error:
        raise UnreadableFile(f"it cannot be read ({error.strerror})") from error


def as_text(content: bytes) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise UnreadableFile(f"it is not UTF-8 (at byte {error.start}); save it as UTF-8") from error
    if len(PICTURE.sub("", text)) > _MAX_TEXT:
        raise UnreadableFile(_TOO_LARGE)
    if "\0" in text:
        raise UnreadableFile("it holds NUL characters; save it as UTF-8 text")
    return text


class DiskFiles(Mapping[str, bytes]):
    """The files at or below some places, by their paths from `root`. Each is read when it is asked for."""

    def __init__(self, root: Path, places: Iterable[Path]) -> None:
        self._root = root
        self._files: dict[str, Path] = {}
        self.left_out: list[tuple[str, str]] = []
        self.unlisted: dict[str, str] = {}  # folders that could not be listed, with why
        for place in places:
            self._add(place)

    def _add(self, start: Path) -> None:
        pending = [start]
        while pending:
            entry = pending.pop()
            path = entry.relative_to(self._root).as_posix()
            if entry != start and entry.name.startswith("."):
                self.left_out.append((path, "hidden"))
            elif entry.is_symlink():
                # A link in a cloned repository could point at any file of the machine.
                self.left_out.append((path, "a symbolic link"))
            elif entry.is_dir():
                try:
                    pending += sorted(entry.iterdir(), reverse=True)
                except OSError as error:
                    self.unlisted[path] = f"it cannot be listed ({error.strerror})"
            elif entry.is_file():
                self._files[path] = entry

    def __getitem__(self, path: str) -> bytes:
        return read_bytes(self._files[path])

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)
