"""An ADR's fields, such as its status and date, in each way that people write them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, cast

from ..dates import DATE
from ..markup.document import Passage, join, labelled
from ..markup.markdown import inline_passage
from ..vocabulary import Vocabulary, split_label

# A line that opens a new statement, as opposed to one where wrapped prose happens to continue.
_STATEMENT = re.compile(
    r"(Part(ly|ially) )?([Ss]uper[sc]ee?des|Super[sc]ee?ded|Amend(s|ed)|Replace[sd]|Accepted|Deprecated)\b"
)
_UNFINISHED = re.compile(r"\b(is|are|was|were|be|been|being|not|never|or|as|if|when|until|marked|to)$")
_ENDED = r"(?:super[sc]ee?ded|deprecated|obsolete|withdrawn|retired)"
_NOTICE = re.compile(
    r"\W*+(?:(?:note|warning|update|important|caution)\W++)?(?P<text>"
    rf"this (?:adr|decision|record|document|proposal) (?:is|was|has been) (?:now )?(?:{_ENDED}|replaced|rejected)\b"
    rf"|{_ENDED}(?:\s*[.:!(–—]| in favou?r of |(?: on| as of| since)? \d)|super[sc]ee?ded by\b)",
    re.I,
)
# A line of a template that was left open, or answered with no.
_UNSET = re.compile(r"^[\w ]{1,20}:\s*+(?:no|false|none|n/a|[–—-]|)\.?$", re.I)
_SHORT_LINE = 80
_FRONT_MATTER_GROUPS = ("adr", "meta", "metadata", "params", "extra")


class Field(NamedTuple):
    name: str
    label: str
    value: Passage


def statements(passage: Passage, known: Vocabulary) -> Iterator[Passage]:
    """Split a paragraph where its lines are separate fields or claims."""
    start = offset = 0
    for before, line in pairwise(passage.text.split("\n")):
        offset += len(before) + 1
        label = split_label(line)[0]
        is_field = label[:1].isupper() or known.field(label or DATE.sub("", line))
        if is_field or (_STATEMENT.match(line) and not _UNFINISHED.search(before)):
            yield passage.cut(start, offset - 1)
            start = offset
    yield passage.cut(start)


def _lines(passage: Passage, known: Vocabulary) -> Iterator[Passage]:
    """One `Label: value` at a time, though a table's labels may run across and a line may hold several."""
    names = [known.field(column) for column in passage.columns]
    if names and sum(map(bool, names)) >= min(2, len(names)):
        cells = {} if passage.text.startswith(passage.columns[0]) else dict(zip(names, passage.cells, strict=False))
        if "status" in cells and "date" in cells:  # In a history, each date belongs to the status beside it.
            cells["status"] = join([cells["status"], cells.pop("date")], " ")
        yield from (labelled(passage.columns[names.index(name)], cell) for name, cell in cells.items() if name)
        return
    for line in statements(passage, known):
        start = 0
        for gap in re.finditer(r"([|·•,;/])\s(?=([\w ]{1,20})[:：])", line.text):
            if gap[1] in "|·•" or known.field(gap[2]):
                yield line.cut(start, gap.start())
                start = gap.end()
        yield line.cut(start)


def _label(line: Passage, bold: str, known: Vocabulary) -> tuple[str, int]:
    """Without a colon, a label is in bold, stands before a date or stands alone."""
    before_date = line.text[: date.start()] if (date := DATE.search(line.text)) else ""
    plain = [(text, len(text)) for text in (bold, before_date, line.text) if line.text.startswith(text)]
    return next((found for found in (split_label(line.text), *plain) if known.field(found[0])), ("", 0))


def _unlabelled(line: Passage, known: Vocabulary) -> Iterator[Field]:
    """A date or a status that needs no label: "Accepted, 2024-05-01", or "This ADR is deprecated. See…"."""
    undated = DATE.sub("", line.text).strip()
    status, rest = known.status_opening(undated)
    if line.text and not undated:
        yield Field("created", "", line)
    elif (
        status
        and rest in ("", "on")
        and known.role(undated) != "proposal"
        and not re.match(r"(?i)it |this is ", undated)
    ):
        yield Field("banner", "", line)
    elif line.kind == "paragraph" and (notice := _NOTICE.match(line.text)):
        yield Field("banner", "", line.cut(notice.start("text")))


def fields_in(passages: Sequence[Passage], known: Vocabulary, heading: str = "") -> Iterator[Field]:
    """The `Label: value` lines. Under a heading that names a field, the other lines are its values."""
    default = known.field(heading)
    blank: Field | None = None  # a label whose value may stand below it
    for passage in passages:
        if any(link.target.startswith("#") and link.end - link.start == len(passage.text) for link in passage.links):
            continue  # An entry in a table of contents.
        for line in _lines(passage, known):
            label, value_start = _label(line, passage.bold_opening, known)
            name = known.field(label)
            is_status = ":" not in line.text if name == "relation" else known.status_stated(label)
            is_short = len(line.text) < _SHORT_LINE
            if name and not (is_status and default == "status"):
                found = Field(name, label, line.cut(value_start))
                blank = None if found.value.text else found
                yield found
                yield from _unlabelled(line, known) if is_status else ()
            elif blank and line.kind == "paragraph" and blank.name in ("status", "date", "relation") and is_short:
                yield blank._replace(value=line)
                blank = None
            elif blank and line.kind in ("item", "nested") and line.kind != blank.value.kind:
                yield blank._replace(value=line)
            else:
                blank = None
                # "Accepted:" that opens a status section is the status, with its details below.
                if (default and passage is passages[0] and line.text.endswith(":")) or not _UNSET.match(line.text):
                    yield from [Field(default, heading, line)] if default else _unlabelled(line, known)


def texts_of(value: object) -> list[str]:
    texts: list[object] = []
    for item in cast(list[object], value) if isinstance(value, list) else [value]:
        # YAML reads `{to be filled in}` as a map with one key and no value.
        entries = cast(dict[object, object], item if isinstance(item, dict) else {"": item})
        texts += (entry or name for name, entry in entries.items())
    return [str(text) for text in texts if not isinstance(text, list | dict)]


def front_matter_fields(front_matter: dict[str, object], known: Vocabulary) -> Iterator[Field]:
    for group in (front_matter, *map(front_matter.get, _FRONT_MATTER_GROUPS)):
        for key, value in cast(dict[str, object], group).items() if isinstance(group, dict) else ():
            label = re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", key)
            if (name := known.field(label)) and name != "title":
                yield Field(name, label, join(map(inline_passage, texts_of(value)), ", "))
