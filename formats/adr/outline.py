"""Which part of a document is its title, its fields, its context, its decision and so on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from .document import Document, Passage, Section, trim_blank_lines
from .fields import Field, fields_in, front_matter_fields
from .markdown import inline_passage
from .vocabulary import OPTION_LABEL, Role, field_named, role_named, split_label, status_opening, status_stated, words

_TITLE_PREFIX = re.compile(
    r"\[?(?:ADR|(?:Architectur(?:e|al) )?Decision Record(?: \(ADR\))?|Decision(?=[ #]*\d))"
    r"(?:[\s_#:-]*(?:(?-i:[A-Z]{2,8})-)?(\d+(?:[.-]\d+)*)\]?(?:[\s.:)–—-]+|$)|\]\s*|\s*[:–—-]\s+|$)"
    r"|(\d{1,5})(?:[.:)]\s+|\s+[–—-]\s+)|(0\d+)[\s-]+",
    re.I,
)
_TITLE_REMARK = re.compile(r"^[\[(]([^\[\]()]+)[\])][\s:–—-]*|^([A-Z]+): |[\[(]([^\[\]()]+)[\])]$")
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


def _role(section: Section) -> Role | None:
    """The role that a heading names. "Decision: use Postgres" also carries the section's first words."""
    role = role_named(section.title) or ("fields" if field_named(section.title) else None)
    label, value_start = split_label(section.title)
    if role is None and label:
        role = role_named(label) or ("fields" if field_named(label) else None)
        if role not in ("status", "fields", "decision", "context"):
            return None
        source = re.split(r"[:：]| [–—-] ", section.heading_source.split("\n")[0], maxsplit=1)[-1]
        section.passages.insert(0, inline_passage(source.strip()))
        said = section.title if words(label) == "chosen option" else section.title[value_start:]
        section.body = f"{said}\n\n{section.body}".strip()
        section.title = label
    return role


def _nested_role(section: Section, parent: Part, *, in_first: bool) -> Role | None:
    """The role of a subsection that is a part of its own."""
    role = role_named(section.title)
    is_directly_below = all(child.level >= section.level for child in parent.children)
    if parent.role == "options":
        return role if role == "decision" and is_directly_below else None
    if role in _MAY_NEST or (role != "summary" and parent.role in (None, "summary") and in_first):
        return role
    states_status = bool(section.passages and status_stated(section.passages[0].text))
    return role if role == "status" and parent.role and is_directly_below and states_status else None


def _parts(sections: list[Section]) -> list[Part]:
    parts: list[Part] = []
    enclosing: list[Part] = []
    loose_options: Part | None = None
    for section in sections:
        while enclosing and enclosing[-1].head.level >= section.level:
            enclosing.pop()
        parent = enclosing[-1] if enclosing else None
        if parent is None or parent.role in ("status", "fields"):
            role = _role(section)
        else:
            role = _nested_role(section, parent, in_first=parent.head is sections[0])
        if parent is None and OPTION_LABEL.match(section.title):
            if loose_options is None:
                parts.append(loose_options := Part("options", Section(section.level, "Options")))
            loose_options.children.append(section)
            enclosing.append(loose_options)
        elif parent and role in (None, parent.role):
            parent.children.append(section)
        else:
            parts.append(Part(role, section))
            enclosing.append(parts[-1])
    return parts


def _captioned_alternatives(parts: list[Part]) -> Iterator[Part]:
    """A list after a line such as "Alternatives considered:". Its text stays in the part that holds it."""
    for part in parts:
        passages = iter(part.passages)
        for caption in passages:
            if "alternative" in caption.text.lower() and role_named(caption.text) == "options":
                items = list(takewhile(lambda passage: passage.kind != "paragraph", passages))
                yield Part("options", Section(2, caption.text, passages=items))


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


