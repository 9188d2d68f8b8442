"""A search, from the query to the ranked records."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np

from ...store.database import Row, as_array
from ..budget import Budget
from ..engine.read_context import ReadContext
from ..graph import records
from ..lifecycle import holds
from ..models.model import ModelError, Vector
from ..vectors.embedder import Embedder
from . import ranking
from .cache import Cached, IndexCache
from .candidates import Finder
from .names import names_in_query
from .ranking import Candidates, QueryWords, Wanted
from .scope import Scope
from .words import MOST_TERMS, is_identifier, name_ids, term_ids, terms

VIEWS = ("graph", "precedents", "vectors")
NEAREST = 60
_BY_WORDS, _BY_WORDS_ALONE = 150, 1_000

_CITATIONS = f"""
SELECT c.key_id, (
    SELECT count(*) FROM (
        SELECT FROM {{graph}}.links l
        WHERE up_id = c.key_id AND relation IN ('caused', 'influenced') AND {holds("l", "ended_at")}
          AND {records.latest("l.down_id", "kind = 'decision' AND (retired_at <= %(at)s) IS NOT TRUE")}
        LIMIT {ranking.DEGREE_CAP}
    ) citing
) AS citations, ARRAY(
    SELECT DISTINCT up_id FROM {{graph}}.links l
    WHERE down_id = c.key_id AND relation IN ('caused', 'influenced') AND {holds("l", "ended_at")}
) AS cites
FROM unnest(%(candidates)s::bigint[]) AS candidate,
    LATERAL (SELECT key_id FROM {{graph}}.records WHERE space = %(space)s AND position = candidate LIMIT 1) c
"""


@dataclass(frozen=True, slots=True)
class Found:
    records: list[Row] = field(default_factory=list[Row])  # with `similarity`, `close`, `by_words` and `lift`
    pending: int = 0
    truncated: bool = False
    coverage: float = 0  # the most of the query's words that any candidate holds


def search(
    context: ReadContext,
    embedder: Embedder,
    query: str,
    scope: Scope,
    top_k: int,
    *,
    by_authority: bool = False,
    cache: IndexCache | None = None,
) -> Found:
    vector, scope = _embedded(context, embedder, query), replace(scope, person=context.person)
    cached, pending = _cached(context, scope, cache), 0
    if cached is None or cached.lacks_vectors:
        pending = embedder.pending(context, scope.kind)
        if pending and vector is not None and embedder.has_embedded(context, scope.kind):
            pending = embedder.pending(context, scope.kind)
        cached = cached and _cached(context, scope, cache, for_vectors=True)

    # Without vectors to lean on, look through more words, and make up the number with the newest.
    unaided = vector is None or pending > 0
    wanted = Wanted(NEAREST, _BY_WORDS_ALONE, top_k) if unaided else Wanted(NEAREST, _BY_WORDS)
    words = query_words(context.space, scope, query)
    candidates = _find(context, scope, cached, words, vector, wanted)
    if words.partly_indexed:
        left_out = f"{words.partly_indexed:,} of the records are searched only up to {MOST_TERMS:,} distinct words"
        context.warn("partly_indexed", left_out)
    if not candidates.positions.size:
        return Found(pending=pending)

    scores = ranking.score(words, candidates)
    ranks = _with_authority(context, candidates.positions, scores.similarity) if by_authority else scores.similarity
    best = {
        int(candidates.positions[at]): {
            "similarity": _shown(float(scores.similarity[at])),
            "close": bool(scores.close[at]),
            "by_words": float(scores.by_words[at]),
            "lift": float(ranks[at] - scores.similarity[at]),
        }
        for at in np.lexsort((-candidates.positions, -ranks))[:top_k].tolist()  # of equals, the newest first
    }
    budget = Budget()
    rows = records.by_positions(context, list(best), budget)
    found = [row | best[row["position"]] for row in rows if not row["redacted"]]
    return Found(found, pending, budget.spent, float(scores.coverage.max()))


def nearest_positions(
    context: ReadContext, vector: Vector, scope: Scope, count: int, cache: IndexCache | None = None
) -> list[tuple[int, float]]:
    """The positions of the records nearest in meaning, each with its cosine, the nearest first."""
    scope = replace(scope, person=context.person)
    cached = _cached(context, scope, cache)
    found = _find(context, scope, cached, QueryWords(Counter(), set(), set()), vector, Wanted(count))
    order = np.lexsort((-found.positions, -found.cosines))[:count]
    return list(zip(found.positions[order].tolist(), found.cosines[order].tolist(), strict=True))


def merged(results: Mapping[str, Found], top_k: int) -> Found:
    """The best of several namespaces, each row naming its own.

    A row's score for words is a share of its namespace's best, however poor that is. So it is scaled by how
    much of the query that namespace covers, against the one that covers most.
    """
    coverage, rows = max(found.coverage for found in results.values()), list[Row]()
    for namespace, found in results.items():
        discount = ranking.WORD_WEIGHT * (1 - found.coverage / coverage) if coverage else 0
        for row in found.records:
            row |= {"namespace": namespace, "similarity": _shown(row["similarity"] - discount * row["by_words"])}
            rows.append(row)
    if len(results) == 1:
        return next(iter(results.values()))
    budget = Budget()
    rows = list(takewhile(budget.admits, sorted(rows, key=lambda row: -row["similarity"] - row["lift"])[:top_k]))
    truncated = budget.spent or any(found.truncated for found in results.values())
    return Found(rows, sum(found.pending for found in results.values()), truncated, coverage)


def query_words(space: str, scope: Scope, query: str) -> QueryWords:
    ids = term_ids(space, scope.kind, query)
    identifiers = {id_ for id_, word in zip(ids, terms(query), strict=True) if is_identifier(word)}
    return QueryWords(Counter(ids), identifiers, set(name_ids(space, scope.kind, names_in_query(query))))


def _embedded(context: ReadContext, embedder: Embedder, query: str) -> Vector | None:
    try:
        return embedder.model_of(context).embed(query)
    except ModelError as error:
        context.warn("words_only", f"searched by words alone: {error}")
        return None


def _cached(context: ReadContext, scope: Scope, cache: IndexCache | None, for_vectors: bool = False) -> Cached | None:
    return cache.current(context, scope.kind, for_vectors=for_vectors) if cache and scope.tests is not None else None


def _find(
    context: ReadContext, scope: Scope, cached: Cached | None, words: QueryWords, vector: Vector | None, wanted: Wanted
) -> Candidates:
    if cached:
        return cached.find(context.position, scope.tests or [], words, vector, wanted)
    return Finder(context, scope, words).find(vector, wanted)


def _shown(similarity: float) -> float:
    return round(min(max(similarity, 0), 1), 4)


def _with_authority(context: ReadContext, positions: ranking.Integers, scores: ranking.Floats) -> ranking.Floats:
    rows = context.rows(_CITATIONS, candidates=as_array(positions.tolist()))
    index = {row["key_id"]: at for at, row in enumerate(rows)}
    links = [(citing, index[cited]) for citing, row in enumerate(rows) for cited in row["cites"] if cited in index]
    return ranking.with_authority(scores, [row["citations"] for row in rows], links)
