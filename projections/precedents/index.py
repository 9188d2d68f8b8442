"""One namespace's entries and vectors in memory, where the candidates are found with no trip to Postgres."""

from collections.abc import Sequence
from typing import Any

import numkong
import numpy as np
from numpy.typing import NDArray

from ..models.model import Vector
from .facets import Facets
from .postings import COUNT_BITS, Postings
from .ranking import Candidates, Floats, Integers, QueryWords, Wanted
from .scope import ATTRIBUTE, Test
from .words import MOST_REPEATS, PARTLY_INDEXED

NEVER = np.iinfo(np.int64).max
_SHORTLIST, _SHORTLIST_SHARE = 600, 30  # this many rows, and one in this many more, are compared in full

_kernels: Any = numkong


class Index:
    """Not safe for two threads at once: its arrays grow in place, so that none is ever held twice."""

    def __init__(self) -> None:
        self._positions = np.zeros(0, np.int64)
        self._records = np.zeros(0, np.int64)
        self._retired_at = np.zeros(0, np.int64)
        self._lengths = np.zeros(0, np.int64)
        self._embedded = np.zeros(0, bool)
        self._vectors = np.zeros((0, 0), np.float16)  # the very numbers that Postgres holds
        self._signs = np.zeros((0, 0), np.uint64)  # a row for each 64 dimensions, which is the quickest to scan
        self._postings, self._facets = Postings(), Facets()

    @property
    def nbytes(self) -> int:
        held = (self._vectors, self._signs, self._postings, self._facets, self._embedded)
        return sum(part.nbytes for part in held) + 4 * self._positions.nbytes

    @property
    def lacks_vectors(self) -> bool:
        return not self._embedded.all()

    def add(self, entries: Sequence[Sequence[Any]], terms: Integers) -> None:
        """Entries that follow all those held. `terms` has all of theirs, end to end."""
        positions, records, retired_at, lengths, sizes, fields, attributes = zip(*entries, strict=True)
        first, size = len(self._positions), len(self._positions) + len(entries)
        for column, values in (
            (self._positions, positions),
            (self._records, records),
            (self._retired_at, [at or NEVER for at in retired_at]),
            (self._lengths, lengths),
            (self._embedded, False),
            (self._vectors, 0),
        ):
            column.resize((size, *column.shape[1:]), refcheck=False)
            column[first:] = values
        self._signs = np.pad(self._signs, ((0, 0), (0, len(entries))))
        self._postings.add(terms, np.repeat(np.arange(first, size), sizes))
        for row, own, attached in zip(range(first, size), fields, attributes, strict=True):
            for name, value in own.items():
                self._facets.add(row, name, value)
            for name, value in attached.items() if attached else ():
                self._facets.add(row, ATTRIBUTE + name, value)

    def retire(self, positions: Sequence[int], at: Sequence[int]) -> None:
        self._retired_at[self._positions.searchsorted(positions)] = at

    def set_vectors(self, positions: Sequence[int], vectors: NDArray[np.float16]) -> None:
        signs = _signs_of(vectors)
        if not self._vectors.shape[1]:
            self._vectors = np.zeros((len(self._positions), vectors.shape[1]), np.float16)
            self._signs = np.zeros((len(signs), len(self._positions)), np.uint64)
        rows = self._positions.searchsorted(positions)
        self._vectors[rows], self._signs[:, rows], self._embedded[rows] = vectors, signs, True

    def find(self, at: int, tests: list[Test], words: QueryWords, vector: Vector | None, wanted: Wanted) -> Candidates:
        active = (self._positions <= at) & (self._retired_at > at)
        allowed = active
        for test in tests:
            allowed = allowed & self._facets.passing(test, len(active))

        postings = self._postings.of([*words.asked, PARTLY_INDEXED])
        holders = {term: posting >> COUNT_BITS for term, posting in postings.items()}
        counts = {term: int(np.count_nonzero(active.take(rows))) for term, rows in holders.items()}
        words.partly_indexed = counts.pop(PARTLY_INDEXED, 0)
        words.frequencies = {term: count for term, count in counts.items() if count}
        words.records = int(np.count_nonzero(active))
        words.mean_length = max(int(self._lengths.sum() - self._lengths.compress(~active).sum()), 1) / max(
            words.records, 1
        )

        chosen = np.zeros(len(active), bool)
        for term in words.rarest(wanted.by_words) if wanted.by_words else ():
            chosen[holders[term].compress(allowed.take(holders[term]))[-2 * wanted.by_words :]] = True
        if wanted.newest:
            chosen[np.flatnonzero(allowed)[-wanted.newest :]] = True
        query = None if vector is None or not self._vectors.shape[1] else vector.astype(np.float16)[None]
        if query is not None:
            chosen[self._nearest(query, np.flatnonzero(allowed & self._embedded), wanted.nearest)] = True
        rows = np.flatnonzero(chosen)

        cosines = np.full(len(rows), np.nan)
        if query is not None:
            cosines = np.where(self._embedded[rows], self._cosines(query, rows), np.nan)
        occurrences, sought = np.zeros((len(rows), len(words.held))), rows.astype(np.uint32)
        for column, term in enumerate(words.held):
            found = postings[term].take(holders[term].searchsorted(sought), mode="clip")
            occurrences[:, column] = (found & MOST_REPEATS) * (found >> COUNT_BITS == sought)
        return Candidates(self._records[rows], cosines, self._lengths[rows], occurrences)

    def _nearest(self, query: NDArray[np.float16], rows: Integers, count: int) -> Integers:
        """Vectors that are near agree in most signs, and signs are a sixteenth as much to read."""
        shortlist = max(_SHORTLIST, 4 * count) + len(rows) // _SHORTLIST_SHARE
        if len(rows) > 2 * shortlist:
            unlike = np.zeros(len(self._positions), np.uint16)
            for held, asked in zip(self._signs, _signs_of(query), strict=True):
                unlike += np.bitwise_count(held ^ asked)
            rows = rows[_least(unlike.take(rows).astype(np.float64), shortlist)]
        return rows[_least(-self._cosines(query, rows), count)]

    def _cosines(self, query: NDArray[np.float16], rows: Integers) -> Floats:
        if not len(rows):
            return np.zeros(0)
        return np.asarray(_kernels.cdist(query, self._vectors.take(rows, axis=0), metric="dot")).reshape(-1)


def _signs_of(vectors: NDArray[np.float16]) -> NDArray[np.uint64]:
    bits = np.zeros((len(vectors), -(-vectors.shape[1] // 64) * 64), bool)
    bits[:, : vectors.shape[1]] = vectors > 0
    return np.packbits(bits, axis=1).view(np.uint64).T


def _least(values: Floats, count: int) -> Integers:
    """Where the least values stand, in rising order. Of equals at the edge, the last are taken."""
    if len(values) <= count:
        return np.arange(len(values))
    edge = np.partition(values, count - 1)[count - 1]
    chosen = values < edge
    chosen[np.flatnonzero(values == edge)[np.count_nonzero(chosen) - count :]] = True
    return np.flatnonzero(chosen)
