"""Reading a folder of ADRs from disk."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from .content import MAX_SCENARIO
from .draft import MAX_NAME, Draft, draft_of
from .exported import BLOCK, read_exported
from .markdown import read_markdown, split_front_matter
from .model import Adr, AdrFolder, Relation, Step, UnreadableAdr
from .plan import plan_steps
from .relations import settle_relations
from .restructured import read_restructured

_MARKDOWN = (".md", ".markdown", ".mdx", ".mdown")
_RESTRUCTURED = (".rst", ".rest")
_MAX_FILE_BYTES = 4 * 2**20
_MAX_BODY = 300_000  # More than the texts of one record can hold, so not worth parsing.
_MAX_REQUEST_BYTES = 2**20
_MAX_TEXT = 100_000
_MAX_ITEMS = 500
_SHORTER_TEXTS = {"scenario": MAX_SCENARIO} | dict.fromkeys(
    ("memory_key", "category", "decision_maker", "tags", "repo"), MAX_NAME
)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def read_text(file: Path) -> str:
    try:
        if file.stat().st_size > _MAX_FILE_BYTES:
            raise UnreadableAdr("it is larger than 4 MiB; move attachments out of it")
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UnreadableAdr(f"it is not UTF-8 (at byte {error.start}); save it as UTF-8") from error
    except OSError as error:
        raise UnreadableAdr(f"it cannot be read ({error.strerror})") from error
    if "\0" in text:
        raise UnreadableAdr("it holds NUL characters; save it as UTF-8 text")
    return text


def _read_file(file: Path, path: str, repo: str, *, has_siblings: bool) -> Draft | str:
    if _UNSTORABLE.search(path):
        raise UnreadableAdr("its name is not UTF-8; rename it")
    text = read_text(file)
    is_markdown = file.suffix.lower() in _MARKDOWN
    try:
        front_matter, body = split_front_matter(text) if is_markdown else ({}, text)
        if BLOCK in front_matter:
            return read_exported(front_matter, body, path)
        if len(body) > _MAX_BODY:
            raise UnreadableAdr(
                f"it has more than {_MAX_BODY:,} characters; split it or move attachments out"
            )
        document = read_markdown(front_matter, body) if is_markdown else read_restructured(body)
    except RecursionError as error:
        raise UnreadableAdr("it is nested too deeply to parse; flatten its lists or quotes") from error
    return draft_of(document, path, repo, has_siblings=has_siblings)


def _shown(file: Path, root: Path) -> str:
    return Path(os.path.relpath(file, root)).as_posix()


def _adr_files(start: Path, root: Path, folder: AdrFolder) -> Iterator[Path]:
    pending = [start]
    while pending:
        entry = pending.pop()
        path = _shown(entry, root)
        if entry != start and entry.name.startswith("."):
            folder.left_out.append((path, "hidden"))
        elif entry.is_symlink():
            # A link in a cloned repository could point at any file of the machine.
            folder.left_out.append((path, "a symbolic link"))
        elif entry.is_dir():
            try:
                pending += sorted(entry.iterdir(), reverse=True)
            except OSError as error:
                folder.problems.append(f"{path}: it cannot be listed ({error.strerror})")
        elif entry.is_file() and entry.suffix.lower() in _MARKDOWN + _RESTRUCTURED:
            yield entry
        else:
            folder.left_out.append((path, "not Markdown or reStructuredText"))


def _limits_passed(step: Step) -> Iterator[str]:
    for name, value in step.request.items():
        items = cast(list[object], value) if isinstance(value, list) else [value]
        limit = _SHORTER_TEXTS.get(name, _MAX_TEXT)
        texts = [item for item in items if isinstance(item, str)]
        if len(items) > _MAX_ITEMS:
            yield f"its {name} has {len(items):,} items and the limit is {_MAX_ITEMS}; split the ADR"
        if (longest := max(map(len, texts), default=0)) > limit:
            yield f"its {name} has {longest:,} characters and the limit is {limit:,}; shorten it"
        if any(map(_UNSTORABLE.search, texts)):
            yield f"its {name} holds an escaped NUL or half a surrogate pair; remove it"
    if len(json.dumps(step.request, ensure_ascii=False).encode(errors="replace")) > _MAX_REQUEST_BYTES:
        yield "its record passes 1 MiB; shorten it"


def read_adrs(path: Path, *, root: Path, repo: str) -> AdrFolder:
    """Read the ADRs at `path`, a file or a folder at any depth, in the repository at `root`.

    Nothing is raised for bad input. When `problems` is not empty, the steps must not be run.
    """
    folder = AdrFolder()
    start, root = Path(os.path.realpath(path)), Path(os.path.realpath(root))
    if not start.exists():
        return AdrFolder(problems=[f"{path}: there is no such file or folder"])
    if not start.is_relative_to(root):
        return AdrFolder(problems=[f"{path}: it is outside {root}; import it from its own repository"])

    files = list(_adr_files(start, root, folder))
    files_in = Counter(parent for file in files for parent in file.parents)
    drafts: dict[str, Draft] = {}
    for file in files:
        shown = _shown(file, root)
        try:
            draft = _read_file(file, shown, repo, has_siblings=files_in[file.parent] > 1)
        except UnreadableAdr as error:
            folder.problems.append(f"{shown}: {error}")
            continue
        if isinstance(draft, str):
            folder.left_out.append((shown, draft))
        elif (first := drafts.setdefault(draft.key, draft)) is not draft:
            folder.problems.append(
                f"{shown}: it has the same key as {first.path}; give it its own or remove it"
            )

    settled = settle_relations(list(drafts.values()), repo)
    folder.relations.extend(settled.relations)
    folder.steps.extend(plan_steps(list(drafts.values()), settled))
    folder.problems.extend(f"{step.source}: {text}" for step in folder.steps for text in _limits_passed(step))
    involving: dict[str, list[Relation]] = {draft.path: [] for draft in drafts.values()}
    for relation in settled.relations:
        involving[relation.newer].append(relation)
        involving[relation.older].append(relation)
    for draft in drafts.values():
        date = draft.record.get("valid_at", "")[:10] or None
        relations = tuple(involving[draft.path])
        folder.adrs.append(Adr(draft.title, draft.path, draft.key, draft.status.status, date, relations))
        folder.warnings.extend(f"{draft.path}: {warning}" for warning in dict.fromkeys(draft.warnings))
    return folder
