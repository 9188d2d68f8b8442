"""What an ADR says about other ADRs: which it cites, supersedes or amends."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from ..dates import DATE
from ..markup.document import CODE_SPACE, Link, Passage, labelled
from .fields import Field, statements
from .model import RelationKind
from .outline import OPTIONS, Outline
from .status import PARTLY

# "implied" is a partial claim read from the wording, such as "these ranges are superseded by".
Extent = Literal["full", "partial", "implied"]

_MARK = "\ufffc"  # Stands for one reference in a sentence.
_WRITTEN = (
    r"(?<![\w./:-])(?:(?P<file>[\w./-]+\.(?:md|markdown|mdx|rst))\b"
    r"|ADRs?[ _-]?(?:#|No\.? ?)?(?P<number>\d{1,9})(?!\d)(?:-[^\W\d][\w-]*)?"
)
_IN_PROSE = re.compile(_WRITTEN + r"|(?P<bare>\d{1,4})(?![\w/-]|\.\d))", re.I)
_IN_FIELDS = re.compile(
    _WRITTEN + r"|(?P<code>(?-i:(?:[A-Z]{2,8}-){1,2}|D-?)\d{1,7})(?!\d)|(?P<slug>\d[\d-]*-[^\W\d][\w-]*)"
    r"|(?<!#)(?P<bare>#?0\d{1,4}|\d{1,4})(?![\w/-]|\.\d))",
    re.I,
)
# What stands before an unpadded number that means an ADR, and not "section 3" or "2 years".
_BEFORE_NUMBER = re.compile(r"\b(?:by|with|ADRs?|\w+(?:ded|des|[ct]es|ends)):?\s+(?:decisions? |records? )?$", re.I)
_LIST_GOES_ON = re.compile(r"[\s,&]*(?:and\s+)?")
_ELSEWHERE = re.compile(r" (?:of|in|from) (?!this|our)(?:the )?\S+ (?:repo|repository|project)\b", re.I)
_VERB = re.compile(
    r"\b(?:(?P<passive>super[sc]ee?ded|replaced|obsoleted|amended|clarified|extended|refined|modified)"
    rf"(?:[\s,:(]+(?:{PARTLY}|in full|entirely|on|in(?= _)|as of|_)\)?)*[\s,:]*(?:by\b|with\b|(?<=:)|(?<=: ))"
    r"|(?P<active>super[sc]ee?des|superseding|replaces|obsoletes|amends|clarifies|extends|refines|modifies"
    r"|(?<=\bwe )super[sc]ede))",
    re.I,
)
_THIS = r"(?:this|the present)(?: (?:adr|decision|record|document|proposal|one))*"
_ITSELF = re.compile(
    rf"(?:(?:{_THIS}|it|we)\b)?(?:\W|_|\b(?:is|was|has|been|now|since|later|then|also|hereby|therefore|thus|and"
    rf"|but|fully|completely|entirely|effectively|accepted|approved|proposed|deprecated|on|reverses|revis[ei]t?s"
    rf"|updates|deprecates|{PARTLY})\b)*",
    re.I,
)
_NOT_A_FACT = re.compile(
    r"\b(?:not|never|neither|nor|no|nothing|may|might|could|would|should|will|can|if|until|unless|once|when"
    r"|whether|be)\b|n['’]t\b",
    re.I,
)
_FILLER = re.compile(
    r"(?:\W|_|\b(?:the|our|both|earlier|previous|older|prior|original|newer|later|adrs?|decisions?|records?|made"
    rf"|recorded|described|in|of|from|and|replaces|fully|entirely|{PARTLY})\b)*",
    re.I,
)
_ANOTHER = re.compile(
    r"(?::| [–—-]) [^,]*,\s*|(?:\s*\([^()]*\)|\s*[\"“][^\"”]*[\"”])?[\s,&]*(?:and\s+)?(?:ADR\s*)?", re.I
)
_PIECE = r"(?:section|clause|point|item|phase|decision|rule|step|part)s?"
_LIMITED = re.compile(
    rf"['’]s\b|\W*(?:§|(?:{PARTLY})\b|{_PIECE} \w?\d)|.*[ (]only\s*(?:[;,.)]|$)"
    r"|[\s,(]*(?:only|sections?|regarding|except|with respect to|as regards|insofar|in its(?! entirety))\b"
    r"|[\s(]*for\b(?!.*\b(?:reasons?|details|more|good|rationale)\b)",
    re.I,
)


@dataclass(frozen=True)
class Reference:
    """A pointer to another ADR: a path or URL, `label:NAME`, `number:N`, `code:DR-N` or `key:KEY`."""

    target: str
    shown: str


@dataclass(frozen=True)
class Claim:
    other: Reference
    relation: RelationKind
    other_is_newer: bool
    extent: Extent = "full"


def _marked(passage: Passage, *, in_field: bool, own_number: int | None = None) -> tuple[str, list[Reference]]:
    """The text with a mark for each reference and `_` for each date, and those references."""
    text = re.sub(f"[{_MARK}{CODE_SPACE}\n]", " ", passage.text)
    pieces: list[str] = []
    references: list[Reference] = []
    last_end = 0

    def mark(found: re.Match[str]) -> str:
        nonlocal last_end
        named, start = found.groupdict(), found.start()
        number = named["number"] or named["bare"]
        is_elsewhere = _ELSEWHERE.match(found.string, found.end())
        if named["bare"] and not (in_field and found[0][0] in "#0"):
            # In prose a number alone is an ADR only after "ADRs 2 and".
            may_list = in_field or (
                last_end and re.search(r"(?i)\bADRs [\d\s,&]*(and )?$", found.string[max(0, start - 80) : start])
            )
            follows_verb = in_field and _BEFORE_NUMBER.search(found.string, max(0, start - 40), start)
            if not (follows_verb or (may_list and _LIST_GOES_ON.fullmatch(found.string, last_end, start))):
                return found[0]
        if named["number"] and int(named["number"]) == own_number and not is_elsewhere:
            return "this ADR"
        target = f"number:{number.lstrip('#')}" if number else f"code:{found[0]}" if named.get("code") else found[0]
        references.append(Reference("elsewhere:" if is_elsewhere else target, found[0]))
        last_end = found.end()
        return _MARK

    position = 0
    for link in (*passage.links, Link(len(text), len(text), "")):
        plain = re.sub(DATE.pattern + r"(?!-\w)", "_", text[position : link.start], flags=re.I)
        # In "ADR-5 [Use queues](0005-queues.md)" the link alone is the reference.
        plain = re.sub(r"\bADR[ #-]*\d+[:\s]*$", "", plain) if link.target else plain
        last_end = 0
        pieces.append((_IN_FIELDS if in_field else _IN_PROSE).sub(mark, plain))
        if link.target:
            shown = text[link.start : link.end]
            references.append(Reference(link.target, shown or link.target))
            # The verb may sit inside the link: "[Superseded by ADR 5](0005-queues.md)".
            verb = _VERB.match(shown)
            pieces.append(f"{verb[0]} {_MARK}" if verb else _MARK)
        position = link.end
    return "".join(pieces), references


def _objects(rest: str) -> tuple[str, int, str]:
    """The words before the first reference, how many references are listed, and the words after them."""
    gap, *tails = rest.split(_MARK)
    count = 1
    while count < len(tails) and _ANOTHER.fullmatch(tails[count - 1]):
        count += 1
    return (gap, count, tails[count - 1]) if tails else (gap, 0, "")


def _sentence_claims(sentence: str, references: list[Reference], *, in_field: bool) -> Iterator[Claim]:
    verbs = list(_VERB.finditer(sentence))
    is_about_itself = False
    first = 0  # How many references stand before the verb.
    for index, verb in enumerate(verbs):
        before = sentence[verbs[index - 1].end() if index else 0 : verb.start()]
        rest = sentence[verb.end() : verbs[index + 1].start() if index + 1 < len(verbs) else None]
        is_passive = verb["passive"] is not None
        replaces = bool(re.match("super|replac|obsolet", verb[0], re.I))
        relation: RelationKind = "supersedes" if replaces else "amends"
        first += before.count(_MARK)
        if _NOT_A_FACT.search(before):
            continue
        subject = re.split(r"[,:(]|\s[–—-]\s", before)[-1].strip()
        continues = index > 0 and is_about_itself and _ITSELF.fullmatch(before.rpartition(_MARK)[2])
        is_about_itself = bool(continues or _ITSELF.fullmatch(subject)) and not (
            _MARK in before and not continues and not re.match(_THIS, subject, re.I)
        )
        said_partly = bool(re.search(rf"\b(?:{PARTLY})\b", f"{subject} {verb[0]}", re.I))
        subject = subject or (_MARK if before.rstrip(" ,:(–—-").endswith(_MARK) else "")
        if _MARK in subject and re.match(rf"\s*{_THIS}\s*(?:[.,;)]|$)", rest, re.I):
            # "ADR 3 is superseded by this decision."
            is_whole = _FILLER.fullmatch(subject.partition(_MARK)[0]) and not said_partly
            for other in references[first - subject.count(_MARK) : first]:
                yield Claim(other, relation, not is_passive, "full" if is_whole else "partial")
            continue
        gap, count, after = _objects(rest)
        is_direct = bool(_FILLER.fullmatch(gap))
        is_plain_verb = verb[0].lower().startswith(("super", "amend"))
        if not is_about_itself and (_MARK in before or not is_passive or not is_plain_verb):
            continue
        if _NOT_A_FACT.search(gap) or re.search(r"\b(?:none|see)\b|n/a", gap, re.I):
            continue
        if verb[0].lower() == "superseding" and re.match(r" (?:is|was|would)\b", after):
            continue
        if not is_direct and not is_plain_verb and not in_field:
            continue
        extent: Extent = "full"
        if said_partly or re.search(rf"\b(?:{PARTLY}|parts? of)\b", gap, re.I) or _LIMITED.match(after):
            extent = "partial"
        elif not is_about_itself or not (is_direct or is_passive):
            extent = "implied"
        for other in references[first : first + count]:
            yield Claim(other, relation, is_passive, extent)


def claims_in(passage: Passage, *, in_field: bool, own_number: int | None = None) -> Iterator[Claim]:
    text, references = _marked(passage, in_field=in_field, own_number=own_number)
    seen = 0
    for sentence in re.split(r"(?<=[.!?;])\s+", text):
        count = sentence.count(_MARK)
        if count and not sentence.endswith("?"):
            yield from _sentence_claims(sentence, references[seen : seen + count], in_field=in_field)
        seen += count


def _relation_field(found: Field) -> Passage:
    """As a sentence. A value such as `use-valkey` can only be the name of a file."""
    value = found.value
    if not value.links and re.fullmatch(r"[a-z]\w*(?:[_-][a-z]\w*)+", value.text.strip()):
        value = replace(value, links=(Link(0, len(value.text), value.text.strip()),))
    return labelled(re.sub(r"[_-]|(?<=ed)(?=[Bb]y)", " ", found.label), value)


def read_claims(
    outline: Outline, name: str, number: int | None, *, is_superseded: bool
) -> tuple[list[Claim], list[Reference]]:
    """What the ADR in the file called `name` claims, and every ADR that it cites."""
    series = re.match(r"[A-Za-z]{2,8}(?=[_-]?\d)", name)

    def prose(passage: Passage) -> Passage:
        """With "ADR" for the series' own name, as in "KEP-7", and without examples in inline code."""
        text = (
            re.sub(rf"(?i)\b{series[0]}\b", "ADR".rjust(len(series[0])), passage.text)
            if series and series[0][2:]
            else passage.text
        )
        return replace(
            passage,
            text=re.sub(rf"(?<![^ \n])[^ \n{CODE_SPACE}]*+{CODE_SPACE}[^ \n]*", lambda code: "_" * len(code[0]), text),
        )

    # Only a label such as "Supersedes" is part of what a field says.
    fields = [
        _relation_field(found) if found.name == "relation" else found.value
        for found in outline.fields
        if found.name in ("status", "banner", "relation", "links")
    ]
    claims = [claim for passage in fields for claim in claims_in(passage, in_field=True)]
    references = [reference for passage in fields for reference in _marked(passage, in_field=False)[1]]
    for remark in re.findall(r"\(([^()]+)\)", outline.title):
        claims += claims_in(Passage(remark), in_field=False)
    for part in (outline.opening, *outline.parts):
        for passage in map(prose, part.passages):
            references += (cited := _marked(passage, in_field=False)[1])
            # What an option would have replaced is not what this ADR replaces.
            for line in statements(passage, outline.known) if cited and part.role not in OPTIONS else ():
                claims += claims_in(line, in_field=False, own_number=number)
    if is_superseded and not any(claim.other_is_newer for claim in claims):
        # "Superseded, see ADR 7"
        values = outline.values("status") + outline.values("banner")
        named = {it for value in values for it in _marked(value, in_field=False)[1]} - {claim.other for claim in claims}
        claims += [Claim(other, "supersedes", other_is_newer=True) for other in named if len(named) == 1]
    return claims, references
