"""Which part of a document is its title, its fields, its context, its decision and so on."""

import re
from dataclasses import dataclass, field
from itertools import takewhile

from ..dates import DATE
from ..markup.document import Document, Passage, Section, paragraphs
from ..markup.markdown import inline_passage, read_markdown
from ..vocabulary import Vocabulary, split_label, words
from .fields import Field, fields_in, front_matter_fields

OPTIONS = ("options", "alternatives", "rejected", "comparison")
_MAY_NEST = ("decision", "proposal", "reasons", *OPTIONS)
_TITLE_PREFIX = re.compile(
    r"\[?(?:ADR|(?:Architectur(?:e|al) )?Decision Record(?: \(ADR\))?|Decision(?=[ #]*\d))"
    r"(?:[\s_#:-]*(?:(?-i:[A-Z]{2,8})-)?(\d+(?:[.-]\d+)*)\]?(?:[\s.:：)–—-]+|$)|\]\s*|\s*[:–—-]\s+|$)"
    r"|(\d{1,5})(?:[.:)]\s+|\s+[–—-]\s+)|(0\d+)[\s-]+",
    re.I,
)
_TITLE_REMARK = re.compile(r"^[\[(]([^\[\]()]+)[\])][\s:–—-]*|^([A-Z]+): |[\[(]([^\[\]()]+)[\])]$| [–—-] ([A-Z]+)$")
CAPTION = re.compile(
    r"^(?P<item>[*-] +)?(?P<bold>[*_:]*)(?P<name>[^\W\d_][\w /-]{1,40}?)"
    r"(?:[*_]*:[*_]*|\.\*\*|\*\*\.|[*_]+(?=[ \t]*$))[ \t]*",
    re.M,
)


@dataclass
class Part:
    """A section with the subsections that belong to it."""

    role: str | None
    head: Section
    children: list[Section] = field(default_factory=list[Section])

    @property
    def text(self) -> str:
        return paragraphs(self.head.body, *(text for c in self.children for text in (c.heading_source, c.body)))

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
    known: Vocabulary

    def having(self, *roles: str) -> list[Part]:
        return [part for part in self.parts if part.role in roles]

    def values(self, name: str) -> list[Passage]:
        return [found.value for found in self.fields if found.name == name and found.value.text.strip()]

    def texts(self, name: str) -> list[str]:
        return [" ".join(value.text.split()) for value in self.values(name)]


def _role(section: Section, known: Vocabulary) -> str | None:
    """The role that a heading names. "Decision: use Postgres" also carries the section's first words."""
    label, value_start = split_label(section.title)
    role, labelled = (known.role(name) or (known.field(name) and "fields") for name in (section.title, label))
    if labelled not in ("status", "fields", "decision", "proposal", "context") or role not in (None, "fields"):
        return role
    source = re.split(r"[:：]| [–—-] ", section.heading_source.split("\n")[0], maxsplit=1)[-1]
    section.passages.insert(0, inline_passage(source.strip()))
    said = section.title if words(label) == "chosen option" else section.title[value_start:]
    section.title, section.body = label, paragraphs(said, section.body)
    return labelled


def _nested_role(section: Section, parent: Part, known: Vocabulary, *, in_first: bool) -> str | None:
    """The role of a subsection that is a part of its own."""
    role = known.role(section.title)
    is_directly_below = all(child.level >= section.level for child in parent.children)
    if parent.role in OPTIONS or re.match(r"(?i)(option|alternative) \w\b", parent.head.title):
        return role if role == "decision" and parent.role and is_directly_below else None
    if role == "proposal" and parent.role == "decision":
        return None
    if role in _MAY_NEST or (role != "summary" and parent.role in (None, "summary") and in_first):
        return role
    states_status = section.passages and known.status_stated(
        split_label(section.passages[0].text)[0] or section.passages[0].text.partition(".")[0]
    )
    return role if role == "status" and is_directly_below and states_status else None


def _parts(sections: list[Section], known: Vocabulary) -> list[Part]:
    parts: list[Part] = []
    enclosing: list[Part] = []
    for section in sections:
        enclosing = [part for part in enclosing if part.head.level < section.level]
        parent = enclosing[-1] if enclosing else None
        if parent is None or parent.role in ("status", "fields"):
            role = _role(section, known)
        else:
            role = _nested_role(section, parent, known, in_first=parent.head is sections[0])
        if parent and role in (None, parent.role):
            parent.children.append(section)
        else:
            parts.append(Part(role, section))
            enclosing.append(parts[-1])
    return parts


