"""Scoring a search's candidates. docs/search.md gives the reasons for the constants."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]

K1, B = 1.2, 0.75  # BM25's usual values
WORD_WEIGHT = 0.2
IDENTIFIER_WEIGHT, SHORT_QUERY = 0.5, 12
DEGREE_WEIGHT, DEGREE_CAP = 0.03, 20
VOTE_WEIGHT, VOTE_TEMPERATURE = 0.3, 0.1


@dataclass(frozen=True, slots=True)
class QueryWords:
    """A query's terms, and how common each is among the namespace's active decisions."""

    counts: Counter[int]
    identifiers: set[int]
    frequencies: dict[int, int]  # only of the terms that some decision holds
    decisions: int
    mean_length: float

    def rarest(self, rows: int) -> list[int]:
        """The rarest terms that about this many rows hold between them; at least one."""
        chosen: list[int] = []
        for term, frequency in sorted(self.frequencies.items(), key=lambda item: (item[1], item[0])):
            rows -= frequency
            if rows < 0 and chosen:
                break
            chosen.append(term)
        return chosen


def similarities(words: QueryWords, cosines: Floats, lengths: Integers, held: Integers) -> Floats:
    """At most 1. A cosine is NaN for a candidate with no vector, whose words then stand in for it."""
    terms = np.array(sorted(words.frequencies), dtype=np.int32)
    occurrences = _occurrences(terms, lengths, held)
    rarity = _rarity(np.array([words.frequencies[term] for term in terms.tolist()]), words.decisions)

    damping = K1 * (1 - B + B * lengths / words.mean_length)
    repeats = np.array([words.counts[term] for term in terms.tolist()])
    bm25 = (occurrences / (occurrences + damping[:, None])) @ (rarity * repeats)
    by_words = bm25 / max(bm25.max(), 1e-9)
    by_meaning = np.where(np.isnan(cosines), by_words * np.nanmax(np.append(cosines, 0.5)), cosines)
    scores = (1 - WORD_WEIGHT) * by_meaning + WORD_WEIGHT * by_words

    # A sentence model hardly tells one identifier from another. In a short query a rare one is the point, and
    # whatever holds it comes first; in a long one it is more often in passing.
    exact = rarity * np.isin(terms, list(words.identifiers)) / _rarity(np.ones(1), words.decisions)
    if exact.any():
        weight = IDENTIFIER_WEIGHT * min(1, SHORT_QUERY / words.counts.total())
        bonus = weight * ((occurrences > 0) @ exact) / np.count_nonzero(exact)
        scores = (1 - bonus.max()) * scores + bonus
    return scores


def _rarity(frequencies: NDArray[np.number], decisions: int) -> Floats:
    return np.log1p((decisions - frequencies + 0.5) / (frequencies + 0.5)).astype(np.float64)


def _occurrences(terms: Integers, lengths: Integers, held: Integers) -> Floats:
    """Candidates by query terms. `held` has every candidate's terms, end to end."""
    counts = np.zeros((len(lengths), len(terms)))
    hits = np.flatnonzero(np.isin(held, terms))
    np.add.at(counts, (np.searchsorted(np.cumsum(lengths), hits, "right"), np.searchsorted(terms, held[hits])), 1)
    return counts


def with_authority(scores: Floats, citations: list[int], links: list[tuple[int, int]]) -> Floats:
    """Favour what many decisions cite, and most of all what the best matches cite.

    A link is the index of the citing candidate, and of the cited one.
    """
    votes = np.exp((scores - scores.max()) / VOTE_TEMPERATURE)
    votes /= votes.sum()
    favoured = scores + DEGREE_WEIGHT * np.log1p(np.minimum(citations, DEGREE_CAP))
    for citing, cited in links:
        favoured[cited] += VOTE_WEIGHT * votes[citing]
    return favoured
