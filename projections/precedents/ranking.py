"""Scoring a search's candidates. docs/search.md gives the reasons for the constants."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]

K1, B = 1.2, 0.75  # BM25's usual values
WORD_WEIGHT = 0.2
IDENTIFIER_WEIGHT, SHORT_QUERY = 0.5, 12
NAME_WEIGHT = 0.6
DEGREE_WEIGHT, DEGREE_CAP = 0.03, 20
VOTE_WEIGHT, VOTE_TEMPERATURE = 0.3, 0.1
COVERAGE_WEIGHT = 0.3
MOSTLY = 0.6  # the coverage that is close whatever the meaning


@dataclass
class QueryWords:
    """A query's terms. Whatever finds the candidates says how common each is among the active records."""

    counts: Counter[int]
    identifiers: set[int]
    names: set[int]
    frequencies: dict[int, int] = field(default_factory=dict[int, int])  # only of the terms that some record holds
    records: int = 0
    mean_length: float = 1
    partly_indexed: int = 0

    @property
    def asked(self) -> list[int]:
        return sorted(self.counts.keys() | self.names)

    @cached_property
    def held(self) -> list[int]:
        """The columns of the candidates' occurrences."""
        return sorted(self.frequencies)

    def rarest(self, rows: int) -> list[int]:
        """The rarest terms that about this many rows hold between them; at least one."""
        chosen: list[int] = []
        for term, frequency in sorted(self.frequencies.items(), key=lambda item: (item[1], item[0])):
            rows -= frequency
            if rows < 0 and chosen:
                break
            chosen.append(term)
        return chosen


class Candidates(NamedTuple):
    """Side by side, in no order."""

    positions: Integers  # of their records
    cosines: Floats  # NaN where there is no vector
    lengths: Integers
    occurrences: Floats  # a row for each candidate, and a column for each of `QueryWords.held`


class Scores(NamedTuple):
    similarity: Floats  # at most 1
    by_words: Floats  # BM25, as a share of the best candidate's
    coverage: Floats  # the share of the query's words that it holds, each weighted by its rarity
    close: NDArray[np.bool_]


def score(words: QueryWords, candidates: Candidates) -> Scores:
    """A candidate with no vector has its words stand in for its meaning."""
    _, cosines, lengths, occurrences = candidates
    rarity = _rarity(np.array([words.frequencies[term] for term in words.held]), words.records)
    repeats = np.array([words.counts[term] for term in words.held])  # 0 for a name
    holds = occurrences > 0

    damping = K1 * (1 - B + B * lengths / words.mean_length)
    bm25 = (occurrences / (occurrences + damping[:, None])) @ (rarity * repeats)
    by_words = bm25 / max(bm25.max(), 1e-9)
    unembedded = np.isnan(cosines)
    by_meaning = np.where(unembedded, by_words * cosines[~unembedded].max(initial=0.5), cosines)
    similarity = (1 - WORD_WEIGHT) * by_meaning + WORD_WEIGHT * by_words

    rarest_possible = float(_rarity(np.ones(1), words.records)[0])
    word_rarity = rarity * (repeats > 0)
    unheld = len(words.counts.keys() - words.frequencies.keys())
    coverage = holds @ word_rarity / max(word_rarity.sum() + unheld * rarest_possible, 1e-9)
    evidence = np.where(unembedded, coverage / 2, cosines) + COVERAGE_WEIGHT * coverage
    close = (evidence >= _bar(words.records)) | (coverage >= MOSTLY)

    # A sentence model hardly tells one identifier from another. In a short query a rare one is the point, and
    # whatever holds it comes first; in a long one it is more often in passing. So it is with a key or a number.
    brevity = min(1, SHORT_QUERY / max(words.counts.total(), 1))
    exact = rarity * [term in words.identifiers for term in words.held] / rarest_possible
    if exact.any():
        bonus = IDENTIFIER_WEIGHT * brevity * (holds @ exact) / np.count_nonzero(exact)
        similarity = (1 - bonus.max()) * similarity + bonus
        close |= bonus >= IDENTIFIER_WEIGHT / 2
    named = holds[:, repeats == 0].any(axis=1)
    if named.any():
        similarity = (1 - NAME_WEIGHT * brevity) * similarity + NAME_WEIGHT * brevity * named
    return Scores(similarity, by_words, coverage, close | named)


def _bar(records: int) -> float:
    """What a close match must reach. Among more records, the best of the unrelated ones scores higher by chance."""
    return 0.27 + 0.02 * math.log(min(max(records, 10), 1_000))


def _rarity(frequencies: NDArray[np.number], records: int) -> Floats:
    return np.log1p((max(records, 1) - frequencies + 0.5) / (frequencies + 0.5)).astype(np.float64)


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


class Wanted(NamedTuple):
    """How many candidates of each sort to find."""

    nearest: int
    by_words: int = 0  # about this many hold the query's rarest words; up to twice as many are taken
    newest: int = 0
