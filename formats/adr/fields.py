"""An ADR's fields, such as its status and date, in each way that people write them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

from .dates import DATE
from .document import Passage, join, labelled
from .markdown import inline_passage
from .vocabulary import field_named, role_named, split_label, status_opening

# A line that opens a new statement, as opposed to one where wrapped prose happens to continue.
_STATEMENT = re.compile(
    r"(Part(ly|ially) )?([Ss]uper[sc]ee?des|Super[sc]ee?ded|Amend(s|ed)|Replace[sd]|Accepted|Deprecated)\b"
)
_UNFINISHED = re.compile(r"\b(is|are|was|were|be|been|being|not|never|or|as|if|when|until|marked|to)$")
_ENDED = r"(?:super[sc]ee?ded|deprecated|obsolete|withdrawn|retired)"
_NOTICE = re.compile(
    r"\W*+(?:(?:note|warning|update|important)\W++)?(?P<text>"
    rf"this (?:adr|decision|record|document) (?:is|was|has been) (?:now )?(?:{_ENDED}|replaced|rejected)\b"
    rf"|{_ENDED}(?:\s*[.:!(–—]| in favou?r of |(?: on| as of| since)? \d)|super[sc]ee?ded by\b)",
    re.I,
)
# A line of a template that was left open, or answered with no.
_UNSET = re.compile(r"^[\w ]{1,20}:\s*+(?:no|false|none|n/a|[–—-]|)\.?$", re.I)
_SHORT_LINE = 80
_FRONT_MATTER_GROUPS = ("adr", "meta", "metadata", "params", "extra")


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    value: Passage

    @property
    def statement(self) -> Passage:
        """Only a label such as "Supersedes" is part of what a field says."""
        return labelled(self.label, self.value) if self.name == "relation" else self.value


def statements(passage: Passage) -> Iterator[Passage]:
    """Split a paragraph where its lines are separate fields or claims."""
    start = offset = 0
    for before, line in pairwise(passage.text.split("\n")):
        offset += len(before) + 1
        label = split_label(line)[0]
        is_field = bool(label) and (label[0].isupper() or field_named(label) is not None)
        if is_field or (_STATEMENT.match(line) and not _UNFINISHED.search(before)):
            yield passage.cut(start, offset - 1)
            start = offset
    yield passage.cut(start)


def _lines(passage: Passage) -> Iterator[Passage]:
    """The passage's statements, where several may share a line: "Status: Accepted | Date: 2024-05-01"."""
    for line in statements(passage):
        start = 0
        for gap in re.finditer(r"([|·•,;])\s(?=([\w ]{1,20}):)", line.text):
            if gap[1] not in ",;" or field_named(gap[2]):
                yield line.cut(start, gap.start())
                start = gap.end()
        yield line.cut(start)


def _is_value_below(label: Field, line: Passage) -> bool:
    if line.kind != "paragraph":
        return line.kind != label.value.kind and line.kind != "row"
    return label.name in ("status", "date", "relation") and len(line.text) < _SHORT_LINE


def _unlabelled(line: Passage) -> Iterator[Field]:
    """A date or a status that needs no label: "Accepted, 2024-05-01", or "This ADR is deprecated. See…"."""
    undated = DATE.sub("", line.text).strip()
    status, rest = status_opening(undated)
    if line.text and not undated:
        yield Field("created", "", line)
    elif status and rest in ("", "on") and not role_named(undated) and not re.match(r"(?i)it |this is ", undated):
        yield Field("banner", "", line)
    elif line.kind == "paragraph" and (notice := _NOTICE.match(line.text)):
        yield Field("banner", "", line.cut(notice.start("text")))


def fields_in(passages: Sequence[Passage], heading: str = "") -> Iterator[Field]:
    """The `Label: value` lines. Under a heading that names a field, the other lines are its values."""
    default = field_named(heading)
    open_label: Field | None = None
    for passage in passages:
        if any(link.target.startswith("#") and link.end - link.start == len(passage.text) for link in passage.links):
            continue  # An entry in a table of contents.
        for line in _lines(passage):
            label, value_start = split_label(line.text)
            if not field_named(label):
                # Without a colon, a label is in bold or stands alone.
                bold = passage.bold_opening
                label = bold if bold and line.text.startswith(bold) else line.text
                value_start = len(label)
                if default == "status" and field_named(label) == "relation":
                    label = ""
            if name := field_named(label):
                found = Field(name, label, line.cut(value_start))
                open_label = None if found.value.text else found
                yield found
                if name == "relation" and line.text == label:
                    yield from _unlabelled(line)
            elif open_label and _is_value_below(open_label, line):
                yield Field(open_label.name, open_label.label, line)
                open_label = None if line.kind == "paragraph" else open_label
            else:
                open_label = None
                # "Accepted:" that opens a status section is the status, with its details below.
                is_first = default and passage is passages[0] and line.text.endswith(":")
                if is_first or not _UNSET.match(line.text):
                    yield from [Field(default, heading, line)] if default else _unlabelled(line)


def _texts(value: object) -> list[str]:
    texts: list[object] = []
    for item in cast(list[object], value) if isinstance(value, list) else [value]:
        # YAML reads `{to be filled in}` as a map with one key and no value.
        entries = cast(dict[object, object], item if isinstance(item, dict) else {"": item})
        texts += (entry or name for name, entry in entries.items())
    return [str(text) for text in texts if not isinstance(text, list | dict)]


def front_matter_fields(front_matter: dict[str, object]) -> Iterator[Field]:
    for group in (front_matter, *map(front_matter.get, _FRONT_MATTER_GROUPS)):
        for label, value in cast(dict[str, object], group).items() if isinstance(group, dict) else ():
            if (name := field_named(label)) and name != "title":
                label = re.sub(r"[_-]|(?<=d)(?=By)", " ", label)
                yield Field(name, label, join(map(inline_passage, _texts(value)), ", "))
