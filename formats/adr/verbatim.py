"""Any text as a piece of Markdown that reads back as exactly that text."""

import json
import re
from contextlib import suppress

from ..markup.document import trim_blank_lines
from ..markup.markdown import parser

_VERBATIM = "text verbatim"
_ESCAPED = "text escaped"
# Editors, terminals and Git change or act on these, so they are never written raw.
_FRAGILE = "\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff"
_HTML = re.compile(r"<(?=[A-Za-z/!?])")


def _escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def _reads_as_itself(text: str) -> bool:
    if text != trim_blank_lines(text):
        return False
    # The heading added here is swallowed if the text leaves a fence open.
    tokens = parser().parse(f"{text}\n\n# end")
    outer = [token for token in tokens if token.type == "heading_open" and token.tag in ("h1", "h2")]
    kinds = {part.type for token in tokens for part in (token, *(token.children or ()))}
    return (
        [token.map and token.map[0] for token in outer] == [text.count("\n") + 2]
        and kinds.isdisjoint({"html_block", "html_inline"})
        and not any(token.info.strip() in (_VERBATIM, _ESCAPED) for token in tokens)
    )


def fenced(text: str) -> str:
    info = _VERBATIM
    if re.search(f"[{_FRAGILE}]", text):
        info, text = _ESCAPED, re.sub(rf"[{_FRAGILE}]|\\(?=u)", _escape, text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{info}\n{text}\n{fence}"


def write_block(text: str) -> str:
    return text if not re.search(f"[{_FRAGILE}]", text) and _reads_as_itself(text) else fenced(text)


def read_block(source: str) -> str:
    source = trim_blank_lines(source)
    lines = source.split("\n")
    for token in reversed(parser().parse(source)):
        info = token.info.strip()
        if token.type == "fence" and token.level == 0 and token.map and info in (_VERBATIM, _ESCAPED):
            text = token.content.removesuffix("\n")
            if info == _ESCAPED:
                text = re.sub(r"\\u([0-9a-f]{4})", lambda found: chr(int(found[1], 16)), text)
            lines[token.map[0] : token.map[1]] = [text]
    return "\n".join(lines)


def _write_item(text: str) -> str:
    if text[:1].isalnum() and text.isprintable() and text == text.strip() and not _HTML.search(text):
        return text
    return re.sub(f"[{_FRAGILE}]|{_HTML.pattern}", _escape, json.dumps(text, ensure_ascii=False))


def write_list(items: list[str]) -> str:
    return "\n".join(f"* {_write_item(item)}" for item in items)


def read_list(source: str) -> list[str]:
    items: list[str] = []
    for written in re.split(r"^(?:[*+-]|\d+[.)])[ \t]+", source, flags=re.M):
        if item := written.strip():
            with suppress(ValueError):
                item = json.loads(item) if item.startswith('"') else item
            items.append(item)
    return items


def write_title(title: str) -> str:
    return re.sub(r"[\\`*_\[\]<&#~]", r"\\\g<0>", title)
