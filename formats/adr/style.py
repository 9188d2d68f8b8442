"""How a folder names and lays out its ADRs, so that a new one looks like the rest."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..vocabulary import Vocabulary
from .draft import number_in
from .exported import CONTEXT, OPTIONS, OUTCOME, REASONING, STATUS

_MAX_SLUG = 50  # At four bytes a character, a name still fits in 255 bytes.
_SECTIONS = {"status": STATUS, "context": CONTEXT, "options": OPTIONS, "decision": OUTCOME, "reasons": REASONING}
_NUMBERED = re.compile(r"(\D{0,16}?)(\d+)([-_ ])")


@dataclass(frozen=True)
class Style:
    """MADR's, unless it says otherwise."""

    prefix: str = ""
    digits: int = 4
    separator: str = "-"
    title: tuple[str, int, str] | None = None  # what stands before a title's number, its digits, and what follows
    headings: dict[str, str] = field(default_factory=dict[str, str])  # by the heading of MADR that each stands for

    def file_name(self, number: int, title: str) -> str:
        slug = "-".join(re.findall(r"[^\W_]+", title.lower()))[:_MAX_SLUG].strip("-")
        return f"{self.prefix}{number:0{self.digits}d}{self.separator}{slug or 'decision'}.md"

    def numbered(self, title: str, file_name: str) -> str:
        if self.title is None:
            return title
        before, digits, after = self.title
        return f"{before}{number_in(file_name) or 0:0{digits}d}{after}{title}"


def style_of(texts: Mapping[str, str], known: Vocabulary) -> Style:
    """That of the numbered ADRs among these, by file name. The newest that has each heading gives it."""
    names = sorted(
        (name for name in texts if number_in(name) and _NUMBERED.match(name)), key=lambda it: number_in(it) or 0
    )
    if not names or not (named := _NUMBERED.match(names[-1])):
        return Style()
    headings: dict[str, str] = {}
    for heading in (it for name in names[-5:] for it in re.findall(r"(?m)^## +(.+?)\s*$", texts[name])[::-1]):
        if section := _SECTIONS.get(known.role(heading) or ""):
            headings[section] = heading
    title = re.search(rf"(?m)^# (\D{{0,10}})(0*{int(named[2])})([.:]? +(?:[-–—] )?)", texts[names[-1]])
    own = {name: it for name, it in headings.items() if it != name or name == STATUS}
    return Style(named[1], len(named[2]), named[3], title and (title[1], len(title[2]), title[3]), own)
