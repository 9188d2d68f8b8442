"""AsciiDoc, rewritten as Markdown. Python has no maintained parser for it, and ADRs use little of it."""

import re
from typing import Any

from ..dates import DATE

_ATTRIBUTE = re.compile(r"^:([\w-]+):(?:[ \t]+(.*))?\n", re.M)
_HEADER = re.compile(r"\A\s*([=#] .*\n)(?:([^\W\d][^:\n]*)\n(?=v?\d|\n|\Z))?(v?\d.*\n)?")
_BLOCK = re.compile(
    r"^(?P<fence>-{4,}|\.{4,}|/{4,}|\+{4,}|```|\|={3,})\w*\n(?P<text>.*?)(?:^(?P=fence)$|\Z)", re.M | re.S
)
_UNDERLINED = re.compile(r"(?<![^\n])(?<![^\n]\n)(\w.*)\n(([=~^-])\3+)$", re.M)
_REWRITES = [
    (re.compile(pattern, re.M), replacement)
    for pattern, replacement in (
        (r"^(//.*|\[.*\]|\w+::\S*\[.*\]|[=*_]{4,}|--|\+|<<<)\n", ""),  # comments, block attributes, macros, frames
        (r" \+$", ""),
        (r"^\.([^\s.].*)", r"*\1*\n"),
        (r"(?<![\w*])\*([^\s*](?:[^*\n]{0,300}[^\s*])?)\*(?![\w*])", r"**\1**"),
        (r"^(\S.{0,200}?)::(?:[ \t]*\n(?=\w)| +|$)", r"\n**\1:** "),
        (r"\[\.?line-through\]#([^#\n]+)#", r"~~\1~~"),
        (r"(?:\b(?:link|xref):|\b(?=https?://))([^\s\[]{1,500})\[([^\]\n]{0,300})\]", r"[\2](\1)"),
        (r"<<([^,<>\n]++),? ?([^<>\n]*+)>>", r"[\2](\1)"),
        (r"^ *(?:\*{3,}|\.{3,}) ", "        * "),
        (r"^ *(?:\*\*|\.\.) ", "    * "),
        (r"^\. ", "1. "),
    )
]


def _heading(found: re.Match[str]) -> str:
    """The older kind of heading, whose underline is as long as its title."""
    return f"{'=' * ('=-~^'.index(found[3]) + 1)} {found[1]}" if abs(len(found[1]) - len(found[2])) < 2 else found[0]


def _prose(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return re.sub(r"^={1,6}(?= )", lambda marks: "#" * len(marks[0]), text, flags=re.M)


def _table(source: str, before: str) -> str:
    """Cells may stand on lines of their own, so `cols` or else the first line tells how many make a row."""
    stated = re.search(r'cols="?(?:(\d+)\*|([^"\]]*))', before.rstrip().rpartition("\n")[2])
    width = source.strip().partition("\n")[0].count("|") or 1
    if stated:
        width = max(1, int(stated[1][:2]) if stated[1] else stated[2].count(",") + 1)
    cells = [" ".join(_prose(cell).split()) for cell in re.split(r"(?:(?<!\S)[ahs])?\|", source)[1:]]
    rows = [cells[start : start + width] for start in range(0, len(cells), width)]
    return "".join(f"\n| {' | '.join(row)} |" for row in (*rows[:1], ["-"] * width, *rows[1:])) + "\n"


def _with_cross_reference_texts(text: str) -> str:
    """A cross reference that gives no text shows the title of its section."""
    titles = dict(re.findall(r"^\[[\[#]([\w:.-]+)[^\n]*\]\n+=+ (.*)", text, re.M))
    titles |= {
        "_" + re.sub(r"\W+", "_", title.lower()).strip("_"): title for title in re.findall(r"(?m)^=+ (.*)", text)
    }

    def with_text(found: re.Match[str]) -> str:
        target = found[1] or found[2]
        return f"<<{target},{titles.get(target, target)}>>"

    return re.sub(r"<<([^,<>\n]+)>>|\bxref:([^\s\[]{1,500})\[\]", with_text, text)


def as_markdown(text: str) -> tuple[dict[str, Any], str]:
    """The document's attributes, and its text."""
    attributes: dict[str, Any] = {}
    pieces: list[str] = []
    text = _UNDERLINED.sub(_heading, "".join(line.rstrip() + "\n" for line in text.split("\n")))
    before, *rest = _BLOCK.split(_with_cross_reference_texts(text))
    for prose, fence, block in zip([before, *rest[2::3]], [*rest[::3], "////"], [*rest[1::3], ""], strict=True):
        attributes |= dict(_ATTRIBUTE.findall(prose))
        code = _table(block, prose) if fence[0] == "|" else "" if fence[0] == "/" else f"````\n{block}````"
        pieces += [_prose(_ATTRIBUTE.sub("", prose)), code]
    text = re.sub(r"\{([\w-]+)\}", lambda name: attributes.get(name[1], name[0])[:200], "".join(pieces))
    if header := _HEADER.match(text):
        revised = DATE.search(header[3] or "")
        attributes = {
            "author": re.sub(r"\s*<[^<>]*>", "", header[2] or ""),
            "revdate": revised and revised[0],
        } | attributes
        text = header[1] + text[header.end() :]
    return {name: value for name, value in attributes.items() if value}, text
