"""The options that an ADR lists, and what it says of each."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from typing import NamedTuple, TypeVar

from ..markup.document import Passage, Section
from ..vocabulary import DATA, UNSPACED, consists_of, entries, terms, words
from .outline import OPTIONS, Outline
from .prose import items_in

_Item = TypeVar("_Item")

WORDS: dict[str, str] = DATA["options"]
# The first group is the 2 of "Option 2", and the second that of "2. Kafka".
LABEL = re.compile(
    rf"(?:(?<![a-z])(?:{'|'.join(entries(WORDS['labels']))})s?[ #-]*(?<![a-z](?=[a-z]))"
    r"(\d+[a-z]?|(?-i:[A-Z]\d?|[IVX]+)|[a-h](?=\s*(?:[.:,)–—-]|$))|[一二三四五])(?![a-z\d])"
    r"|^\(?(\d\d?(?:\.\d\d?)*|[a-h])(?:[.):]\s|(?<=\.\d)\s))[\s.:：)–—-]*",
    re.I,
)
_TICKS = "⭐✅✓✔★🏆"
_REMARK = re.compile(
    rf"[(\[（【]([^()\[\]（）【】]*)[)\]）】]|(?:\s[–—-]\s|[:：←❌{_TICKS}])([^–—:：(]*)$|^([^:：(（]*)[:：]"
)
_CLAUSE_END = re.compile(
    r"[.,;:()\n。、：（）]|\s[–—-]\s|\b(?:because|since|as|due|in favou?r|weil|porque|car)\b", re.I
)
_NAME_END = re.compile(r"(?<!\b\w\.\w)(?<!\bvs)(?<!etc)[.:;]\s|[。：—]|\s[–-]\s|,? (?:because|but|which|since)\b|$")
_SUBJECT = re.compile(
    r"(\w+ing .*?),? (?:would|will|could) |(.*?) (?:was|were|is|are) (?:not )?(?:rejected|ruled|considered|chosen)"
)
_STATEMENT = re.compile(r"(?i)(?:we|i|this|that|these|it|there|if|when|due|see|note|no other|.* (?:would|will|may)) ")
_REASONS_FOLLOW = re.compile(r"(?i)\b(?:reasons?|because|limitations|drawbacks|downsides|problems|criteria)\b[^.]*:$")
_OPTIONS_FOLLOW = re.compile(r"(?i)(?:^|\. )(?=[^.]*(?:consider|evaluat|several))[^.]*(?:options|alternatives)[^.]*:$")
_GROUP = re.compile(r"(?i)(?:for|para|für|pour) |.*\b(?:options|alternatives|approaches)(?: considered)?$")
_IN_PROSE = re.compile(
    r"(?i)(?:we (?:also |briefly |initially )?(?:considered|evaluated|looked at|rejected)|(?:an|another|one|the \w+) "
    r"(?:alternative|option)(?: \w+)? (?:is|was|would be) to) (?:the use of |using )?"
    r"(?!(?:the following|several|various|a few|a number|some|two|three|many|other|multiple|no)\b)([^.:;,]{2,150})[.,]"
)
_NO_NAME = re.compile(
    r"(?i)^(?:none|no|not|too|all|several|various|many)\b|\b(?:is|are|was|were|has|have|following)\b|:$"
)
_LONGEST_NAME = 200


class Option(NamedTuple):
    name: str  # empty if its text names nothing
    label: str = ""
    verdict: str | None = None  # "chosen" or "rejected"
    is_statement: bool = False  # It may be a remark on the options.
    description: str = ""


def _verdict(text: str, *, beside_name: bool = True) -> str | None:
    """That of a clause which says nothing else, such as "Not chosen" or "This option was rejected"."""
    said = words(text)
    beside = f"{WORDS['beside_verdict']}, {WORDS['negations']}"
    # Japanese joins the verdict to its reason.
    is_joined = any(re.match(f"[{UNSPACED}]", term) for term in terms(WORDS["rejected"]).findall(said))
    if is_joined or consists_of(said, WORDS["rejected"], beside):
        return "rejected"
    if consists_of(said, f"{WORDS['chosen']}, {WORDS['favoured'] * beside_name}", beside):
        return "rejected" if terms(WORDS["negations"]).search(said) else "chosen"
    return None


def _is_aspect(name: str) -> bool:
    said = words(re.sub(r"[(（][^()（）]*[)）]", "", name)) or words(name)
    return not said or consists_of(said, WORDS["aspects"], WORDS["beside_aspects"]) or bool(_verdict(said))


def _split_name(text: str) -> tuple[str, str]:
    """An item's name, and what it goes on to say. That may well name the option that won."""
    names = (text[: end.start()] for end in _NAME_END.finditer(text))
    name = next((it for it in names if it.count('"') % 2 == 0 and it.count("(") <= it.count(")")), text)
    name = subject[1] or subject[2] if (subject := _SUBJECT.match(name)) else name
    return name, text[len(name) :]


