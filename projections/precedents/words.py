"""The text that a decision is found by, and the terms that text breaks into."""

import re
import threading
from typing import Any
from zlib import crc32

import Stemmer

from ...domain.events import DecisionRecorded
from ...domain.keys import digest

_STOP_TEXT = """
    a an and are as at be been but by can could did do does for from had has have how i if in into is it its may
    no not of on or our should so such than that the their then there these they this to was we were what when
    which while who why will with would you
"""
_STOP_WORDS = frozenset(_STOP_TEXT.split())
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han, written without spaces
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(r"[^\W_]+")
_COMPOUND = re.compile(r"(?<![^\W_])[^\W_]++(?:[-_./][^\W_]++)+")
_LETTER, _DIGIT_OR_UNDERSCORE = re.compile(r"[^\W\d_]"), re.compile(r"[\d_]")


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.stemmer: Any = Stemmer.Stemmer("english", 50_000)  # pyright: ignore[reportUnknownMemberType]


_local = _PerThread()


def statement(decision: DecisionRecorded) -> str:
    reasoning = decision.reasoning if decision.scenario else ""
    return " ".join(filter(None, [decision.question, decision.outcome, reasoning, "; ".join(decision.alternatives)]))


def text_digest(space: str, text: str) -> str:
    """What a text's vector is filed under."""
    return digest("text", space, text)


def stems(text: str) -> list[str]:
    return _local.stemmer.stemWords([word for word in _WORD.findall(text.casefold()) if word not in _STOP_WORDS])


def terms(text: str) -> list[str]:
    """Stems, and whole compounds such as `libfoo-2.3`, with repeats. Unspaced scripts give pairs of characters."""
    pairs: list[str] = []
    if not text.isascii():
        pairs = [run[i : i + 2] for run in _UNSPACED_RUN.findall(text) for i in range(max(1, len(run) - 1))]
        text = _UNSPACED_RUN.sub(" ", text)
    return stems(text) + _COMPOUND.findall(text.casefold()) + pairs


def is_identifier(term: str) -> bool:
    """`ERR_CONN_RESET`, `libfoo-2.3` and `E1101` are; `read-only` and `3.11` are not."""
    return bool(_LETTER.search(term) and _DIGIT_OR_UNDERSCORE.search(term)) and len(term) > 3


def term_ids(space: str, words: list[str]) -> list[int]:
    """Numbers, which fit any index whatever the word's length. They differ by namespace, so tenants share no list."""
    seed = int(space[:8], 16)
    return [crc32(word.encode(), seed) >> 1 for word in words]
