"""Finding the folders in which a repository keeps its ADRs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .. import suffixes

_FOLDER_NAME = re.compile(
    r"(.*[ _.-])?m?adrs?|((architectur(e|al)|arch|design|tech(nical)?)[ _-]?)?decisions?([ _-]?(records?|logs?))?", re.I
)
# These hold other projects' files, or copies of this one's.
_FOREIGN = re.compile(r"\..*|node_modules|vendor|third.party|site-packages|venv|_?build|dist|target|_site")
_SAMPLES = re.compile(r"tests?|testdata|fixtures|templates")


def walk(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As `os.walk`, through the repository's own files."""
    for place, folders, files in os.walk(root):
        here = Path(place)
        folders[:] = [
            name for name in folders if not (_FOREIGN.fullmatch(name) or os.path.lexists(here / name / ".git"))
        ]
        yield here, folders, files


def candidate_folders(root: Path) -> list[Path]:
    """Folders that adr-tools points to, or that are named like ADRs, or whose files are. None is inside another."""
    pointer = root / ".adr-dir"
    named = root / pointer.read_text(encoding="utf-8-sig", errors="replace").strip() if pointer.is_file() else None
    found: list[Path] = []
    for here, folders, files in walk(root):
        texts = [bool(re.match(r"(?i)adr[ _-]?\d", name)) for name in files if name.lower().endswith(suffixes.ADR)]
        folders[:] = [name for name in folders if not _SAMPLES.fullmatch(name)]
        if here != root and (here == named or _FOLDER_NAME.fullmatch(here.name) or 2 * sum(texts) > len(texts)):
            found.append(here)
            folders.clear()
    return sorted(found)