def option(heading: str, details: Sequence[str] = (), remarks: Sequence[str] = (), *, is_prose: bool = False) -> Option:
    """A verdict in the heading or the `remarks` beside it outranks one in the `details`."""
    marks = [_verdict(_CLAUSE_END.split(remark)[0]) for remark in remarks]

    def without_mark(remark: re.Match[str]) -> str:
        marks.append(_verdict(_CLAUSE_END.split(remark[remark.lastindex or 0])[0]))
        return "" if marks[-1] else remark[0]

    # A short first line is the name, if a new sentence starts below it.
    name = re.sub(r"^(.{0,40}[^\s.:,])\n(?=[A-Z][a-z ])", r"\1. ", heading)
    name = _REMARK.sub(without_mark, " ".join(name.split())[:1000])
    name = re.sub(r"^\(([^()]*)\)$", r"\1", re.sub(f"[{_TICKS}❌\ufe0f]", "", name).strip())
    label = LABEL.match(name)
    name = name[label.end() :] if label else name
    name, rest = _split_name(name) if is_prose else (name, "")
    marks += ["rejected" if "❌" in heading else "chosen" if set(heading) & set(_TICKS) else None]
    said = {_verdict(clause, beside_name=False) for text in (rest, *details) for clause in _CLAUSE_END.split(text)}
    marks += [verdict for verdict in ("rejected", "chosen") if verdict in said]
    name = " ".join(name.split()).rstrip(".:：。 ") if len(name) <= _LONGEST_NAME else ""
    is_statement = is_prose and not label and bool(_STATEMENT.match(f"{name} "))
    mark, description = next(filter(None, marks), None), " ".join((rest, *details))
    return Option(name, words(label[1] or label[2]) if label else "", mark, is_statement, description)


def _runs(items: Sequence[_Item], names: list[str]) -> list[Sequence[_Item]]:
    """Each item that names an option, with those up to the next. A name that recurs is only a caption."""
    times = Counter(names)
    starts = [at for at, name in enumerate(names) if times[name] == 1 and not _is_aspect(name)]
    # Where several are called "Option", what else stands among them is a remark.
    called = [at for at in starts if (label := LABEL.match(names[at].lstrip(f"{_TICKS}❌ "))) and label[1]]
    return [items[start:end] for start, end in pairwise([*(called if called[1:] else starts), len(items)])]


def _in_table(rows: list[Passage]) -> list[Option]:
    columns = rows[0].columns
    if terms(WORDS["criteria"]).match(words(columns[0])):
        return [option(name) for name in columns[1:] if not _is_aspect(name)]
    options: list[Option] = []
    for cells in ([cell.text for cell in row.cells] for row in rows if row.kind == "row" and row.columns == columns):
        count = f"{cells[0].rstrip('.')}. "  # The first column may only count the rows.
        name, *rest = [count + cells[1], *cells[2:]] if cells[2:] and LABEL.fullmatch(count) else cells
        why_not = [
            column
            for column, cell in zip(columns, cells, strict=False)
            if _verdict(column) == "rejected" and words(cell)
        ]
        options += [] if _is_aspect(name) else [option(name, why_not, rest)]
    return options


