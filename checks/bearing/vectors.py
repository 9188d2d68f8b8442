"""TF-IDF: how alike a text is to each of some documents, by the terms that few of them hold."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

_LEAST_DOCUMENTS = 20  # rarity is reckoned as if there were this many, or among three every word would be common


class TermIndex:
    def __init__(self, documents: Sequence[Mapping[str, int]]) -> None:
        self._size = len(documents)
        total = max(self._size, _LEAST_DOCUMENTS) + 1
        holders = Counter(term for document in documents for term in document)
        self._rarest = math.log(total)
        self.rarity = {term: math.log(total / (count + 0.5)) for term, count in holders.items()}
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for index, document in enumerate(documents):
            for term, weight in self._unit(document, 0).items():
                self._postings[term].append((index, weight))

    def cosines(self, counts: Mapping[str, int], *, strictly: bool = False) -> list[float]:
        """`strictly` counts the terms that no document holds against the likeness."""
        found = [0.0] * self._size
        for term, weight in self._unit(counts, self._rarest * strictly).items():
            for index, held in self._postings.get(term, ()):
                found[index] += weight * held
        return found

    def _unit(self, counts: Mapping[str, int], unknown: float) -> dict[str, float]:
        weights = {term: (1 + math.log(count)) * self.rarity.get(term, unknown) for term, count in counts.items()}
        length = math.hypot(*weights.values()) or 1
        return {term: weight / length for term, weight in weights.items()}
