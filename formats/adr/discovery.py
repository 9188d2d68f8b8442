"""Finding the folders and files in which a repository keeps its decisions."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from .. import suffixes

_FOLDER_NAME = re.compile(
    r"(.*[ _.-])?m?adrs?|\.?((architectur(e|al)|arch|design|tech(nical)?)[ _-]?)?decisions?([ _-]?(records?|logs?))?",
    re.I,
)
_LOG_NAME = re.compile(
    r"[\d_. -]*(\w+[ _.-])?(decisions|adrs|decision[ _-]?(log|record|register|journal)s?|adr[ _-]log)([ _-]log)?|adr",
    re.I,
)
# These hold other projects' files, copies of this one's, or samples.
_FOREIGN = re.compile(r"\.git|node_modules|vendor|third.party|site-packages|\.?venv|_?build|dist|target|_site")
_SAMPLES = re.compile(
    r"[_.]*(tests?|(test.?)?fixtures|test.?data|templates?|examples?|samples?|skills|archived?)_*", re.I
)
_LEAST_COPIED = 3  # many folders begin with the same one or two files


def repository_paths(root: Path) -> list[str]:
    """The files that Git tracks or would add. Outside a Git checkout, those that look like the folder's own."""
    with suppress(OSError, subprocess.CalledProcessError):
        if (root / ".git").exists():
            listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate"]
            return os.fsdecode(subprocess.run(listing, cwd=root, capture_output=True, check=True).stdout).split("\0")[
                :-1
            ]
    found: list[str] = []
    for place, folders, files in os.walk(root):
        here = Path(place)
        folders[:] = [it for it in folders if not (_FOREIGN.fullmatch(it) or os.path.lexists(here / it / ".git"))]
        found += [(here / name).relative_to(root).as_posix() for name in files]
    return found


def is_log_name(path: str) -> bool:
    """Whether the file is named like a log of many decisions, as DECISIONS.md is."""
    return bool(_LOG_NAME.fullmatch(PurePosixPath(path).stem))


def candidate_places(paths: Iterable[str], named: str = "") -> list[str]:
    """Folders and logs that are named like decisions, or whose files are. None is inside another.

    `named` is the folder that adr-tools points to in .adr-dir.
    """
    names: defaultdict[PurePosixPath, list[str]] = defaultdict(list)
    for file in (PurePosixPath(path) for path in paths if path.lower().endswith(suffixes.ADR)):
        if not any(_FOREIGN.fullmatch(part) or _SAMPLES.fullmatch(part) for part in file.parent.parts):
            names[file.parent].append(file.name)

    def holds_adrs(folder: PurePosixPath) -> bool:
        numbered = [bool(re.match(r"(?i)adr[ _-]?\d", name)) for name in names.get(folder, ())]
        is_named = folder == PurePosixPath(named) or _FOLDER_NAME.fullmatch(folder.name)
        return bool(folder.name and (is_named or 2 * sum(numbered) > len(numbered)))

    found: set[PurePosixPath] = set()
    for folder, files in names.items():
        outermost = next(filter(holds_adrs, [*reversed(folder.parents), folder]), None)
        found.update([outermost] if outermost else (folder / name for name in files if is_log_name(name)))

    def is_copy(folder: PurePosixPath) -> bool:
        """As a documentation site keeps. The one nearest the root is the original."""
        own = set(map(str.casefold, names.get(folder, ())))
        nearer = (it for it in found if len(it.parts) < len(folder.parts))
        return len(own) >= _LEAST_COPIED and any(own <= set(map(str.casefold, names.get(it, ()))) for it in nearer)

    return sorted(str(it) for it in found if not is_copy(it))


def candidate_folders(root: Path) -> list[Path]:
    pointer = root / ".adr-dir"
    named = pointer.read_text(encoding="utf-8-sig", errors="replace").strip() if pointer.is_file() else ""
    return [root / place for place in candidate_places(repository_paths(root), named)]
