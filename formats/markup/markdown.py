"""Markdown, read into a Document."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ..vocabulary import USUAL
from .document import CODE_SPACE, Document, Link, Passage, Section, table_passages, trim_blank_lines

_CALLOUT = re.compile(r"(?::::+ ?\w+|!!! ?\w+|\[!\w+\])[\s\[\"]*")
_STATUS_BADGE = re.compile(r"/badge/status-([^-/?]+)", re.I)
_LOOSE_MARKER = re.compile(r"^#{2,6}(?=[^\W\d])", re.M)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.S)


@cache
def parser() -> MarkdownIt:
    return MarkdownIt("commonmark").enable(["table", "strikethrough"])


def inline_passage(source: str) -> Passage:
    return _passage(parser().parseInline(source)[0])


def _passage(inline: Token) -> Passage:
    text = bold_opening = target = ""
    links: list[Link] = []
    link_start = bold_start = struck = 0
    for token in inline.children or ():
        struck += {"s_open": 1, "s_close": -1}.get(token.type, 0)
        if struck:
            continue
        match token.type:
            case "text":
                text += token.content if text else token.content.lstrip()
            case "code_inline":
                text += token.content.replace(" ", CODE_SPACE) if text else token.content
            case "softbreak" | "hardbreak":
                text += "\n"
            case "html_inline" if token.content.lower().startswith("<br"):
                text += "\n"
            case "html_inline" if not re.match(r"<(!--|/?(a|b|i|em|strong|span|img)\b)", token.content):
                text += token.content
            case "image" if badge := _STATUS_BADGE.search(str(token.attrs["src"])):
                text += ("" if text else "Status: ") + re.sub("_|%20", " ", badge[1])
            case "image" if USUAL.status_stated(token.content):
                text += token.content
            case "link_open":
                link_start, target = len(text), str(token.attrs["href"])
            case "link_close":
                links.append(Link(link_start, len(text), target))
            case "strong_open":
                bold_start = len(text)
            case "strong_close" if not bold_opening and not re.search(r"\w", text[:bold_start]):
                bold_opening = text
            case _:
                pass
    return Passage(text.rstrip(), tuple(links), bold_opening=bold_opening)


def _html_passages(source: str) -> Iterator[Passage]:
    def without_tags(html: str) -> Passage:
        return inline_passage(re.sub(r"<[^<>]*>", "", re.sub(r"(?i)<br\b[^<>]*>|</p>|</li>", "\n", html)).strip())

    if re.search(r"(?i)<(pre|script|style)\b", source):
        return
    before, *rows = re.split(r"(?i)<tr\b", _COMMENT.sub("", source))
    if (prose := without_tags(before)).text:
        yield prose
    cells = [[without_tags(cell) for cell in re.split(r"(?i)<t[dh]\b[^<>]*>", row)[1:]] for row in rows]
    yield from table_passages(cells)


def _without_comments(lines: list[str], tokens: Sequence[Token]) -> list[str]:
    kept = list(lines)
    for token in tokens:
        if token.map is None or "<!--" not in token.content:
            continue
        start, end = token.map
        source = "\n".join(kept[start:end])
        if token.type == "html_block":
            comments = _COMMENT.findall(source)
        else:
            comments = [child.content for child in token.children or () if child.type == "html_inline"]
        for comment in comments:
            if comment.startswith("<!--"):
                source = source.replace(comment, "\n" * comment.count("\n"), 1)
        kept[start:end] = source.split("\n")
    return kept


def _with_marker_spaces(body: str) -> str:
    """Mend "##Status", outside code blocks."""
    if not _LOOSE_MARKER.search(body):
        return body
    lines = body.split("\n")
    for token in parser().parse(body):
        if token.type == "inline" and token.map:
            for index in range(*token.map):
                lines[index] = _LOOSE_MARKER.sub(r"\g<0> ", lines[index])
    return "\n".join(lines)


def read_markdown(front_matter: dict[str, Any], body: str) -> Document:
    body = _with_marker_spaces(body)
    tokens = parser().parse(body)
    lines = [line.rstrip() for line in _without_comments(body.split("\n"), tokens)]
    sections = [Section(0, "")]
    body_start = list_depth = 0
    rows: list[list[Passage]] = []
    for index, token in enumerate(tokens):
        section = sections[-1]
        if token.type == "heading_open" and token.level == 0 and token.map:
            start, end = token.map
            section.body = trim_blank_lines("\n".join(lines[body_start:start]))
            heading = _passage(tokens[index + 1])
            title = " ".join(heading.text.split())
            sections.append(Section(int(token.tag[1]), title, "\n".join(lines[start:end]).strip()))
            body_start = end
        elif token.type in ("list_item_open", "list_item_close"):
            list_depth += token.nesting
        elif token.type == "tr_open":
            rows.append([])
        elif token.type == "table_close":
            section.passages += table_passages(rows)
            rows = []
        elif token.type == "inline" and rows:
            rows[-1].append(_passage(token))
        elif token.type == "inline" and tokens[index - 1].type == "paragraph_open":
            opens_item = list_depth == 1 and tokens[index - 2].type == "list_item_open"
            kind = "item" if opens_item else "nested" if list_depth else "paragraph"
            passage = replace(_passage(token), kind=kind)
            callout = _CALLOUT.match(passage.text)
            section.passages.append(passage.cut(callout.end()) if callout else passage)
        elif token.type == "code_block" and index > 1 and tokens[index - 2].content.startswith("!!!"):
            section.passages.append(inline_passage(token.content.strip()))  # MkDocs indents a callout's text.
        elif token.type == "html_block":
            section.passages += _html_passages(token.content)
    sections[-1].body = trim_blank_lines("\n".join(lines[body_start:]))
    return Document(sections, front_matter)
