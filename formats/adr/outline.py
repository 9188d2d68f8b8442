"""Which part of a document is its title, its fields, its context, its decision and so on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import cast

from .document import Document, Passage, Section, join, labelled, trim_blank_lines
from .markdown import inline_passage
from .vocabulary import Role, field_named, role_named, split_label

# A line that opens a new statement, as opposed to one where wrapped prose happens to continue.
_STATEMENT = re.compile(
    r"(Part(ly|ially) )?([Ss]uper[sc]ee?des|Super[sc]ee?ded|Amend(s|ed)|Replace[sd]|Accepted|Deprecated)\b"
)
_UNFINISHED = re.compile(r"\b(is|are|was|were|be|been|being|not|never|or|as|if|when|until|marked|to)$")
_TITLE_NUMBER = re.compile(
    r"\[?(?:ADR|Decision(?: Record)?)[\s_#:-]*(\d+)\]?(?:[\s.:)–—-]+|$)"
    r"|(\d{1,5})(?:[.:)]\s+|\s+[–—-]\s+)|(0\d+)[\s-]+",
    re.I,
)
_SHORT_LINE = 80
_MAY_NEST: tuple[Role, ...] = ("decision", "options", "reasons")


@dataclass
class Part:
    """A section with the subsections that belong to it."""

    role: Role | None
    head: Section
    children: list[Section] = field(default_factory=list[Section])

    @property
    def text(self) -> str:
        pieces = [self.head.body, *(text for c in self.children for text in (c.heading_source, c.body))]
        return "\n\n".join(piece for piece in pieces if piece)

    @property
    def passages(self) -> list[Passage]:
        return [passage for section in (self.head, *self.children) for passage in section.passages]


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    value: Passage


@dataclass(frozen=True)
class Outline:
    title: str
    number: int | None
    opening: Part
    parts: list[Part]
    fields: list[Field]

    def having(self, role: Role) -> list[Part]:
        return [part for part in self.parts if part.role == role]

    def values(self, name: str) -> list[Passage]:
        return [found.value for found in self.fields if found.name == name and found.value.text.strip()]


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
        for bar in re.finditer(r"[|·•]\s(?=[\w ]{1,20}:)", line.text):
            yield line.cut(start, bar.start())
            start = bar.end()
        yield line.cut(start)


def _is_value_below(label: Field, line: Passage) -> bool:
    if line.kind != "paragraph":
        return line.kind != label.value.kind and line.kind != "row"
    return label.name in ("status", "date", "relation") and len(line.text) < _SHORT_LINE


def _fields_in(part: Part, default: str | None) -> Iterator[Field]:
    """The part's `Label: value` lines. Other lines are values of the field `default`."""
    open_label: Field | None = None
    for passage in part.passages:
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
            elif open_label and _is_value_below(open_label, line):
                yield Field(open_label.name, open_label.label, line)
                open_label = None if line.kind == "paragraph" else open_label
            else:
                open_label = None
                if default:
                    yield Field(default, part.head.title, line)


def front_matter_fields(front_matter: dict[str, object]) -> Iterator[Field]:
    for label, value in front_matter.items():
        if name := field_named(label):
            items = cast(list[object], value) if isinstance(value, list) else [value]
            texts = [inline_passage(item) for item in items if isinstance(item, str)]
            yield Field(name, re.sub(r"[_-]|(?<=d)(?=By)", " ", label), join(texts, ", "))


def _role(section: Section) -> Role | None:
    """The role that a heading names. "Decision: use Postgres" also carries the section's first words."""
    role = role_named(section.title) or ("fields" if field_named(section.title) else None)
    label, value_start = split_label(section.title)
    if role is None and label:
        role = role_named(label) or ("fields" if field_named(label) else None)
        if role not in ("status", "fields", "decision", "context"):
            return None
        value = inline_passage(section.heading_source.split("\n")[0].partition(":")[2].strip())
        section.passages.insert(0, value)
        section.body = f"{section.title[value_start:]}\n\n{section.body}".strip()
        section.title = label
    return role


def _parts(sections: list[Section]) -> list[Part]:
    parts: list[Part] = []
    enclosing: list[Part] = []
    for section in sections:
        while enclosing and enclosing[-1].head.level >= section.level:
            enclosing.pop()
        parent = enclosing[-1] if enclosing else None
        if parent is None or parent.role in ("status", "fields"):
            role = _role(section)
        else:
            role = role_named(section.title)
            is_own_part = role in _MAY_NEST or (parent.role is None and parent.head is sections[0])
            if not is_own_part or (parent.role == "options" and role != "decision"):
                role = None
        if parent and role in (None, parent.role):
            parent.children.append(section)
        else:
            parts.append(Part(role, section))
            enclosing.append(parts[-1])
    return parts


def _labelled_parts(opening: Section) -> list[Part]:
    """Sections of a file that marks them with "**Decision:**" in place of headings."""
    lines = opening.body.split("\n")
    sections = [Section(0, "")]
    for line in lines:
        found = re.match(r"[*_:]*([^\W\d_][\w ]{1,40}?)(?:[*_]*:[*_]*\s*|[*_]+\s*$)", line)
        if found and role_named(found[1]) in ("context", *_MAY_NEST):
            sections.append(Section(2, found[1]))
            line = line[found.end() :]
        sections[-1].body += line + "\n"
    for section in sections:
        section.body = trim_blank_lines(section.body)
        items = re.findall(r"^[*+-] (.*)", section.body, re.M)
        section.passages = [Passage(inline_passage(item).text, kind="item") for item in items]
    opening.body = sections[0].body
    return [Part(role_named(section.title), section) for section in sections[1:]]


def outline(document: Document) -> Outline:
    before, *sections = document.sections
    stated_title = document.front_matter.get("title")
    title = " ".join(stated_title.split()) if isinstance(stated_title, str) else ""
    opening = Section(0, "", body=before.body, passages=list(before.passages))
    if sections:
        first = sections[0]
        outranks_rest = all(first.level < other.level for other in sections[1:])
        is_named_part = role_named(first.title) or field_named(first.title)
        if not is_named_part or (outranks_rest and first.level == 1 and not title):
            title = first.title or title
            opening.body = f"{opening.body}\n\n{first.body}".strip("\n")
            opening.passages += first.passages
            sections = sections[1:]
    parts = _parts(sections)
    if not any(part.role == "decision" for part in parts):
        parts = _labelled_parts(opening) + parts

    fields = [*front_matter_fields(document.front_matter), *_fields_in(Part(None, opening), None)]
    for part in parts:
        if part.role in ("status", "fields"):
            fields += _fields_in(part, field_named(part.head.title))

    title = title or next((" ".join(f.value.text.split()) for f in fields if f.name == "title"), "")
    numbered = _TITLE_NUMBER.match(title)
    number = int(next(filter(None, numbered.groups()))[:18]) if numbered else None
    title = title[numbered.end() :] if numbered else re.sub(r"^ADR\s*[:–—-]\s+", "", title)
    return Outline(title, number, Part(None, opening), parts, fields)


def as_statement(found: Field) -> Passage:
    """A field as a sentence. Only a label such as "Supersedes" is part of what it says."""
    return labelled(found.label, found.value) if found.name == "relation" else found.value
