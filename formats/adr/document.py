"""A parsed file, in the same shape for Markdown and reStructuredText."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from .vocabulary import field_named

PassageKind = Literal["paragraph", "item", "nested", "row"]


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

    def cut(self, start: int, end: int | None = None) -> "Passage":
        end = len(self.text) if end is None else end
        first, last = (bisect_left(self.links, at, key=lambda link: link.start) for at in (start, end))
        links = tuple(
            Link(link.start - start, min(link.end, end) - start, link.target) for link in self.links[first:last]
        )
        return Passage(self.text[start:end], links, self.kind)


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


def table_passages(rows: Sequence[Sequence[Passage]], *, has_header: bool) -> Iterator[Passage]:
    """Turn a table into `Label: value` lines, whether its labels run across or down."""
    header = [cell.text for cell in rows[0]]
    fields = [field_named(name) for name in header]
    if len(rows) > 2 and "status" in fields and "date" in fields:
        # A history: each date belongs to the status beside it.
        for row in rows[1:]:
            cells = [cell for cell, name in zip(row, fields, strict=False) if name in ("status", "date")]
            yield labelled("Status", join(cells, " "))
    elif len(rows) > 1 and sum(map(bool, fields)) >= min(2, len(header)):
        for row in rows[1:]:
            yield from (labelled(name, cell) for name, cell in zip(header, row, strict=False))
    else:
        for index, row in enumerate(rows):
            line = labelled(row[0].text, join(row[1:], ", "))
            line = replace(line, links=row[0].links + line.links)
            # The first column may only count the rows.
            name = row[len(row) > 2 and bool(re.fullmatch(r"(\d+|[A-H])\.?", row[0].text))].text
            yield line if has_header and index == 0 else replace(line, kind="row", bold_opening=name)


def trim_blank_lines(text: str) -> str:
    return re.sub(r"\A(?:[ \t]*\n)+", "", text).rstrip()
