"""Reading the decisions in one file, apart from the repository around it."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from .. import suffixes
from ..errors import UnreadableFile
from ..markup.asciidoc import as_markdown
from ..markup.document import Document
from ..markup.front_matter import read_yaml, split_front_matter
from ..markup.markdown import read_markdown
from ..markup.restructured import read_restructured
from ..vocabulary import Vocabulary, words
from .content import decision_parts
from .disk import PICTURE, as_text
from .draft import Draft, draft_of, reason_to_leave_out
from .entries import Entry, log_entries
from .exported import BLOCK, read_exported
from .governed import stated_files, stated_rules
from .outline import Outline, outline

_MAX_BODY = 500_000  # Far more than the texts of one record can hold, so not worth parsing.


class FileDecision(NamedTuple):
    draft: Draft
    choice: str = ""  # its sections on what was decided, which may name paths
    text: str = ""  # as people wrote it


@dataclass
class FileReading:
    decisions: list[FileDecision] = field(default_factory=list[FileDecision])
    left_out: str = ""  # why it counts as no decision
    problems: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])  # a log's entries, with the cause


@contextmanager
def noting_problems(place: str, refuse: Callable[[str, str], None]) -> Generator[None]:
    try:
        yield
    except UnreadableFile as error:
        refuse(place, str(error))
    except RecursionError:
        refuse(place, "it is nested too deeply; flatten its lists or quotes")


# A gate reads two commits and the hook reads again after each edit, while most files stay the same.
@lru_cache(2_000)
def read_file(
    path: str, text: str, yaml_beside: tuple[bytes, ...], repo: str, known: Vocabulary, *, has_siblings: bool
) -> FileReading:
    suffix = PurePosixPath(path).suffix.lower()
    front_matter, body = split_front_matter(text)
    if BLOCK in front_matter:
        draft = read_exported(front_matter, body, path)
        return FileReading([FileDecision(replace(draft, rules=stated_rules(front_matter)))])
    body = PICTURE.sub("", body).replace("\xa0", " ")
    attributes, body = as_markdown(body) if suffix in suffixes.ASCIIDOC else ({}, body)
    front_matter = _fields_of(yaml_beside) | attributes | front_matter
    is_markdown = suffix not in (".rst", ".rest")
    if is_markdown and (entries := log_entries(path, body, known)):
        if stated_rules(front_matter):
            raise UnreadableFile("it holds several decisions, so its rules belong to none; give that one its own file")
        return _read_log(path, entries, repo, known)
    if len(body) > _MAX_BODY:
        raise UnreadableFile(f"it has more than {_MAX_BODY:,} characters; split it or move attachments out")
    document = (read_markdown if is_markdown else read_restructured)(front_matter, body)
    parsed = outline(document, known)
    if reason := reason_to_leave_out(path, parsed, has_siblings=has_siblings):
        return FileReading(left_out=reason)
    draft = draft_of(parsed, path, repo, body, document.labels)
    return FileReading([_written(draft, document, parsed, PICTURE.sub("", text))])


def _read_log(path: str, entries: list[Entry], repo: str, known: Vocabulary) -> FileReading:
    read = FileReading()
    for entry in entries:
        with noting_problems(f"{path}#{entry.anchor}", lambda place, cause: read.problems.append((place, cause))):
            document = read_markdown(entry.fields, f"# {entry.title}\n\n{entry.body}")
            parsed = outline(document, known)
            if len(parsed.values("status")) > 1:  # Its own outranks that of the heading above it.
                parsed.fields[:] = [it for it in parsed.fields if it.label != "status" or "status" not in entry.fields]
            labels = (words(entry.source.partition("\n")[0]),)  # as a link to its heading spells it
            draft = draft_of(replace(parsed, number=entry.number), path, repo, entry.body, labels, entry.anchor)
            read.decisions.append(_written(draft, document, parsed, entry.source))
    return read


def _written(draft: Draft, document: Document, parsed: Outline, text: str) -> FileDecision:
    draft.files, draft.rules = stated_files(document.front_matter), stated_rules(document.front_matter)
    return FileDecision(draft, "\n\n".join(part.text for part in decision_parts(parsed)), text)


def _fields_of(yaml_files: tuple[bytes, ...]) -> dict[str, Any]:
    """Those of the first that has a status."""
    for fields in (read_yaml(as_text(it)) for it in yaml_files if len(it) < _MAX_BODY):
        if any(name.lower() == "status" and isinstance(value, str) for name, value in fields.items()):
            return fields
    return {}
