"""Users' text as HTML. It is shown character for character, unless it came from a Markdown or reStructuredText file.

Both parsers have raw HTML off, and what they make is cleaned once more against a list of what is allowed.
"""

import json
import posixpath
import re
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple, cast
from urllib.parse import unquote

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.footnote import footnote_plugin

from ...formats.vocabulary import USUAL

_TAGS = {
    *("p", "br", "hr", "blockquote", "pre", "code", "em", "strong", "s", "sub", "sup", "cite", "a", "span"),
    *("ul", "ol", "li", "dl", "dt", "dd", "table", "thead", "tbody", "tr", "th", "td", "h3", "h4", "h5", "h6"),
    *("section", "aside", "div"),
}
_SPANS = {"colspan", "rowspan"}
_ATTRIBUTES = {"*": {"id"}, "a": {"href"}, "ol": {"start"}, "th": _SPANS, "td": _SPANS}
_CLASSES = {
    "p": {"admonition-title", "markdown-alert-title"},
    "div": {"markdown-alert"},
    "aside": {"admonition", "footnote"},
    "li": {"task-list-item"},
}
_ID_PREFIX = "text-"  # keeps a document's ids apart from the page's own
_PAGE_SECTIONS = {"context": "#context", "decision": "#decided"}  # the page supplies these two headings
_OUTSIDE = re.compile(r"https?://[^\s/\\]|mailto:", re.IGNORECASE)
_LABEL = "label:"
_NUMBER = re.compile(r"(?:adr[\s_-]*)?0*(\d+)", re.IGNORECASE)
_TITLE_LINE = r"(?:\A|(?<=\n\n))(?P<title>[^\W_][^\n]{0,80}(?<!:)):(?=\n\n(?P<next>[^\n]*\n?[^\n]*))"
_FENCED = r"^ *(?P<fence>```|~~~).*?(?:^ *(?P=fence)|\Z)"
_HEADING = re.compile(r"#{1,6} |[^\n]+\n(\W)\1{2,}$")
_CHECKBOX = re.compile(r'<input class="task-list-item-checkbox"[^>]*?( checked="")? />')
_DEADLINE_SECONDS = 10
_CONVERTERS = threading.Semaphore(2)


class Language(NamedTuple):
    to_html: Callable[[str], str | None]  # None if it could not be done in time
    heading: Callable[[str], str]  # a title as a heading of the highest level
    titles: re.Pattern[str]  # finds the lines that may be titles, and passes over code


def language_of(path: str) -> Language | None:
    """AsciiDoc has no parser here, so it is shown as typed."""
    return _LANGUAGES.get(posixpath.splitext(path.partition("#")[0])[1].lower())


def as_typed(text: str) -> Markup:
    """A browser reads a bare carriage return in HTML as a line feed, so that is escaped too."""
    return Markup('<p class="prose">{}</p>').format(text).replace("\r", Markup("&#13;"))


def rendered(texts: Mapping[str, str], path: str, pages: Mapping[str, str]) -> dict[str, Markup]:
    """The parts of the file at `path`, by field. `pages` gives the address of each file that it may link to.

    They are parsed as one document, since a link or a footnote may be defined in another part.
    """
    language = language_of(path)
    parts = language and _converted(language, [_with_headings(language, *item) for item in texts.items()])
    if not parts:
        return {name: as_typed(text) for name, text in texts.items()}
    ids = {found for part in parts for found in re.findall(r' id="([^"]*)"', part)}

    def checked(_: str, attribute: str, value: str) -> str | None:
        if attribute != "href" or _OUTSIDE.match(value):
            return value
        file, _, fragment = value.partition("#")
        if file:
            page = _page_of(file, path, pages)
            return page and (f"{page}#{_ID_PREFIX}{fragment}" if fragment else page)
        name = unquote(fragment).lower()
        return f"#{_ID_PREFIX}{name}" if name in ids else _PAGE_SECTIONS.get(name.partition("-")[0])

    cleaner = nh3.Cleaner(
        tags=_TAGS,
        attributes=_ATTRIBUTES,
        allowed_classes=_CLASSES,
        attribute_filter=checked,
        url_schemes={"http", "https", "mailto", _LABEL.rstrip(":")},
        link_rel="noreferrer nofollow",
        id_prefix=_ID_PREFIX,
    )
    return {name: Markup(cleaner.clean(part)) for name, part in zip(texts, parts, strict=True)}