def _captioned_sections(opening: Section, known: Vocabulary) -> list[Section]:
    """Takes from the opening the sections that it marks with "**Decision:**" in place of a heading."""
    captions = [it for it in CAPTION.finditer(opening.body) if known.role(it["name"]) in ("context", *_MAY_NEST)]
    is_listed = all(found["item"] for found in captions)
    role = ""  # of the section that is open

    def heading(found: re.Match[str]) -> str:
        nonlocal role
        named = known.role(found["name"])
        if found["item"] and not is_listed:
            return found[0]
        # Any label ends a decision. Among options it is an option's name, or its "Pros".
        is_label = found["item"] or known.field(found["name"]) or (found["bold"] and role not in OPTIONS)
        if named not in ("context", *_MAY_NEST) and not (role and is_label):
            return found[0]
        role = named or "other"
        return f"\n## {found['name']}\n\n"

    marked = CAPTION.sub(heading, opening.body)
    before, *sections = read_markdown({}, marked).sections
    opening.body = before.body if sections else opening.body
    return sections


def _split_title(heading: str, known: Vocabulary) -> tuple[str, int | None, list[Field]]:
    """The title itself, its number, and a status such as "[Deprecated]" that was written into it."""
    number: int | None = None
    marks: list[Field] = []
    title = " ".join(heading.split())
    for _ in ("a mark before the number", "a mark after it"):
        for remark in _TITLE_REMARK.finditer(title):
            said = next(filter(None, remark.groups()))
            if known.status_stated(said) and re.fullmatch(r"(?i)\w+ed( by .*)?|draft|obsolete|withdrawn", said):
                marks.append(Field("banner", "", Passage(said)))
                title = title.replace(remark[0], "", 1).strip()
        if number is None and (prefix := _TITLE_PREFIX.match(title)):
            digits = prefix[1] or prefix[2] or prefix[3] or ""
            title, number = title[prefix.end() :], int(digits[:18]) if digits.isdecimal() else None
    return title, number, marks


def _stray_fields(parts: list[Part], known: Vocabulary) -> list[Field]:
    """The fields of a file that keeps them in its first section, beside its decision or at its foot."""
    parts = [part for part in parts if part.role != "fields"]
    places = [p.head.passages for p in parts if p.role not in OPTIONS and (p is parts[0] or p.role == "decision")]
    if parts and parts[-1].role not in OPTIONS:
        foot = (parts[-1].head, *parts[-1].children)[-1].passages[::-1]
        places.append([*takewhile(lambda passage: split_label(passage.text)[0], foot)][::-1])
    for passages in places:
        found = [stray for stray in fields_in(passages, known) if stray.label]
        statuses = [stray.value.text for stray in found if stray.name == "status"]
        if len(statuses) == 1 and known.status_opening(statuses[0])[0]:
            return found
    return []


def outline(document: Document, known: Vocabulary) -> Outline:
    before, *sections = document.sections
    stated_title = document.front_matter.get("title")
    titles = [stated_title] if isinstance(stated_title, str) and stated_title.strip() else []
    opening = Section(0, "", body=before.body, passages=list(before.passages))
    for is_first in (True, False)[: len(sections)]:
        first, *rest = sections
        outranks_rest = is_first and all(first.level < other.level for other in rest)
        has_title = any(_split_title(title, known)[0] for title in titles)
        if known.role(first.title) or known.field(first.title):
            is_title = outranks_rest and first.level == 1 and not titles
        else:
            is_title = not has_title or first.level == 1 or outranks_rest or words(titles[0]) in words(first.title)
        if is_title:
            titles.insert(0, first.title)
            opening.body, sections = paragraphs(opening.body, first.body), rest
            opening.passages += first.passages
        # After a heading that is only "ADR 7", the next one may be the title.
        if not is_title or any(_split_title(title, known)[0] for title in titles):
            break
    parts = _parts(sections, known)
    if not any(part.role in ("decision", "proposal") for part in parts):
        parts = _parts(_captioned_sections(opening, known), known) + parts

    fields = [*front_matter_fields(document.front_matter, known), *fields_in(opening.passages, known)]
    for part in parts:
        if part.role in ("status", "fields"):
            said = part.passages or [Passage(child.title) for child in part.children] or [Passage("")]
            fields += fields_in(said, known, part.head.title)
    if not any(found.name == "status" for found in fields):
        fields += _stray_fields(parts, known)
    # "Data" labels a date in Portuguese and Italian, and much else in English.
    fields = [found for found in fields if words(found.label) != "data" or DATE.match(found.value.text)]

    split = [_split_title(title, known) for title in (*titles, *(f.value.text for f in fields if f.name == "title"))]
    title = next((title for title, _, _ in split if title), "")
    number = next((number for _, number, _ in split if number is not None), None)
    fields += dict.fromkeys(mark for _, _, marks in split for mark in marks)
    return Outline(title, number, Part(None, opening), parts, fields, known)
