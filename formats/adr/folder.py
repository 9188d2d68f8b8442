"""Reading the decisions in a set of files: a folder on disk, or the same files at a Git commit."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from ...contract import limits
from .. import suffixes
from ..dates import Order, orders_shown
from ..errors import UnreadableFile
from ..markup.asciidoc import as_markdown
from ..markup.document import Document
from ..markup.front_matter import read_yaml, split_front_matter
from ..markup.markdown import read_markdown
from ..markup.restructured import read_restructured
from ..vocabulary import USUAL, Vocabulary, words
from .content import decision_parts
from .discovery import candidate_folders, repository_paths
from .disk import PICTURE, DiskFiles, as_text, read_bytes
from .draft import Draft, draft_of, is_template_name, own_name, reason_to_leave_out, settle_date
from .entries import Entry, is_plainly_a_log, log_entries
from .exported import BLOCK, read_exported
from .governed import RepositoryFiles, stated_files, stated_rules
from .model import AdrFolder
from .outline import Outline, outline
from .plan import check_draft, planned

_MAX_BODY = 500_000  # Far more than the texts of one record can hold, so not worth parsing.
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
                with self._noting_problems(path):
                    if reason := self._read(path, has_siblings=files_in[PurePosixPath(path).parent] > 1):
                        self.folder.left_out.append((path, reason))

    @contextmanager
    def _noting_problems(self, path: str) -> Generator[None]:
        try:
            yield
        except UnreadableFile as error:
            self.folder.refuse(path, str(error))
        except RecursionError:
            self.folder.refuse(path, "it is nested too deeply; flatten its lists or quotes")

    def _read(self, path: str, *, has_siblings: bool) -> str | None:
        """Adds the file's decisions, or returns the reason to leave the file out."""
        suffix = PurePosixPath(path).suffix.lower()
        if re.search("[\udc80-\udcff]", path):
            raise UnreadableFile("its name is not UTF-8; rename it")
        if is_template_name(path):
            return "a template"
        text = as_text(self.files[path])
        front_matter, body = split_front_matter(text)
        if BLOCK in front_matter:
            draft = read_exported(front_matter, body, path)
            draft.rules = stated_rules(front_matter)
            return self._add(draft)
        body = PICTURE.sub("", body).replace("\xa0", " ")
        attributes, body = as_markdown(body) if suffix in suffixes.ASCIIDOC else ({}, body)
        front_matter = self._fields_beside(PurePosixPath(path)) | attributes | front_matter
        is_markdown = suffix not in (".rst", ".rest")
        if is_markdown and (entries := log_entries(path, body, self.known)):
            return self._add_entries(path, entries, front_matter)
        if len(body) > _MAX_BODY:
            raise UnreadableFile(f"it has more than {_MAX_BODY:,} characters; split it or move attachments out")
        document = (read_markdown if is_markdown else read_restructured)(front_matter, body)
        parsed = outline(document, self.known)
        if reason := reason_to_leave_out(path, parsed, has_siblings=has_siblings):
            return reason
        draft = draft_of(parsed, path, self.repo, body, document.labels)
        return self._add_written(draft, document, parsed, PICTURE.sub("", text))

    def _add_entries(self, path: str, entries: list[Entry], front_matter: dict[str, Any]) -> None:
        if stated_rules(front_matter):
            raise UnreadableFile("it holds several decisions, so its rules belong to none; give that one its own file")
        for entry in entries:
            with self._noting_problems(f"{path}#{entry.anchor}"):
                document = read_markdown(entry.fields, f"# {entry.title}\n\n{entry.body}")
                parsed = outline(document, self.known)
                if len(parsed.values("status")) > 1:  # Its own outranks that of the heading above it.
                    parsed.fields[:] = [
                        it for it in parsed.fields if it.label != "status" or "status" not in entry.fields
                    ]
                labels = (words(entry.source.partition("\n")[0]),)  # as a link to its heading spells it
                draft = draft_of(
                    replace(parsed, number=entry.number), path, self.repo, entry.body, labels, entry.anchor
                )
                self._add_written(draft, document, parsed, entry.source)

    def _add_written(self, draft: Draft, document: Document, parsed: Outline, text: str) -> None:
        named = self.tree.named_in("\n\n".join(part.text for part in decision_parts(parsed)), draft.file)
        draft.files = list(dict.fromkeys([*stated_files(document.front_matter), *named[: limits.LIST // 2]]))
        draft.rules = stated_rules(document.front_matter)
        self._add(draft)
        self.folder.texts[draft.key] = text

    def _add(self, draft: Draft) -> None:
        check_draft(draft)
        if (first := self.drafts.setdefault(draft.key, draft)) is not draft:
            raise UnreadableFile(f"it has the same key as {first.path}; give it its own or remove it")

    def _fields_beside(self, file: PurePosixPath) -> dict[str, Any]:
        """Those of a YAML file with a status that has the ADR's name, or that shares the ADR's own folder."""
        has_own_folder = own_name(str(file)) != file.stem
        for beside in sorted(self._yaml_in[file.parent], key=lambda beside: beside.stem != file.stem):
            if (has_own_folder or beside.stem == file.stem) and len(content := self.files[str(beside)]) < _MAX_BODY:
                fields = read_yaml(as_text(content))
                if any(name.lower() == "status" and isinstance(value, str) for name, value in fields.items()):
                    return fields
        return {}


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
