"""Splitting a log of many decisions, such as DECISIONS.md, into entries that each read as one ADR."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from markdown_it.tree import SyntaxTreeNode

from ...domain.keys import digest
from ..dates import DATE
from ..markup.markdown import inline_passage, parser
from ..vocabulary import DATA, Vocabulary, consists_of, split_label, words
from .discovery import is_log_name
from .draft import is_placeholder, number_in, own_name
from .outline import CAPTION

_GAP = r"[\s\])*_:：.,|·–—-]*"
_OPENING_DATE = re.compile(rf"[\[(*\s]*(?:{DATE.pattern})(?:[ T]\d\d:\d\d\w*)?{_GAP}", re.I)
_CLOSING_DATE = re.compile(rf"[\s|·–—-]*[\[(]?(?:{DATE.pattern})[\])]?\s*$", re.I)
_ID = re.compile(
    r"[\[*]*(?P<id>(?:(?i:adr|dec|decision|dr|ad)[ #_-]*(?:[A-Z]+-)?|D-?"
    r"|(?:[A-Z]{2,6}-){1,2}(?=0|\d+\]?(?:[:.]| [–—-])))"
    rf"\d+(?:[.-]\d+)*[a-z]?)(?!\w){_GAP}"
)
_COUNT = re.compile(r"#?(\d{1,5})(?:\.\d+)*(?:[.:)]| [–—-])\s+|(0\d+)\s+")
_ONLY_A_LINK = re.compile(r"\[[^\]]*\]\([^)#][^)]*\)|\S+\.(?:md|rst|adoc)\b")
_INLINE_CAPTION = re.compile(r"(?<=[.;!)]) +(?=[*_]*([A-Z][a-z]+(?: [a-z]+)?)[*_]*:)")
_SAYS_SOMETHING = ("decision", "reasons", "context", "status", "rejected", "alternatives", "options")
_LONGEST_ANCHOR, _LONGEST_TITLE = 80, 120


@dataclass(frozen=True)
class Entry:
    title: str
    body: str  # as Markdown, without the title
    source: str  # as it stands in the file
    id: str = ""
    number: int | None = None
    fields: dict[str, str] = field(default_factory=dict[str, str])  # what its title and the headings above it say
    is_marked: bool = True  # It has an id, a date or labelled parts, and is no mere heading.
    anchor: str = ""


@dataclass
class _Section:
    level: int
    title: str
    start: int
    body_start: int
    end: int = 0
    blocks: list[SyntaxTreeNode] = field(default_factory=list[SyntaxTreeNode])
    children: list["_Section"] = field(default_factory=list["_Section"])


def _section_tree(text: str, length: int) -> _Section:
    enclosing = [_Section(0, "", 0, 0, length)]
    for block in SyntaxTreeNode(parser().parse(text)).children:
        # A line above the `---` that separates two entries is no heading, though Markdown reads it as one.
        if block.type == "heading" and block.map and not (block.markup == "-" and ":" in block.children[0].content):
            level = int(block.tag[1])
            while enclosing[-1].level >= level:
                enclosing.pop().end = block.map[0]
            enclosing[-1].children.append(_Section(level, block.children[0].content, *block.map, length))
            enclosing.append(enclosing[-1].children[-1])
        else:
            enclosing[-1].blocks.append(block)
    return enclosing[0]


def _first_sentence(text: str) -> str:
    sentence = re.split(r"(?<=\w\w)[.;]\s|\n\s*[\n*-]", text.strip())[0]
    return textwrap.shorten(inline_passage(sentence).text, _LONGEST_TITLE, placeholder="…").rstrip(".")


class _Splitter:
    def __init__(self, text: str, known: Vocabulary) -> None:
        self.lines, self.known = text.split("\n"), known
        self.top = _section_tree(text, len(self.lines))

    def text(self, start: int, end: int) -> str:
        return re.sub(r"(?:\n\s*(?:-{3,}|\*{3,}|_{3,}))*\s*\Z", "", "\n".join(self.lines[start:end]))

    def titled(self, heading: str, inherited: dict[str, str]) -> Entry:
        """An entry with no body yet. Its id, date and number are taken out of its title."""
        title, fields, id_, number = heading.strip(), dict(inherited), "", None
        if struck := re.fullmatch(r"(.{0,20}?)~~(.+?)~~(.*)", title):
            title, fields["status"] = "".join(struck.groups()), "deprecated"
        for _ in ("a date before the id", "a date after it"):
            if dated := _OPENING_DATE.match(title) or _CLOSING_DATE.search(title):
                title, fields["date"] = title.replace(dated[0], "", 1), dated[0].strip(" []()*_:.,|·–—-")
            if not id_ and (found := _ID.match(title)):
                id_, title = found["id"], title[found.end() :]
                number = int(digits[1]) if (digits := re.fullmatch(r"\D+(\d{1,9})", id_)) else None
        if not id_ and (count := _COUNT.match(title)):
            number, title = int(count[1] or count[2]), title[count.end() :]
        label, value_start = split_label(title)
        says_decision = self.known.role(label) == "decision" and bool(title[value_start:])
        title = inline_passage(title[value_start:] if says_decision else title).text
        return Entry(title, "", "", id_, number, fields, is_marked=bool(id_ or says_decision))

    def parts_of(self, section: _Section) -> set[str | None]:
        """The roles of the section's captions and subsections."""
        own = self.text(section.body_start, section.children[0].start if section.children else section.end)
        names = [*(found["name"] for found in CAPTION.finditer(own)), *(child.title for child in section.children)]
        return {self.known.role(name) for name in names if not self._names_the_log(name)} & set(_SAYS_SOMETHING)

    def _names_the_log(self, title: str) -> bool:
        return consists_of(words(title), DATA["logs"]["names"], DATA["logs"]["with"])

    def is_about_the_log(self, title: str) -> bool:
        said = words(title)
        return is_placeholder(title) or consists_of(said, DATA["logs"]["asides"], DATA["logs"]["beside_asides"])

    def sections(self, parent: _Section, inherited: dict[str, str]) -> Iterator[Entry]:
        for section in parent.children:
            entry = self.titled(section.title, inherited)
            if self.is_about_the_log(entry.title) or (self.known.field(entry.title) and not entry.id):
                continue
            parts, is_log = self.parts_of(section), self._names_the_log(section.title)
            is_part = bool(self.known.role(section.title)) and not entry.is_marked
            inner = [] if entry.is_marked else list(self.sections(section, self._passed_on(entry)))
            is_group = is_log or is_part or (parent is self.top and parent.children == [section] and not parts)
            if is_group or (not parts & {"decision"} and any(it.is_marked for it in inner)):
                yield from (it for it in inner if it.is_marked or is_log or not is_part)
                yield from self._blocks(section, entry) if not inner and (is_log or not is_part) else ()
            elif entry.is_marked or parts or ("date" in entry.fields and entry.title):
                yield from self._whole(section, replace(entry, is_marked=True))
            elif below := inner or list(self._blocks(section, entry, only_marked=bool(entry.title))):
                yield from below
            elif self.text(section.body_start, section.end):
                yield from self._whole(section, replace(entry, is_marked="date" in entry.fields))

    def _passed_on(self, group: Entry) -> dict[str, str]:
        """Entries under "2025-05-02" have that date, and those under "Superseded" that status, unless they say."""
        status, rest = self.known.status_opening(group.title)
        fields = {"created" if name == "date" else name: value for name, value in group.fields.items()}
        return fields | ({"status": status} if status and (not rest or self._names_the_log(rest)) else {})

    def _whole(self, section: _Section, entry: Entry) -> Iterator[Entry]:
        body = self.text(section.body_start, section.end)
        if not _ONLY_A_LINK.match(section.title) or self.parts_of(section) & {"decision"}:
            starts = [it.start() for it in CAPTION.finditer(body) if self.known.role(it["name"]) == "decision"]
            if starts[1:] and not (entry.title or entry.id):  # a day on which several things were decided
                pieces = [body[start:end].strip() for start, end in pairwise([0, *starts[1:], len(body)])]
                yield from (replace(entry, body=piece, source=piece) for piece in pieces)
            else:
                yield replace(entry, body=body, source=self.text(section.start, section.end))

    def _blocks(self, section: _Section, group: Entry, *, only_marked: bool = False) -> Iterator[Entry]:
        """The entries that are rows of a table or items of a list."""
        inherited = self._passed_on(group)
        for block in section.blocks:
            if block.type == "table":
                yield from self._rows(block, inherited)
            elif block.type in ("bullet_list", "ordered_list"):
                items = [entry for item in block.children if (entry := self._item(item, inherited))]
                yield from items if not only_marked or all(it.is_marked for it in items) else ()

    def _item(self, item: SyntaxTreeNode, inherited: dict[str, str]) -> Entry | None:
        if not (item.map and item.children and (first := item.children[0]).type == "paragraph" and first.map):
            return None
        opening = first.children[0].content
        if _ONLY_A_LINK.match(opening) or self.known.field(split_label(inline_passage(opening).text)[0]):
            return None
        entry = self.titled(opening.partition("\n")[0], inherited)
        said = _INLINE_CAPTION.sub(lambda gap: "\n\n" if self.known.role(gap[1]) else gap[0], opening)
        for _ in ("the date", "the id"):
            said = said[found.end() :] if (found := _OPENING_DATE.match(said) or _ID.match(said)) else said
        body = f"{said}\n\n{textwrap.dedent(self.text(first.map[1], item.map[1]))}".strip()
        has_decision = any(self.known.role(found["name"]) == "decision" for found in CAPTION.finditer(body))
        title = inline_passage(said).bold_opening.rstrip(".: ") or _first_sentence(said.partition("\n\n")[0])
        is_marked = entry.is_marked or has_decision or "date" in entry.fields
        body = body if has_decision else f"**Decision:** {body}"
        return replace(entry, title=title, body=body, source=self.text(*item.map), is_marked=is_marked)

    def _rows(self, table: SyntaxTreeNode, inherited: dict[str, str]) -> Iterator[Entry]:
        header, *rows = [row for part in table.children for row in part.children]
        headings = [inline_passage(cell.children[0].content).text for cell in header.children]
        columns = ["id" if it == "#" else self.known.column(it.replace("/", " and ")) for it in headings]
        # Beside "Choice", a column called "Decision" holds the question.
        if columns.count("outcome") > 1 and "scenario" not in columns:
            columns[columns.index("outcome")] = "scenario"
        for row in rows if "outcome" in columns else ():
            cells = [cell.children[0].content.replace("<br>", "\n") for cell in row.children]
            said = dict(reversed(list(zip(columns, cells, strict=True))))
            if not words(said["outcome"]) or any(_ONLY_A_LINK.match(said.get(it, "")) for it in ("id", "outcome")):
                continue
            names = {"outcome": "Decision", "scenario": "Context", "valid_at": "Date", "id": "ID"}
            parts = (
                (names.get(column or "", it), cell) for column, it, cell in zip(columns, headings, cells, strict=True)
            )
            body = "\n\n".join(f"## {name}\n\n{cell}" for name, cell in parts if cell and name != "ID")
            id_ = inline_passage(said.get("id", "")).text
            entry = self.titled(
                f"{id_}. {_first_sentence(said.get('scenario') or said['outcome'])}".lstrip(". "), inherited
            )
            yield replace(entry, body=body, source=self.text(*row.map) if row.map else "", is_marked=True)

    def decides_itself(self) -> bool:
        """Whether the document has the parts of one ADR, outside any entry."""
        top = self.top.children[0] if len(self.top.children) == 1 else self.top
        parts = self.parts_of(top)
        return "decision" in parts and bool(parts & {"context", "status", "reasons"})

    def states_a_decision(self, entry: Entry) -> bool:
        """The findings of a review also have labelled parts, such as reasons, but none that is a decision."""
        labels = re.findall(r"(?m)^[#*_ -]*([^\W\d_][\w ]{1,40})", entry.source)
        return bool(entry.id) or "decision" in map(self.known.role, labels)

    def _decision_of(self, entry: Entry) -> str:
        said = (
            entry.body[it.end() :] for it in CAPTION.finditer(entry.body) if self.known.role(it["name"]) == "decision"
        )
        return _first_sentence(re.sub(r"(?m)^#.*", "", next(said, entry.body)))

    def entries(self) -> list[Entry]:
        found = list(self.sections(self.top, {})) or list(self._blocks(self.top, Entry("", "", "")))
        if any(entry.id and entry.source.startswith("#") for entry in found):  # The tables and lists are its index.
            found = [entry for entry in found if entry.source.startswith("#")]
        # Where most entries are marked, a plain heading among them is a remark on the log.
        if 2 * sum(entry.is_marked for entry in found) > len(found) or any(entry.id for entry in found):
            found = [entry for entry in found if entry.is_marked]
        titled = (replace(it, title=it.title or self._decision_of(it) or it.id) for it in found)
        return [entry for entry in titled if words(entry.title) and not is_placeholder(entry.title)]