def plain(text: str, path: str) -> str:
    """The opening of a text, for a list. A file's loses its marks; code and links look alike in both languages."""
    if not language_of(path):
        return text
    source = re.sub(r"`([^`<]+?)\s*(?:<[^`<>]+>)?`__?|:[\w:]+:`([^`]+)`", r"\1\2", text[:2_000])
    inline = (token.children or () for token in _MARKDOWN.parse(source) if token.type == "inline")
    words = " ".join("".join(" " if "break" in it.type else it.content for it in part) for part in inline)
    return words or text


def _converted(language: Language, texts: Sequence[str]) -> list[str] | None:
    mark = "part" + secrets.token_hex(8)
    html = language.to_html("".join(f"{language.heading(mark)}\n\n{text}\n\n" for text in texts))
    if html is None:
        return None
    parts = re.split(rf"<h3[^>]*>{mark}</h3>", html)[1:]
    if len(parts) == len(texts):
        return [re.sub(rf'<section id="{mark}[^>]*>', "", part) for part in parts]
    # A code block that one part leaves open has swallowed the others.
    return [language.to_html(text) or as_typed(text) for text in texts]


def _with_headings(language: Language, field: str, text: str) -> str:
    """Importing gathers a file's other sections in the reasoning, each below a line such as `Consequences:`."""

    def restored(line: re.Match[str]) -> str:
        title = line["title"] or ""
        long_words = re.findall(r"\w{4,}", title)
        is_title_case = len(long_words) > 1 and all(word[0].isupper() for word in long_words)
        is_title = title and (not line.start() or USUAL.role(title) or is_title_case or _HEADING.match(line["next"]))
        return language.heading(title) if is_title else line[0]

    return language.titles.sub(restored, text) if field == "reasoning" else text


def _page_of(target: str, path: str, pages: Mapping[str, str]) -> str | None:
    if target.startswith(_LABEL):  # Sphinx's labels are not kept, but an ADR's usually gives its number
        number = _number_of(target.removeprefix(_LABEL))
        found = [page for other, page in pages.items() if number and _number_of(other) == number]
        return found[0] if len(found) == 1 else None
    relative = unquote(target.partition("?")[0])
    linked = posixpath.normpath(posixpath.join(posixpath.dirname(path), relative)).lstrip("/")
    return pages.get(linked) or pages.get(linked + posixpath.splitext(path)[1])


def _number_of(name: str) -> str | None:
    found = _NUMBER.match(posixpath.basename(name))
    return found[1] if found else None


def _markdown_parser() -> MarkdownIt:
    parser = MarkdownIt("gfm-like2", {"html": False}).use(footnote_plugin, inline=False)
    cast(Any, parser.linkify).set({"fuzzy_link": False, "fuzzy_email": False})  # or `setup.py` would be a link
    parser.add_render_rule("image", _image_as_link)
    return parser.use(anchors_plugin, max_level=6)


def _image_as_link(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """Loading it would tell its host who reads the page."""
    image, before = tokens[index], tokens[index - 1]
    source = str(image.attrs["src"])
    name = image.content or image.attrs.get("title") or unquote(posixpath.basename(re.split("[?#;]", source)[0]))
    label = escape(f"[Image: {name}]")
    return label if before.type == "link_open" else f'<a href="{escape(source)}">{label}</a>'


def _from_markdown(text: str) -> str:
    notes: dict[str, Any] = {}
    tokens = _MARKDOWN.parse(text, notes)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):  # the page has its own h1 and h2
            level = int(token.tag[1])
            token.tag = "h3" if level == 1 else f"h{min(max(level + 1, 4), 6)}"
    html: str = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, notes)
    return _CHECKBOX.sub(lambda box: "☑" if box[1] else "☐", html)


def _from_restructured(text: str) -> str | None:
    if not _CONVERTERS.acquire(timeout=_DEADLINE_SECONDS):
        return None
    try:
        command, given = [sys.executable, "-P", "-m", f"{__package__}.restructured"], json.dumps(text).encode()
        done = subprocess.run(command, input=given, capture_output=True, timeout=_DEADLINE_SECONDS, check=True)
        return json.loads(done.stdout)
    except subprocess.SubprocessError:
        return None
    finally:
        _CONVERTERS.release()


def _restructured_heading(title: str) -> str:
    """The first style of heading that a document uses is its highest, and no file is likely to use this one."""
    rule = "$" * (2 * len(title) + 4)
    return f"{rule}\n{title}\n{rule}"


_MARKDOWN = _markdown_parser()
_LANGUAGES = {
    **dict.fromkeys(
        (".md", ".markdown", ".mdx"),
        Language(_from_markdown, "# {}".format, re.compile(f"{_FENCED}|{_TITLE_LINE}", re.MULTILINE | re.DOTALL)),
    ),
    **dict.fromkeys((".rst", ".rest"), Language(_from_restructured, _restructured_heading, re.compile(_TITLE_LINE))),
}
