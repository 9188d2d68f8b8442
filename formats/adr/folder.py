"""Reading a folder of ADRs from disk."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from ...contract import limits
from .. import suffixes
from ..dates import Order, orders_shown
from ..errors import UnreadableFile
from ..markup.asciidoc import as_markdown
from ..markup.front_matter import read_yaml, split_front_matter
from ..markup.markdown import read_markdown
from ..markup.restructured import read_restructured
from ..vocabulary import USUAL, Vocabulary
from .content import decision_parts
from .draft import Draft, draft_of, is_template_name, own_name, reason_to_leave_out, settle_date
from .exported import BLOCK, read_exported
from .fields import texts_of
from .governed import RepositoryFiles
from .model import AdrFolder
from .outline import outline
from .plan import check_draft, planned

PICTURE = re.compile(r"data:[\w.+-]+/[\w.+-]+;base64,[\w+/=]*")
_MAX_FILE_BYTES, _MAX_TEXT = 64 << 20, 4 << 20
_MAX_BODY = 500_000  # Far more than the texts of one record can hold, so not worth parsing.


def read_text(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig") if file.stat().st_size <= _MAX_FILE_BYTES else None
    except UnicodeDecodeError as error:
        raise UnreadableFile(f"it is not UTF-8 (at byte {error.start}); save it as UTF-8") from error
    except OSError as error:
        raise UnreadableFile(f"it cannot be read ({error.strerror})") from error
    if text is None or len(PICTURE.sub("", text)) > _MAX_TEXT:
        raise UnreadableFile("it is larger than 4 MiB, or 64 MiB with its pictures; move attachments out of it")
    if "\0" in text:
        raise UnreadableFile("it holds NUL characters; save it as UTF-8 text")
    return text


def _yaml_files(folder: Path) -> list[Path]:
    return [it for it in sorted(folder.iterdir()) if it.suffix.lower() in (".yaml", ".yml") and not it.is_symlink()]


def _fields_beside(file: Path, yaml_files: list[Path]) -> dict[str, Any]:
    """Those of a YAML file with a status that has the ADR's name, or that shares the ADR's own folder."""
    has_own_folder = own_name(file.as_posix()) != file.stem
    for beside in sorted(yaml_files, key=lambda beside: beside.stem != file.stem):
        if (has_own_folder or beside.stem == file.stem) and beside.is_file() and beside.stat().st_size < _MAX_BODY:
            fields = read_yaml(read_text(beside))
            if any(name.lower() == "status" and isinstance(value, str) for name, value in fields.items()):
                return fields
    return {}


class _Reader:
    def __init__(self, root: Path, repo: str, known: Vocabulary) -> None:
        self.root, self.repo, self.known = root, repo, known
        self.folder = AdrFolder()
        self._yaml_files = cache(_yaml_files)
        self._repository = RepositoryFiles(root)

    def shown(self, file: Path) -> str:
        return file.relative_to(self.root).as_posix()

    def files(self, start: Path) -> Iterator[Path]:
        pending = [start]
        while pending:
            entry = pending.pop()
            if entry != start and entry.name.startswith("."):
                self.folder.left_out.append((self.shown(entry), "hidden"))
            elif entry.is_symlink():
                # A link in a cloned repository could point at any file of the machine.
                self.folder.left_out.append((self.shown(entry), "a symbolic link"))
            elif entry.is_dir():
                try:
                    pending += sorted(entry.iterdir(), reverse=True)
                except OSError as error:
                    self.folder.problems.append(f"{self.shown(entry)}: it cannot be listed ({error.strerror})")
            elif entry.is_file() and entry.suffix.lower() in suffixes.ADR:
                yield entry
            elif entry.suffix.lower() in (".yaml", ".yml"):
                self.folder.left_out.append((self.shown(entry), "YAML, which is read only for an ADR beside it"))
            else:
                self.folder.left_out.append((self.shown(entry), "not Markdown, reStructuredText or AsciiDoc"))

    def read(self, file: Path, *, has_siblings: bool) -> Draft | str:
        """The file's decision, or the reason to leave the file out."""
        path, suffix = self.shown(file), file.suffix.lower()
        if re.search("[\udc80-\udcff]", path):
            raise UnreadableFile("its name is not UTF-8; rename it")
        if is_template_name(path):
            return "a template"
        text = read_text(file)
        front_matter, body = split_front_matter(text)
        if BLOCK in front_matter:
            return read_exported(front_matter, body, path)
        if len(body := PICTURE.sub("", body).replace("\xa0", " ")) > _MAX_BODY:
            raise UnreadableFile(f"it has more than {_MAX_BODY:,} characters; split it or move attachments out")
        attributes, body = as_markdown(body) if suffix in suffixes.ASCIIDOC else ({}, body)
        front_matter = _fields_beside(file, self._yaml_files(file.parent)) | attributes | front_matter
        document = (read_restructured if suffix in (".rst", ".rest") else read_markdown)(front_matter, body)
        parsed = outline(document, self.known)
        if reason := reason_to_leave_out(path, parsed, has_siblings=has_siblings):
            return reason
        draft = draft_of(parsed, path, self.repo, body, document.labels)
        stated = [
            it.strip() for said in texts_of(front_matter.get("files", [])) for it in re.split(r",(?![^{]*\})", said)
        ]
        named = self._repository.named_in("\n\n".join(part.text for part in decision_parts(parsed)), path)
        draft.files = list(dict.fromkeys([*filter(None, stated), *named[: limits.LIST // 2]]))
        self.folder.texts[draft.key] = PICTURE.sub("", text)
        return draft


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


def read_adrs(path: Path, *, root: Path, repo: str, known: Vocabulary = USUAL, order: Order | None = None) -> AdrFolder:
    """Read the ADRs at `path`, a file or a folder at any depth, in the repository at `root`.

    Nothing is raised for bad input. A bad file is named in `problems`, and the steps leave it out.
    """
    start, root = Path(os.path.realpath(path)), Path(os.path.realpath(root))
    if not start.exists():
        return AdrFolder(problems=[f"{path}: there is no such file or folder"])
    if not start.is_relative_to(root):
        return AdrFolder(problems=[f"{path}: it is outside {root}; import it from its own repository"])

    reader = _Reader(root, repo, known)
    folder, files = reader.folder, list(reader.files(start))
    files_in = Counter(parent for file in files for parent in file.parents)
    by_key: dict[str, Draft] = {}
    for file in files:
        try:
            draft = reader.read(file, has_siblings=files_in[file.parent] > 1)
            if isinstance(draft, str):
                folder.left_out.append((reader.shown(file), draft))
                continue
            check_draft(draft)
            if (first := by_key.setdefault(draft.key, draft)) is not draft:
                raise UnreadableFile(f"it has the same key as {first.path}; give it its own or remove it")
        except UnreadableFile as error:
            folder.problems.append(f"{reader.shown(file)}: {error}")
        except RecursionError:
            folder.problems.append(f"{reader.shown(file)}: it is nested too deeply; flatten its lists or quotes")

    _settle_dates(list(by_key.values()), order)
    return planned(list(by_key.values()), repo, folder)
