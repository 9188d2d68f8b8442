"""Finding the folders in which a repository keeps its ADRs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .. import suffixes

_FOLDER_NAME = re.compile(
    r"(.*[ _.-])?m?adrs?|((architectur(e|al)|arch|design|tech(nical)?)[ _-]?)?decisions?([ _-]?(records?|logs?))?", re.I
)
_FILE_NAME = re.compile(r"adr[ _-]?\d", re.I)
# These hold other projects' files, or copies of this one's.
_FOREIGN = frozenset(
    [
        "node_modules",
        "vendor",
        "third_party",
        "third-party",
        "site-packages",
        "venv",
        "build",
        "dist",
        "target",
        "_build",
        "_site",
        "testdata",
        "fixtures",
        "test",
        "tests",
        "templates",
    ]
)


def _named_by_adr_tools(root: Path) -> Iterator[Path]:
    pointer = root / ".adr-dir"
    if pointer.is_file() and (name := pointer.read_text(encoding="utf-8-sig", errors="replace").strip()):
        folder = Path(os.path.realpath(root / name.replace("\0", "")))
        if folder.is_relative_to(root) and folder != root and os.path.isdir(folder):  # noqa: PTH112 (it never raises)
            yield folder


def candidate_folders(root: Path) -> list[Path]:
    """Folders that are named like a set of ADRs, or whose files are. None is inside another."""
    found = list(_named_by_adr_tools(root))
    for place, folders, files in os.walk(root):
        here = Path(place)
        texts = [name for name in files if name.lower().endswith(suffixes.ADR)]
        holds_adrs = _FOLDER_NAME.fullmatch(here.name) or 2 * sum(bool(_FILE_NAME.match(n)) for n in texts) > len(texts)
        if here != root and (holds_adrs or ".git" in folders + files):
            found += [here] if holds_adrs else []
            folders.clear()
        folders[:] = [name for name in folders if name not in _FOREIGN and not name.startswith(".")]
    return sorted({folder for folder in found if not any(parent in found for parent in folder.parents)})