def slug(text: str) -> str:
    return "-".join(words(text).split())[:_LONGEST_ANCHOR].rstrip("-")


def _anchored(entries: Sequence[Entry], known: Vocabulary) -> list[Entry]:
    """An anchor comes from the entry alone, so that neither its place nor an edit of its body changes its key."""

    def day(entry: Entry) -> str:
        found = DATE.search(f"{entry.fields.get('date') or entry.fields.get('created', '')} {entry.body}")
        return found[0] if found else ""

    anchors: dict[str, int] = {}
    # Of two with one name, the earlier keeps it.
    for index, entry in sorted(enumerate(entries), key=lambda it: day(it[1])):
        title = re.sub(
            r"\s*[\[(]([^\[\]()]*)[\])]", lambda it: "" if known.status_stated(it[1]) else it[0], entry.title
        )
        name = slug(re.sub(r"(?<!\d)0+(?=\d)", "", entry.id) or title)
        others = (slug(title if entry.id else day(entry)), digest(entry.source)[:8], str(index))
        anchors[next(it for it in (name, *(f"{name}-{more}" for more in others if more)) if it not in anchors)] = index
    return [replace(entries[index], anchor=anchor) for anchor, index in sorted(anchors.items(), key=lambda it: it[1])]


def is_plainly_a_log(text: str, known: Vocabulary) -> bool:
    """Whether it is one ADR, or most entries have an id, a date or a decision. A manual's headings have none."""
    splitter = _Splitter(text, known)
    entries = splitter.entries()
    stated = [it for it in entries if "date" in it.fields or splitter.states_a_decision(it)]
    return splitter.decides_itself() or 2 * len(stated) > len(entries)


def log_entries(path: str, text: str, known: Vocabulary) -> list[Entry]:
    """The entries of a Markdown log. A file that is one ADR, however many parts its decision has, gives none."""
    name, is_named = own_name(path), is_log_name(path)
    is_numbered = number_in(name) is not None or bool(DATE.match(name))
    if is_numbered and not is_named:
        return []
    splitter = _Splitter(text, known)
    if splitter.decides_itself():
        return []
    entries = splitter.entries()
    if not is_named or is_numbered:
        top = splitter.top.children[0] if len(splitter.top.children) == 1 else splitter.top
        headed = [entry for entry in entries if entry.is_marked and entry.source.startswith("#")]
        is_log = 2 * sum(map(splitter.states_a_decision, headed)) > max(len(headed), 2)
        entries = headed if is_log and not splitter.parts_of(top) & {"context", "status"} else []
    return _anchored(entries, known)
