"""A precedent search, from the query to the ranked records."""

from dataclasses import dataclass

import numpy as np

from ...store.database import Row, as_json
from ..budget import Budget
from ..engine.read_context import ReadContext
from ..graph import records
from ..lifecycle import holds
from ..vectors.embedder import Embedder
from ..vectors.models import ModelError
from ..vectors.view import EMBED
from . import ranking
from .candidates import Scope, by_words, few_qualify, nearest, query_words

VIEWS = ("graph", "precedents", "vectors")
_BY_WORDS, _BY_WORDS_ALONE = 150, 1_000

_CITATIONS = f"""
SELECT (
    SELECT count(*) FROM (
        SELECT FROM {{graph}}.links l
        WHERE up_id = candidate::uuid AND relation IN ('caused', 'influenced') AND {holds("l", "ended_at")}
          AND {records.latest("l.down_id", "kind = 'decision' AND (retired_at <= %(at)s) IS NOT TRUE")}
        LIMIT {ranking.DEGREE_CAP}
    ) citing
) AS citations, ARRAY(
    SELECT DISTINCT up_id FROM {{graph}}.links l
    WHERE down_id = candidate::uuid AND relation IN ('caused', 'influenced') AND {holds("l", "ended_at")}
) AS cites
FROM json_array_elements_text(%(candidates)s::json) AS candidate
"""


@dataclass(frozen=True, slots=True)
class Found:
    records: list[Row]  # each with its `similarity`
    pending: int
    truncated: bool


def search(
    context: ReadContext, embedder: Embedder, query: str, scope: Scope, top_k: int, *, by_authority: bool = False
) -> Found:
    embedding = embedder.begin_embedding(context, query)
    pending, words = embedder.pending(context), query_words(context, query)
    exact = few_qualify(context, scope)
    try:
        vector = embedding.result()
        if pending and embedder.has_passed(context, EMBED):
            pending = embedder.pending(context)
    except ModelError as error:
        context.warn("words_only", f"searched by words alone: {error}")
        vector = None

    # Without vectors to lean on, look through more words, and make up the number with the newest.
    unaided = vector is None or pending > 0
    count = _BY_WORDS_ALONE if unaided else _BY_WORDS
    # The two kinds of candidate are fetched side by side.
    worded = embedder.query_threads.submit(by_words, context, scope, words, vector, count, top_k * unaided)
    near = None if vector is None else nearest(context, vector, scope, exact=exact)
    candidates = near.joined(worded.result()) if near else worded.result()
    if not candidates.positions.size:
        return Found([], pending, False)

    similarities = ranking.similarities(words, candidates.cosines, candidates.lengths, candidates.terms)
    scores = _with_authority(context, candidates.key_ids.tolist(), similarities) if by_authority else similarities
    order = np.lexsort((-candidates.positions, -scores))[:top_k]  # of equals, the newest first
    best = dict[int, float](zip(candidates.positions[order].tolist(), similarities[order].tolist(), strict=True))
    budget = Budget()
    found = [
        record | {"similarity": round(min(max(best[record["position"]], 0), 1), 4)}
        for record in records.by_positions(context, list(best), budget)
    ]
    return Found(found, pending, budget.spent)


def _with_authority(context: ReadContext, key_ids: list[str], scores: ranking.Floats) -> ranking.Floats:
    index = {key_id.replace("-", ""): i for i, key_id in enumerate(key_ids)}
    rows = context.rows(_CITATIONS, candidates=as_json(key_ids))
    links = [(citing, index[cited]) for citing, row in enumerate(rows) for cited in row["cites"] if cited in index]
    return ranking.with_authority(scores, [row["citations"] for row in rows], links)
