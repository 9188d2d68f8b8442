"""Reading a folder of ADRs from disk."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ...contract import limits
from ...contract.decisions import OutcomeRequest, RecordRequest, SupersedeRequest
from ...contract.memories import DeleteRequest, LinkRequest
from ...contract.parsing import parse
from ...domain.errors import ValidationFailed
from .. import suffixes
from .draft import Draft, draft_of, is_template_name
from .exported import BLOCK, read_exported
from .markdown import read_markdown, split_front_matter
from .model import Adr, AdrFolder, Relation, Step, UnreadableAdr
from .plan import plan_steps
from .relations import settle_relations
from .restructured import read_restructured

_MAX_FILE_BYTES = 4 * 2**20
_MAX_BODY = 300_000  # More than the texts of one record can hold, so not worth parsing.
_REQUESTS = {kind.op: kind for kind in (RecordRequest, OutcomeRequest, SupersedeRequest, LinkRequest, DeleteRequest)}
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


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
    if _UNDECODED_BYTE.search(path):
        raise UnreadableAdr("its name is not UTF-8; rename it")
    if is_template_name(path):
        return "a template"  # Known before it is parsed, since placeholders are seldom valid YAML.
    text = read_text(file)
    is_markdown = file.suffix.lower() in suffixes.MARKDOWN
    try:
        front_matter, body = split_front_matter(text) if is_markdown else ({}, text)
        if BLOCK in front_matter:
            return read_exported(front_matter, body, path)
        if len(body) > _MAX_BODY:
            raise UnreadableAdr(f"it has more than {_MAX_BODY:,} characters; split it or move attachments out")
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
        elif entry.is_file() and entry.suffix.lower() in suffixes.ADR:
            yield entry
        else:
            folder.left_out.append((path, "not Markdown or reStructuredText"))


def _refusals(step: Step) -> Iterator[str]:
    """What the ledger would refuse in the step, found now so that no part of the folder is imported."""
    body = {name: value for name, value in step.request.items() if name != "op"}
    try:
        parse(_REQUESTS[step.request["op"]], body)
    except ValidationFailed as error:
        yield f"the ledger cannot take it ({error})"
    if len(json.dumps(body, ensure_ascii=False).encode(errors="replace")) > limits.BODY:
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
            folder.problems.append(f"{shown}: it has the same key as {first.path}; give it its own or remove it")

    settled = settle_relations(list(drafts.values()), repo)
    folder.relations.extend(settled.relations)
    folder.steps.extend(plan_steps(list(drafts.values()), settled))
    folder.problems.extend(f"{step.source}: {text}" for step in folder.steps for text in _refusals(step))
    involving: dict[str, list[Relation]] = {draft.path: [] for draft in drafts.values()}
    for relation in settled.relations:
        involving[relation.newer].append(relation)
        involving[relation.older].append(relation)
    for draft in drafts.values():
        date = draft.record.get("valid_at", "")[:10] or None
        relations = tuple(involving[draft.path])
        texts = {name: draft.record[name] for name in ("scenario", "outcome", "reasoning", "alternatives")}
        folder.adrs.append(Adr(draft.title, draft.path, draft.key, draft.status.status, date, relations, **texts))
        folder.warnings.extend(f"{draft.path}: {warning}" for warning in dict.fromkeys(draft.warnings))
    return folder
