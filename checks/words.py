"""English words, reduced to their stems."""

import re
import threading
from typing import Any

import Stemmer

_STOP_TEXT = """
    a an and are as at be been but by can could did do does for from had has have how i if in into is it its may
    no not of on or our should so such than that the their then there these they this to was we were what when
    which while who why will with would you
"""
STOP_WORDS = frozenset(_STOP_TEXT.split())
_WORD = re.compile(r"[^\W_]+")


class _PerThread(threading.local):
    def __init__(self) -> None:
        # Without its own cache, which costs more than it saves when most words are new.
        self.stemmer: Any = Stemmer.Stemmer("english", 0)  # pyright: ignore[reportUnknownMemberType]


_local = _PerThread()


def stems(text: str) -> list[str]:
    return _local.stemmer.stemWords([word for word in _WORD.findall(text.casefold()) if word not in STOP_WORDS])
