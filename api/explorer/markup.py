"""Users' text as HTML: Markdown, or reStructuredText if it came from such a file.

Both parsers have raw HTML off, and what they make is cleaned once more against a list of what is allowed.
"""

import json
import posixpath
import re
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any, cast
from urllib.parse import unquote

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

_TAGS = {
    *("p", "br", "hr", "blockquote", "pre", "code", "em", "strong", "s", "sub", "sup", "cite", "a", "span"),
    *("ul", "ol", "li", "dl", "dt", "dd", "table", "thead", "tbody", "tr", "th", "td", "h3", "h4", "h5", "h6"),
}
_ATTRIBUTES = {"a": {"href"}, "ol": {"start"}, "th": {"colspan", "rowspan"}, "td": {"colspan", "rowspan"}}
_OUTSIDE = re.compile(r"https?://[^\s/\\]|mailto:", re.IGNORECASE)
_LABEL = "label:"
_NUMBER = re.compile(r"(?:adr[\s_-]*)?0*(\d+)", re.IGNORECASE)
_DEADLINE_SECONDS = 10
_CONVERTERS = threading.Semaphore(2)


@dataclass(frozen=True)
class Origin:
    """The file that a text was imported from, and the pages of the files that it may link to."""

    path: str = ""
    pages: Mapping[str, str] = field(default_factory=dict[str, str])

    def page_of(self, target: str) -> str | None:
        if target.startswith(_LABEL):  # Sphinx's labels are not kept, but an ADR's usually gives its number
            number = _number_of(target.removeprefix(_LABEL))
            found = [page for path, page in self.pages.items() if number and _number_of(path) == number]
            return found[0] if len(found) == 1 else None
        relative = unquote(re.split("[?#]", target)[0])
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self.path), relative)).lstrip("/")
        return self.pages.get(path) or self.pages.get(path + posixpath.splitext(self.path)[1])


def _number_of(name: str) -> str | None:
    found = _NUMBER.match(posixpath.basename(name))
    return found[1] if found else None


def rendered(texts: Sequence[str], origin: Origin) -> list[Markup]:
    def checked(_: str, attribute: str, value: str) -> str | None:
        return value if attribute != "href" or _OUTSIDE.match(value) else origin.page_of(value)

    cleaner = nh3.Cleaner(
        tags=_TAGS,
        attributes=_ATTRIBUTES,
        allowed_classes={"p": {"prose", "admonition-title"}},
        attribute_filter=checked,
        url_schemes={"http", "https", "mailto", _LABEL.rstrip(":")},
        link_rel="noreferrer nofollow",
    )
    return [Markup(cleaner.clean(html)) for html in _converted(texts, origin.path)]


def plain(text: str, path: str = "") -> str:
    """The opening of a text without its marks, for a list. Inline code and links look alike in both languages."""
    source = re.sub(r"`([^`<]+?)\s*<[^`<>]+>`__?|:[\w:]+:`([^`]+)`", r"\1\2", text[:2_000]) if path else text[:2_000]
    inline = (token.children or () for token in _FILES.parse(source) if token.type == "inline")
    words = " ".join("".join(" " if "break" in it.type else it.content for it in part) for part in inline)
    return words or text[:2_000]


def _converted(texts: Sequence[str], path: str) -> list[str]:
    suffix = posixpath.splitext(path)[1].lower()
    if suffix in (".rst", ".rest"):
        return _restructured(texts)
    if suffix in (".adoc", ".asciidoc"):
        return [as_typed(text) for text in texts]
    return [(_FILES if suffix.startswith((".md", ".markdown")) else _TYPED).render(text) for text in texts]


def _markdown(*, keep_line_breaks: bool) -> MarkdownIt:
    parser = MarkdownIt("gfm-like", {"html": False, "breaks": keep_line_breaks})
    cast(Any, parser.linkify).set({"fuzzy_link": False, "fuzzy_email": False})  # or `setup.py` would be a link
    parser.add_render_rule("image", _image_as_link)
    for rule in ("heading_open", "heading_close"):
        parser.add_render_rule(rule, _lower_heading)
    return parser


def _image_as_link(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """Loading it would tell its host who reads the page."""
    image, before = tokens[index], tokens[index - 1]
    label = escape(f"[Image: {image.content}]" if image.content else "[Image]")
    return label if before.type == "link_open" else f'<a href="{escape(str(image.attrs["src"]))}">{label}</a>'


def _lower_heading(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """The page has its own h1 and h2."""
    heading = tokens[index]
    return f"<{'/' if heading.nesting < 0 else ''}h{max(3, int(heading.tag[1]))}>"


_FILES, _TYPED = _markdown(keep_line_breaks=False), _markdown(keep_line_breaks=True)


def _restructured(texts: Sequence[str]) -> list[str]:
    """As typed, if docutils fails or is too slow: the reader must still see the text."""
    if _CONVERTERS.acquire(timeout=_DEADLINE_SECONDS):
        try:
            command = [sys.executable, "-P", "-m", f"{__package__}.restructured"]
            given = json.dumps(texts).encode()
            done = subprocess.run(command, input=given, capture_output=True, timeout=_DEADLINE_SECONDS, check=True)
            return json.loads(done.stdout)
        except subprocess.SubprocessError:
            pass
        finally:
            _CONVERTERS.release()
    return [as_typed(text) for text in texts]


def as_typed(text: str) -> Markup:
    return Markup('<p class="prose">{}</p>').format(text)