def _in_passages(passages: list[Passage]) -> list[Option]:
    """Those in the first form that has any: list items, paragraphs that open in bold or with a label, or a table."""
    # What follows "Pros:" or the like lists no options, unless it comes after one.
    if passages and passages[0].kind == "paragraph" and _is_aspect(passages[0].text) and not _verdict(passages[0].text):
        passages = [passage for passage in passages if passage.kind != "item"]
    for form in dict.fromkeys(passage.kind for passage in passages):
        # A bold "Option 1" alone names nothing.
        bolds = {it: "" if LABEL.fullmatch(it.bold_opening.strip()) else it.bold_opening for it in passages}
        names = [
            bolds[it] or (it.text if LABEL.match(it.text) else _NAME_END.split(it.text)[0] * (form == "item"))
            for it in passages
        ]
        options = _in_table([it for it in passages if it.cells]) if form in ("header", "row") else []
        for first, *rest in _runs(
            passages, [n * (it.kind == form != "nested") for it, n in zip(passages, names, strict=True)]
        ):
            after = first.text.partition(bolds[first])[2] if bolds[first] else ""
            details = [after, *(passage.text for passage in rest)]
            options.append(
                option(bolds[first] or first.text, details, [after.lstrip(" :(（–—-")], is_prose=not bolds[first])
            )
        if options:
            return options
    return []


def _in_line(text: str) -> list[Option]:
    """Those of a line that lists names, perhaps with reasons: "MySQL, Oracle XE (costly) and SQLite"."""
    line = " ".join(text.split()).strip(" .")
    items = items_in(re.sub(r",? (?:and|or) (?![^(]*\))", ", ", line) if re.search(r",(?![^(]*\))", line) else line)
    items = items_in(line) if len(items) == 1 or ";" in line else items
    options = [
        option(re.sub(r" \([^()]*\)$", "", item), re.findall(r"\((.*)\)", item), is_prose=True) for item in items
    ]
    longest = 8 if ";" in line or (not options[1:] and options and options[0].description.strip()) else 4
    are_names = all(0 < len(it.name.split()) <= longest and not _NO_NAME.search(it.name) for it in options)
    return options if are_names and not any(it.is_statement or _is_aspect(it.name) for it in options) else []


def _listed(passages: list[Passage], children: list[Section]) -> list[Option]:
    """The options among the subsections, or else in the text above them, or else those that its prose names."""
    in_prose = [option(found[1]) for passage in passages if (found := _IN_PROSE.match(passage.text))]
    lead = ["", *(it.text for it in takewhile(lambda it: it.kind == "paragraph" and not it.bold_opening, passages))][-1]
    if _REASONS_FOLLOW.search(lead[-300:]) and not re.search(r"(?i)(options|alternatives)[^.]{0,200}$", lead):
        return in_prose
    top = min((child.level for child in children), default=0)
    options: list[Option] = []
    for head, *rest in _runs(children, [child.title * (child.level == top) for child in children]):
        below = list(takewhile(lambda child: child.level > top, rest))
        inner = [] if (label := LABEL.match(head.title)) and label[1] else _listed(head.passages, below)
        is_group = _GROUP.match(head.title) or sum(bool(it.label or it.verdict) for it in inner) > max(
            1, len(inner) / 2
        )
        details = [text for it in (head, *below) for text in (it.title, *(passage.text for passage in it.passages))]
        options += inner if inner and is_group else [option(head.title, details[1:])]
    return options or _in_passages(passages) or in_prose or _in_line(lead)


def option_lists(outline: Outline) -> Iterator[tuple[str | None, Section, list[Option]]]:
    """Each list of options, with the role and the heading that it stands under."""
    parts = outline.having(*OPTIONS)
    yield from ((part.role, part.head, _listed(part.head.passages, part.children)) for part in parts)
    sections = [] if parts else [it for part in (outline.opening, *outline.parts) for it in (part.head, *part.children)]
    if loose := next((it for it in sections if (label := LABEL.match(it.title)) and label[1]), None):
        among = [it for it in sections[sections.index(loose) :] if it.level > loose.level or LABEL.match(it.title)]
        yield "alternatives" if loose.title.lower().startswith("alt") else "options", loose, _listed([], among)
    for section in sections:
        for at, caption in enumerate(section.passages):
            label, _, rest = caption.text.rpartition("\n")[2].partition(":")
            role = "options" if _OPTIONS_FOLLOW.search(caption.text[-200:]) else None
            if caption.kind == "paragraph" and (role := outline.known.role(label) or role) in OPTIONS:
                listed = takewhile(lambda passage: passage.kind != "paragraph", section.passages[at + 1 : at + 500])
                yield role, replace(section, title=label), _in_line(rest) if rest else _in_passages(list(listed))
