"""Options that are named in a line or a sentence, and not in a list of their own."""

import re
from collections.abc import Iterator

from ..markup.document import CODE_SPACE
from ..vocabulary import words
from .outline import OPTIONS, Outline

BLANK = ("", "n a", "na", "none", "tbd", "tbc")
_LETTERED = re.compile(r"(?:^|(?<=\s))\(?([a-h1-9])[).]\s")
_CHOOSE = r"(?:use|using|choose|choosing|pick|adopt|go with|keep)"
_WHY_NOT = re.compile(
    rf"(?i)why (?:not|we (?:did not|didn['’]t|do not|don['’]t|are not|aren['’]t)(?= {_CHOOSE})|we rejected) "
    rf"(?:just |simply )?(?:{_CHOOSE} )?(?P<name>[^?:]{{2,100}}?)(?: instead)?[?:.]*"
    r"|why (?P<subject>[^?:]{2,100}?) (?:was|were) (?:not chosen|not selected|rejected|ruled out)[?:.]*"
    r"|(?:rejected|ruled out|not chosen)(?: (?:alternative|option|approach))?(?::| [–—-]) (?P<labelled>[^:]{2,100})"
)
# A proper name, or a single word such as a package's. A longer phrase is too often a property or a step.
_NAME = (
    r"(?:[A-Z][\w.+#/-]*[\w+#](?: [A-Z\d][\w.+#/-]*(?<![.-])){0,3}|[a-z][\w-]*(?=[,.;]| (?:because|but|as|since)\b))"
)
_NAMES = rf"(?P<names>{_NAME}(?:(?:, |,? (?:and|or) )(?=[A-Z]){_NAME}){{0,5}})"
_TURNED_DOWN = [
    re.compile(pattern)
    for pattern in (
        rf"\b(?:We|we|I) (?:also |have |therefore )?(?:rejected|ruled out|decided against|decided not to use"
        rf"|chose not to use|did not choose|will not use|won['’]t use) (?:using )?{_NAMES}"
        r"(?=[,.;]| (?:because|as|since|for|due)\b)",
        rf"\b(?:We|we|I) (?:also )?(?:considered|evaluated|looked at) (?:using )?{_NAMES},? but\b"
        r"(?![^.]*\b(?:chose|choose|kept) it)",
        rf"(?:^|(?<=[.;] ))(?=[A-Z]){_NAMES} (?:was|were) (?:also )?(?:(?:considered|evaluated),? but (?:was |were )?)?"
        r"(?:rejected|ruled out|not chosen)\b",
    )
]
_PASSED_OVER = re.compile(
    rf"(?i:\b(?:use|adopt|chose|choose|picked|selected|went with|go with)) {_NAME} (?:over|instead of|rather than) "
    rf"(?=[A-Z]){_NAMES}(?=$|[,.;:]| (?:because|as|since|for|due|to|in)\b)"
)
_NO_NAME = re.compile(r"(?i)(?:it|this|that|these|those|them|both|they|all|one|option|alternative|approach|adr)s?\b")


def items_in(cell: str) -> list[str]:
    """Items between line ends, semicolons, letters such as "(a)" or, if they are short, commas."""
    marks = list(_LETTERED.finditer(cell))
    if marks[1:] and marks[0].start() == 0 and all(ord(it[1]) - ord(marks[0][1]) == at for at, it in enumerate(marks)):
        items = [item.rstrip(" ,;\n") for item in re.split(r"(?<=\s)(?=\(?[a-h1-9][).]\s)", cell)]
    elif "\n" in cell:
        items = cell.split("\n")
    elif len(items := re.split(r";(?![^(]*\))| \| ", cell)) == 1:
        by_comma = re.split(r",(?![^({]*[)}])", cell)
        items = by_comma if all(len(re.sub(r"\(.*\)", "", item).split()) <= 4 for item in by_comma) else items
    return [item for said in items if words(item := re.sub(r"^\s*[-*•]\s", "", said).strip()) not in BLANK]


def turned_down_in_passing(outline: Outline) -> Iterator[str]:
    """What headings such as "Why not X?" and sentences such as "We ruled out X" name."""
    for part in (outline.opening, *outline.parts):
        if part.role in ("links", "changelog", "status", "fields"):
            continue
        captions = [it.bold_opening or it.text for it in part.passages if it.kind == "paragraph" and it.bold_opening]
        for heading in (part.head.title, *(child.title for child in part.children), *captions):
            if (found := _WHY_NOT.fullmatch(heading.strip())) and not outline.known.role(heading):
                yield found["name"] or found["subject"] or found["labelled"]
        # The context tells of earlier choices, and an option's description of what that option would do.
        patterns = [] if part.role == "context" else _TURNED_DOWN + [_PASSED_OVER] * (part.role == "decision")
        for passage in part.passages if part.role not in OPTIONS or not part.children else part.head.passages:
            text = " ".join(passage.text.replace(CODE_SPACE, " ").split())
            for found in (found for pattern in patterns for found in pattern.finditer(text)):
                yield from (name for name in re.split(r",? (?:and|or) |, ", found["names"]) if not _NO_NAME.match(name))
