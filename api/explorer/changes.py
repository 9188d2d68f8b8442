"""What changes from one record to the next, or to a proposal: field by field, and word by word."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Literal, NamedTuple

from ...contract.proposals import ProposalRow
from ...contract.rows import MemoryRow, RecordRow
from .labels import condition, percent, rule_in_words, second, spaced, without_automatic

_TOKENS = re.compile(r"\w+|\W")
_WORDS = re.compile(r"\w+\s*|\W\s*")
_SENTENCES = re.compile(r"[^.?!\n]*[.?!\n]\s*|[^.?!\n]+")
_MOST_TOKENS = 300  # matching takes cubic time at worst
_CONTEXT, _LONGEST_CHANGE = 120, 2_000  # characters

_PROVENANCE = ("grade", "producer", "source", "state", "why")
_OF_A_DECISION = (
    *("scenario", "outcome", "reasoning", "alternatives", "links", "supersedes", "confidence", "stage", "category"),
    *("decision_maker", "subject", "files", "rules", "repo", "tags", "valid_at", "review_by", "attributes"),
    *("one_off", "run_id", "trace_id", "source_class", "source_resource_id", *_PROVENANCE),
)
_OF_A_MEMORY = ("value", "memory_type", "confidence", "files", "tags", "valid_at", *_PROVENANCE)
_LABELS = {
    "scenario": "question",
    "outcome": "decided",
    "alternatives": "rejected",
    "links": "rests on",
    "valid_at": "took effect",
    "decision_maker": "decided by",
    "one_off": "single case",
    "source_resource_id": "taken from",
}
_TEXTS = ("scenario", "outcome", "reasoning")
_PROSE = (*_TEXTS, "value", "why")


Row = RecordRow | ProposalRow | MemoryRow


class Piece(NamedTuple):
    kind: Literal["same", "removed", "added", "skipped"]
    text: str


class Change(NamedTuple):
    label: str
    pieces: list[Piece]
    is_prose: bool


def changes(old: Row | None, new: Row) -> list[Change]:
    """With no old row, every field that the new one fills, apart from its texts."""
    found: list[Change] = []
    for name in _compared(new, has_old=old is not None):
        before, after = _items(old, name) if old else [], _items(new, name)
        if name in _PROSE:
            pieces = word_diff("".join(before), "".join(after))
        else:
            pieces = [Piece("removed", item) for item in before if item not in after]
            pieces += [Piece("added", item) for item in after if item not in before]
        if any(piece.kind != "same" for piece in pieces):
            shown = [part for piece in pieces for part in _abridged(piece)]
            found.append(Change(_LABELS.get(name, spaced(name)), shown, name in _PROSE))
    return found


def _compared(row: Row, has_old: bool) -> Sequence[str]:
    if isinstance(row, MemoryRow):
        return _OF_A_MEMORY
    if isinstance(row, ProposalRow) and row.amends:
        return row.amends
    left_alone = (*(row.keeps if isinstance(row, ProposalRow) else ()), *(() if has_old else (*_TEXTS, "stage")))
    return [name for name in _OF_A_DECISION if name not in left_alone]


def _items(row: Row, name: str) -> list[str]:
    if name == "links":
        return [key + " (only informed it)" * informs for key, informs in _links(row)]
    value = getattr(row, name)
    if name == "attributes":
        return [condition(attribute, held) for attribute, held in value.items()]
    if name == "rules":
        return list(map(rule_in_words, value))
    if name == "tags" and not isinstance(row, MemoryRow):
        return without_automatic(value, row.category)
    if name == "valid_at" and value == row.made_at:
        return []  # none was given
    if isinstance(value, datetime):
        return [second(value)]
    if isinstance(value, float):
        return [percent(value) if round(value, 2) == value else str(value)]
    return ["yes"] if value is True else [value] if value and isinstance(value, str) else value or []


def _links(row: Row) -> list[tuple[str, bool]]:
    """Each key that it rests on, and whether that only informed it."""
    if isinstance(row, ProposalRow):
        return [*((key, False) for key in row.premises + row.caused_by), *((key, True) for key in row.influenced_by)]
    return [(it.memory_key, it.relation == "influenced") for it in row.links] if isinstance(row, RecordRow) else []


def word_diff(old: str, new: str) -> list[Piece]:
    """A long stretch of change is compared by sentences, and a longer one is replaced whole."""
    before, after = _TOKENS.findall(old), _TOKENS.findall(new)
    start = _shared(before, after)
    end = _shared(before[start:][::-1], after[start:][::-1])
    middle = _compare("".join(before[start : len(before) - end]), "".join(after[start : len(after) - end]))
    head, tail = "".join(before[:start]), "".join(before[len(before) - end :])
    return [piece for piece in (Piece("same", head), *middle, Piece("same", tail)) if piece.text]


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def _compare(old: str, new: str) -> Iterator[Piece]:
    splits = ((pattern.findall(old), pattern.findall(new)) for pattern in (_WORDS, _SENTENCES))
    before, after = next((pair for pair in splits if max(map(len, pair)) <= _MOST_TOKENS), ([old], [new]))
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        yield Piece("same" if tag == "equal" else "removed", "".join(before[old_start:old_end]))
        if tag != "equal":
            yield Piece("added", "".join(after[new_start:new_end]))


def _abridged(piece: Piece) -> list[Piece]:
    kept = _CONTEXT if piece.kind == "same" else _LONGEST_CHANGE // 2
    if len(piece.text) <= 3 * kept:
        return [piece]
    gap = Piece("skipped", f"{len(piece.text) - 2 * kept:,} more characters")
    return [Piece(piece.kind, piece.text[:kept]), gap, Piece(piece.kind, piece.text[-kept:])]
