"""What is settled in a namespace: active decisions and rejected proposals, as claims to judge against."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...checks.claims import Claim, claim_of
from ...contract.filters import DecisionFilters
from ...domain.ownership import may_see_sql
from ...store.database import Row, as_array
from ..engine.read_context import ReadContext
from ..graph import records
from ..lifecycle import holds
from ..precedents.scope import Scope
from .view import term_ids

_FOR_EACH_WORD = 25  # the newest; a word that more decisions refuse singles none of them out


class Settled(NamedTuple):
    position: int
    memory_key: str
    claim: Claim
    reasoning: str
    proposal_id: str = ""


_IN_REPO = "(%(repo)s = '' OR {} IN ('', %(repo)s))"
_STANDS = f"""
    EXISTS (SELECT FROM {{graph}}.records r WHERE space = f.space AND position = f.record AND one_off IS NOT TRUE
            AND {holds("r", "retired_at")} AND {_IN_REPO.format("repo")} OFFSET 0)
    OR EXISTS (SELECT FROM {{graph}}.proposals WHERE space = f.space AND position = f.record AND status = 'rejected'
               AND closed_at <= %(at)s AND {_IN_REPO.format("coalesce(content ->> 'repo', '')")} OFFSET 0)"""

_REFUSING = f"""
SELECT ARRAY(
    SELECT record FROM (
        SELECT record, count(*) OVER (PARTITION BY term) AS holders FROM unnest(%(terms)s::int[]) AS term, LATERAL (
            SELECT record FROM (
                SELECT space, record FROM {{conflicts}}.refusals
                WHERE terms @> ARRAY[term] AND (space = %(space)s AND position <= %(at)s) IS TRUE
                ORDER BY position DESC OFFSET 0
            ) f WHERE {_STANDS} LIMIT {_FOR_EACH_WORD}
        ) holding
    ) found GROUP BY record ORDER BY sum(1.0 / holders) DESC, record DESC LIMIT %(most)s
)"""

_DECISIONS_AND_PROPOSALS = f"""
SELECT coalesce(json_agg(found), '[]') FROM unnest(%(places)s::bigint[]) AS place, LATERAL (
    SELECT position, memory_key, scenario, outcome, reasoning, {records.as_of_field("alternatives")} AS alternatives,
        NULL AS proposal_id, NULL AS standing
    FROM {{graph}}.records r WHERE space = %(space)s AND position = place AND NOT redacted AND {may_see_sql("r")}
    UNION ALL
    SELECT position, memory_key, content ->> 'scenario', coalesce(content ->> 'outcome', content ->> 'reasoning'),
        reason, NULL, proposal_id, (
            SELECT outcome FROM {records.latest("p.key_id")} r WHERE {holds("r", "retired_at")} AND {may_see_sql("r")}
        )
    FROM {{graph}}.proposals p WHERE space = %(space)s AND position = place AND NOT redacted AND {may_see_sql("p")}
) found
"""


def standing_decisions(repo: str) -> Scope:
    return Scope(DecisionFilters(one_off=False), repo)


def refusing(context: ReadContext, words: Iterable[str], repo: str, most: int) -> list[int]:
    """The positions of what turns down something with these words, the rarest words first."""
    terms = term_ids(context.space, words)
    return context.value(_REFUSING, terms=as_array(terms), repo=repo, most=most) if terms else []


def settled_at(context: ReadContext, places: Sequence[int]) -> list[Settled]:
    """In order, without repeats or what is redacted."""
    wanted = as_array(list(dict.fromkeys(places)))
    return list(map(as_settled, context.value(_DECISIONS_AND_PROPOSALS, places=wanted))) if places else []


def as_settled(row: Row) -> Settled:
    scenario, outcome, reasoning = (row[name] or "" for name in ("scenario", "outcome", "reasoning"))
    if "standing" in row and row["proposal_id"]:
        claim = Claim(scenario, row["standing"] or "", (outcome,), in_force=False)
        return Settled(row["position"], row["memory_key"], claim, reasoning, row["proposal_id"])
    claim = claim_of(scenario, outcome, reasoning, tuple(row["alternatives"] or ()))
    return Settled(row["position"], row["memory_key"], claim, reasoning)
