"""Reading the decisions in a set of files: a folder on disk, or the same files at a Git commit."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import partial
from pathlib import Path, PurePosixPath

from ...contract import limits
from .. import suffixes
from ..dates import Order, orders_shown
from ..errors import UnreadableFile
from ..markup.front_matter import split_front_matter
from ..vocabulary import USUAL, Vocabulary
from .discovery import candidate_folders, repository_paths
from .disk import DiskFiles, as_text, read_bytes
from .draft import Draft, is_template_name, own_name, settle_date
from .entries import is_plainly_a_log
from .file import FileDecision, noting_problems, read_file
from .governed import RepositoryFiles
from .model import AdrFolder
from .plan import check_draft, planned

_YAML = (".yaml", ".yml")


def read_text(file: Path) -> str:
    return as_text(read_bytes(file))


class _Reader:
    def __init__(self, files: Mapping[str, bytes], tree: RepositoryFiles, repo: str, known: Vocabulary) -> None:
        self.files, self.tree, self.repo, self.known = files, tree, repo, known
        self.folder = AdrFolder()
        self.drafts: dict[str, Draft] = {}
        self._yaml_in: defaultdict[PurePosixPath, list[PurePosixPath]] = defaultdict(list)
        for file in (PurePosixPath(path) for path in sorted(files) if path.lower().endswith(_YAML)):
            self._yaml_in[file.parent].append(file)

    def read_all(self) -> None:
        paths = sorted(self.files, key=PurePosixPath)
        texts = [path for path in paths if path.lower().endswith(suffixes.ADR)]
        files_in = Counter(parent for path in texts for parent in PurePosixPath(path).parents)
        for path in paths:
            if path.lower().endswith(_YAML):
                self.folder.left_out.append((path, "YAML, which is read only for an ADR beside it"))
            elif not path.lower().endswith(suffixes.ADR):
                self.folder.left_out.append((path, "not Markdown, reStructuredText or AsciiDoc"))
            else:
                with noting_problems(path, self.folder.refuse):
                    if reason := self._read(path, has_siblings=files_in[PurePosixPath(path).parent] > 1):
                        self.folder.left_out.append((path, reason))

    def _read(self, path: str, *, has_siblings: bool) -> str:
        """Adds the file's decisions, or returns the reason to leave the file out."""
        if re.search("[\udc80-\udcff]", path):
            raise UnreadableFile("its name is not UTF-8; rename it")
        if is_template_name(path):
            return "a template"
        beside = self._yaml_beside(PurePosixPath(path))
        read = read_file(path, as_text(self.files[path]), beside, self.repo, self.known, has_siblings=has_siblings)
        for place, cause in read.problems:
            self.folder.refuse(place, cause)
        for stated in read.decisions:
            with noting_problems(stated.draft.path, self.folder.refuse):
                self._add(stated)
        return read.left_out

    def _add(self, stated: FileDecision) -> None:
        draft = deepcopy(stated.draft)  # the original stays in the cache
        named = self.tree.named_in(stated.choice, draft.file)[: limits.LIST // 2]
        draft.files = list(dict.fromkeys(draft.files + named))
        check_draft(draft)
        if (first := self.drafts.setdefault(draft.key, draft)) is not draft:
            raise UnreadableFile(f"it has the same key as {first.path}; give it its own or remove it")
        if not draft.is_exported:
            self.folder.texts[draft.key] = stated.text

    def _yaml_beside(self, file: PurePosixPath) -> tuple[bytes, ...]:
        """That which has the ADR's name, and then any that shares the ADR's own folder."""
        has_own_folder = own_name(str(file)) != file.stem
        nearest_first = sorted(self._yaml_in[file.parent], key=lambda beside: beside.stem != file.stem)
        return tuple(self.files[str(it)] for it in nearest_first if has_own_folder or it.stem == file.stem)


def _settle_dates(drafts: list[Draft], order: Order | None) -> None:
    """Without `order`, the nearest folder with a date such as 28/02/2021 gives it, if all of its dates agree."""
    shown: defaultdict[PurePosixPath, set[Order]] = defaultdict(set)
    for draft in drafts:
        orders = orders_shown(text for texts in draft.dates for text in texts)
        for parent in PurePosixPath(draft.path).parents:
            shown[parent] |= orders
    for draft in drafts:
        nearest = next(filter(None, map(shown.get, PurePosixPath(draft.path).parents)), set[Order]())
        settle_date(draft, order or (min(nearest) if len(nearest) == 1 else None))


def read_drafts(
    files: Mapping[str, bytes],
    all_paths: Callable[[], Iterable[str]],
    *,
    repo: str,
    known: Vocabulary = USUAL,
    order: Order | None = None,
) -> tuple[list[Draft], AdrFolder]:
    """The decisions in `files`, by paths from the repository's root, and what was left out or could not be read.

    `all_paths` lists the whole repository, for the paths that a decision names. Nothing is raised for bad input.
    """
    reader = _Reader(files, RepositoryFiles(all_paths), repo, known)
    if isinstance(files, DiskFiles):
        reader.folder.left_out.extend(files.left_out)
        for path, cause in files.unlisted.items():
            reader.folder.refuse(path, cause)
    reader.read_all()
    reader.folder.left_out.sort(key=lambda it: PurePosixPath(it[0]))
    _settle_dates(drafts := list(reader.drafts.values()), order)
    return drafts, reader.folder


def read_adrs(path: Path, *, root: Path, repo: str, known: Vocabulary = USUAL, order: Order | None = None) -> AdrFolder:
    """Read the ADRs at `path`, a file or a folder at any depth, in the repository at `root`."""
    start, root = Path(os.path.realpath(path)), Path(os.path.realpath(root))
    if not start.exists():
        return AdrFolder(problems=[f"{path}: there is no such file or folder"])
    if not start.is_relative_to(root):
        return AdrFolder(problems=[f"{path}: it is outside {root}; import it from its own repository"])
    beside = [it for it in start.parent.iterdir() if it.suffix.lower() in _YAML] if start.is_file() else []
    files = DiskFiles(
        root, [start, *(it for it in beside if it.stem == start.stem or own_name(str(start)) != start.stem)]
    )
    drafts, folder = read_drafts(files, partial(repository_paths, root), repo=repo, known=known, order=order)
    return planned(drafts, repo, folder)


def find_decisions(root: Path, known: Vocabulary) -> tuple[list[Path], list[Path]]:
    """The folders and logs that hold decisions, the fullest first, and the files that may be only about them."""
    counts = {it: len(read_adrs(it, root=root, repo="", known=known).adrs) for it in candidate_folders(root)}
    found = sorted(filter(counts.get, counts), key=lambda it: -counts[it])
    has_folder = any(map(Path.is_dir, found))

    def is_log(file: Path) -> bool:
        # Beside a folder of ADRs, docs/decisions.md may be a page of the manual, and DECISIONS.md hardly is.
        stands_out = not has_folder or file.parent == root or file.stem.isupper() or "log" in file.stem.lower()
        is_named = "decision" in file.stem.lower() and stands_out
        return is_named or is_plainly_a_log(split_front_matter(read_text(file))[1], known)

    doubtful = [it for it in found if it.is_file() and not is_log(it)]
    return [it for it in found if it not in doubtful], doubtful
