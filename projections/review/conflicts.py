"""Two unlinked active decisions that answer nearly the same scenario differently."""

from ...store.database import Row
from ..engine.read_context import ReadContext
from ..graph import records
from ..lifecycle import holds
from .doubt import Doubt, Trail
from .stance import is_another_question, is_same_answer

SIMILARITY = 0.8  # of the two scenarios; docs/review.md has how it was chosen
_PARAGRAPH, _PARAGRAPH_SIMILARITY = 300, 0.9  # two paragraphs reach 0.8 by sharing a topic, and no question
MOST_PAIRS = 20_000
_CHARACTERS = 2_000  # of each text, for judging by words


def _active(digest: str) -> str:
    return f"""(
        SELECT r.position, r.key_id, r.memory_key, left(coalesce(r.scenario, r.reasoning), {_CHARACTERS}) AS scenario,
            left(coalesce(r.outcome, ''), {_CHARACTERS}) AS outcome,
            {records.last_remark("Reaffirmed", "position")} AS reaffirmed
        FROM {{precedents}}.entries e,
            LATERAL (SELECT * FROM {{graph}}.records WHERE space = e.space AND position = e.position LIMIT 1) r
        WHERE e.digest = {digest} AND {holds("e", "retired_at")} OFFSET 0)"""


def _linked(one: str, other: str) -> str:
    return f"""(
        EXISTS (SELECT FROM {{graph}}.links l WHERE down_id = {one}.key_id AND up_key = {other}.memory_key
                AND {holds("l", "ended_at")})
        OR EXISTS (SELECT FROM {{graph}}.records l WHERE kind = 'link' AND from_key = {one}.memory_key
                   AND to_key = {other}.memory_key AND (space = %(space)s AND {holds("l", "retired_at")}) IS TRUE))"""


_PAIRS = f"""
SELECT row_to_json(a) AS one, row_to_json(b) AS other
FROM (SELECT * FROM {{vectors}}.twins WHERE WHICH AND similarity >= {SIMILARITY} ORDER BY similarity DESC) t,
    LATERAL {_active("t.digest")} a, LATERAL {_active("t.twin")} b
WHERE coalesce(greatest(a.reaffirmed, b.reaffirmed), 0) < greatest(a.position, b.position)
    AND (t.similarity >= {_PARAGRAPH_SIMILARITY} OR least(length(a.scenario), length(b.scenario)) <= {_PARAGRAPH})
    AND NOT {_linked("a", "b")} AND NOT {_linked("b", "a")}
LIMIT {MOST_PAIRS + 1}
"""
_ALL = "space = %(space)s AND digest < twin"
_OF_ONE = f"""digest = (SELECT digest FROM {{precedents}}.entries
                        WHERE space = %(space)s AND position = {records.latest("%(only)s", "position")})"""


def conflicts(context: ReadContext, only: str | None = None) -> list[Doubt]:
    pairs: list[Row] = []
    if len(pairs) > MOST_PAIRS:
        context.warn("conflicts_truncated", f"only the {MOST_PAIRS:,} closest pairs were checked for conflicts")
    found: list[Doubt] = []
    for pair in pairs[:MOST_PAIRS]:
        one, other = pair["one"], pair["other"]
        if not (
            is_another_question(one["scenario"], other["scenario"]) or is_same_answer(one["outcome"], other["outcome"])
        ):
            for this, that in ((one, other), (other, one)):
                trail = Trail(that["memory_key"], that["memory_key"]).to(this["memory_key"])
                found.append(Doubt(this["position"], "possible_conflict", that["memory_key"], trail))
    return found
