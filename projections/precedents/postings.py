"""Which rows hold each term, and how often, in memory."""

import numpy as np
from numpy.typing import NDArray

from .ranking import Integers
from .words import MOST_REPEATS

COUNT_BITS = MOST_REPEATS.bit_length()
_MERGE_RATIO = 8

Posting = NDArray[np.uint32]  # for each row in rising order: row << COUNT_BITS | occurrences


class Postings:
    """Sorted runs of `term << 32 | posting`. New rows make a new run, and runs of like size are merged."""

    def __init__(self) -> None:
        self._runs: list[NDArray[np.int64]] = []

    @property
    def nbytes(self) -> int:
        return sum(run.nbytes for run in self._runs)

    def add(self, terms: Integers, rows: Integers) -> None:
        """A row for each occurrence of a term. They all come after the rows added before."""
        pairs, counts = np.unique(terms.astype(np.int64) << 32 | rows << COUNT_BITS, return_counts=True)
        run = pairs | np.minimum(counts, MOST_REPEATS)
        while self._runs and len(self._runs[-1]) < _MERGE_RATIO * len(run):
            run = np.concatenate([self._runs.pop(), run])
            run.sort(kind="stable")  # Timsort, which merges two runs in one pass
        self._runs.append(run)

    def of(self, terms: list[int]) -> dict[int, Posting]:
        """Only for the terms that some row holds."""
        firsts = np.array(terms, np.int64) << 32
        parts: dict[int, list[NDArray[np.int64]]] = {}
        for run in self._runs:
            starts, ends = run.searchsorted(firsts).tolist(), run.searchsorted(firsts | 0xFFFFFFFF, "right").tolist()
            for term, start, end in zip(terms, starts, ends, strict=True):
                if start < end:
                    parts.setdefault(term, []).append(run[start:end])
        return {term: np.concatenate(found, dtype=np.uint32, casting="unsafe") for term, found in parts.items()}
