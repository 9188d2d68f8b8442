"""A parsed file, in the same shape for every markup."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

PassageKind = Literal["paragraph", "item", "nested", "header", "row"]
CODE_SPACE = "\u2007"  # Stands for a space in inline code, which tells an example from a statement.


@dataclass(frozen=True)
class Link:
    start: int
    end: int
    target: str


@dataclass(frozen=True)
class Passage:
    """A paragraph or table row without its markup. Code blocks and comments yield none."""

    text: str
    links: tuple[Link, ...] = ()
    kind: PassageKind = "paragraph"
    bold_opening: str = ""
    cells: tuple["Passage", ...] = ()
    columns: tuple[str, ...] = ()  # the first row of its table

    def cut(self, start: int, end: int | None = None) -> "Passage":
        end = len(self.text) if end is None else end
        first, last = (bisect_left(self.links, at, key=lambda link: link.start) for at in (start, end))
        links = (Link(link.start - start, min(link.end, end) - start, link.target) for link in self.links[first:last])
        return Passage(self.text[start:end], tuple(links), self.kind)


@dataclass
class Section:
    """A heading and what stands between it and the next. Level 0 is the text before any heading."""

    level: int
    title: str
    heading_source: str = ""
    body: str = ""
    passages: list[Passage] = field(default_factory=list[Passage])


@dataclass(frozen=True)
class Document:
    sections: list[Section]
    front_matter: dict[str, Any] = field(default_factory=dict[str, Any])
    labels: tuple[str, ...] = ()


def join(passages: Iterable[Passage], separator: str) -> Passage:
    text = ""
    links: list[Link] = []
    for passage in passages:
        text += separator if text else ""
        links += [Link(link.start + len(text), link.end + len(text), link.target) for link in passage.links]
        text += passage.text
    return Passage(text, tuple(links))


def labelled(label: str, value: Passage) -> Passage:
    return join([Passage(label.rstrip(": ")), value], ": ")


def table_passages(rows: Sequence[Sequence[Passage]], *, has_header: bool = True) -> Iterator[Passage]:
    """Each row as a `First cell: the others` line."""
    rows = [row for row in rows if row]
    for row in rows:
        line = labelled(row[0].text, join(row[1:], ", "))
        kind = "header" if has_header and row is rows[0] else "row"
        columns = tuple(cell.text for cell in rows[0])
        yield replace(line, links=row[0].links + line.links, kind=kind, cells=tuple(row), columns=columns)


def paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text.strip())


def trim_blank_lines(text: str) -> str:
    return re.sub(r"\A(?:[ \t]*\n)+", "", text).rstrip()