def _split_title(heading: str) -> tuple[str, int | None, list[Field]]:
    """The title itself, its number, and a status such as "[Deprecated]" that was written into it."""
    number: int | None = None
    marks: list[Field] = []
    title = " ".join(heading.split())
    for _ in ("a mark before the number", "a mark after it"):
        for remark in _TITLE_REMARK.finditer(title):
            said = remark[1] or remark[2] or remark[3]
            if status_stated(said) and re.fullmatch(r"(?i)\w+ed( by .*)?|draft|obsolete|withdrawn", said):
                marks.append(Field("banner", "", Passage(said)))
                title = title.replace(remark[0], "", 1).strip()
        if number is None and (prefix := _TITLE_PREFIX.match(title)):
            digits = prefix[1] or prefix[2] or prefix[3] or ""
            title, number = title[prefix.end() :], int(digits[:18]) if digits.isdecimal() else None
    return title, number, marks


def _stray_fields(parts: list[Part]) -> list[Field]:
    """The fields of a file that keeps them in its first section, or at its foot."""
    if parts := [part for part in parts if part.role != "fields"]:
        foot = (parts[-1].head, *parts[-1].children)[-1].passages[::-1]
        labelled_foot = [*takewhile(lambda passage: split_label(passage.text)[0], foot)][::-1]
        for part, passages in (parts[0], parts[0].head.passages), (parts[-1], labelled_foot):
            found = [stray for stray in fields_in(passages) if stray.label]
            statuses = [stray.value.text for stray in found if stray.name == "status"]
            if part.role != "options" and len(statuses) == 1 and status_opening(statuses[0])[0]:
                return found
    return []


def _with_banners(fields: list[Field]) -> list[Field]:
    """A status without a label counts if there is no other, or if it ends the decision."""
    has_status = any(found.name == "status" and found.value.text for found in fields)
    return [found for found in fields if found.name != "banner"] + [
        Field("status", "", found.value)
        for found in fields
        if found.name == "banner"
        and not (has_status and status_opening(found.value.text)[0] in ("accepted", "proposed"))
    ]


def outline(document: Document) -> Outline:
    before, *sections = document.sections
    stated_title = document.front_matter.get("title")
    titles = [stated_title] if isinstance(stated_title, str) and stated_title.strip() else []
    opening = Section(0, "", body=before.body, passages=list(before.passages))
    is_first = True
    while sections:
        first, *rest = sections
        outranks_rest = is_first and all(first.level < other.level for other in rest)
        if role_named(first.title) or field_named(first.title):
            is_title = outranks_rest and first.level == 1 and not titles
        else:
            has_title = any(_split_title(title)[0] for title in titles)
            is_title = not has_title or first.level == 1 or outranks_rest or words(titles[0]) in words(first.title)
        if is_title:
            titles.insert(0, first.title)
            opening.body = f"{opening.body}\n\n{first.body}".strip("\n")
            opening.passages += first.passages
            sections = rest
        # After a heading that is only "ADR 7", the next one may be the title.
        if not (is_title and is_first) or any(_split_title(title)[0] for title in titles):
            break
        is_first = False
    parts = _parts(sections)
    if not any(part.role == "decision" for part in parts):
        parts = _labelled_parts(opening) + parts

    fields = [*front_matter_fields(document.front_matter), *fields_in(opening.passages)]
    for part in parts:
        if part.role in ("status", "fields"):
            fields += fields_in(part.passages, part.head.title)
    if not any(found.name == "status" for found in fields):
        fields += _stray_fields(parts)
    if not any(part.role == "options" for part in parts):
        parts += list(_captioned_alternatives(parts))

    split = [_split_title(title) for title in (*titles, *(f.value.text for f in fields if f.name == "title"))]
    title = next((title for title, _, _ in split if title), "")
    number = next((number for _, number, _ in split if number is not None), None)
    fields += dict.fromkeys(mark for _, _, marks in split for mark in marks)
    return Outline(title, number, Part(None, opening), parts, _with_banners(fields))
