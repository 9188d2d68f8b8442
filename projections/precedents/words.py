"""The terms that a text breaks into, and the numbers that stand for them."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ...checks.words import stems
from ...store.text_caches import text_cache

MOST_TERMS = 10_000  # distinct ones, of one text; each costs the indexes a write of its own
MOST_REPEATS = 255  # of one term; BM25 hardly tells more apart

# Words have ids from 0 up, and names far below. Between them are made-up terms, whose frequencies are totals.
RECORDS, LENGTH, PARTLY_INDEXED = -1, -2, -3

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han, written without spaces
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_COMPOUND = re.compile(r"(?<![^\W_])[^\W_]++(?:[-_./][^\W_]++)+")
_LETTER, _DIGIT_OR_UNDERSCORE = re.compile(r"[^\W\d_]"), re.compile(r"[\d_]")


def terms(text: str) -> list[str]:
    """Stems, and whole compounds such as `libfoo-2.3`, with repeats."""
    return list(chain.from_iterable(map(_terms_of, text.casefold().split())))


def term_ids(space: str, kind: str, text: str) -> list[int]:
    """The terms as numbers, which fit any index. They differ by namespace and kind, so that those share no list."""
    return list(_term_ids(space, kind, text))


def indexed_term_ids(space: str, kind: str, text: str) -> list[int]:
    """They end, with a mark, where the text goes past the limit of distinct terms."""
    if len(text) < MOST_TERMS // 2:
        return term_ids(space, kind, text)
    ids, counts = list[int](), dict[int, int]()
    for term in _term_ids(space, kind, text):
        count = counts[term] = counts.get(term, 0) + 1
        if len(counts) > MOST_TERMS:
            return [*ids, PARTLY_INDEXED]
        if count <= MOST_REPEATS:
            ids.append(term)
    return ids


def name_ids(space: str, kind: str, names: Iterable[str]) -> list[int]:
    seed = _seed(space, kind)
    return [min(~(crc32(name.encode()) >> 1 ^ seed), PARTLY_INDEXED - 1) for name in names]


def unpack_terms(sent: bytes | None) -> NDArray[np.int32]:
    """From `array_send` less its 20 bytes of header, which leaves a length before each value."""
    return np.frombuffer(sent or b"", dtype=">i4")[1::2]


def _term_ids(space: str, kind: str, text: str) -> Iterator[int]:
    tokens = (_common_hashes(token) if len(token) < 40 else _hashes(token) for token in text.casefold().split())
    return map(_seed(space, kind).__xor__, chain.from_iterable(tokens))


def _seed(space: str, kind: str) -> int:
    return crc32(kind.encode(), int(space[:8], 16)) >> 1


def _terms_of(token: str) -> list[str]:
    """A script that is written without spaces gives pairs of characters."""
    if token.isascii() and token.isalnum():
        return stems(token)
    pairs = [run[i : i + 2] for run in _UNSPACED_RUN.findall(token) for i in range(max(1, len(run) - 1))]
    spaced = _UNSPACED_RUN.sub(" ", token)
    return stems(spaced) + _COMPOUND.findall(spaced) + pairs


def _hashes(token: str) -> list[int]:
    return [crc32(term.encode()) >> 1 for term in _terms_of(token)]


_common_hashes = text_cache(20_000)(_hashes)


def is_identifier(term: str) -> bool:
    """`ERR_CONN_RESET`, `libfoo-2.3` and `E1101` are; `read-only` and `3.11` are not."""
    return bool(_LETTER.search(term) and _DIGIT_OR_UNDERSCORE.search(term)) and len(term) > 3
