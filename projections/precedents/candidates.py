"""The few dozen decisions worth scoring: the nearest by meaning, and those with the query's rarest words."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from ...store.database import as_array
from ..engine.read_context import ReadContext
from ..lifecycle import holds
from ..vectors.models import Vector
from .ranking import Floats, Integers, QueryWords
from .view import DECISIONS, TERMS
from .words import is_identifier, term_ids, terms

NEAREST = 60
_ALWAYS_EXACT = 1_000
_WALK_COST = 3_000  # in scanned rows, of walking the index when it passes one row out of scope for each in scope

# The table counts what is active now. Undoing the changes since the reading's position keeps as_of exact.
_FREQUENCIES = f"""
WITH since AS (
    SELECT terms, -1 AS sign FROM {{precedents}}.entries
    WHERE space = %(space)s AND position > %(at)s AND retired_at IS NULL
    UNION ALL
    SELECT terms, 1 FROM {{precedents}}.entries
    WHERE space = %(space)s AND retired_at > %(at)s AND position + 0 <= %(at)s
)
SELECT term, sum(count)::bigint AS count FROM (
    SELECT f.* FROM unnest(%(terms)s::int[] || ARRAY[{DECISIONS}, {TERMS}]) AS wanted,
        LATERAL (SELECT term, count FROM {{precedents}}.frequencies WHERE space = %(space)s AND term = wanted LIMIT 1) f
    UNION ALL SELECT term, sign FROM since, unnest(%(terms)s::int[]) AS term WHERE term = ANY(terms)
    UNION ALL SELECT {DECISIONS}, sign FROM since
    UNION ALL SELECT {TERMS}, sign * cardinality(terms) FROM since
) counted GROUP BY term HAVING sum(count) > 0
"""

_INDEXED = "(SELECT reltuples FROM pg_class WHERE oid = '{vectors}.embeddings'::regclass)"
# A larger index needs a wider beam for the same recall: 72 at 10,000 vectors, and 128 at 100,000. As a condition that
# names no row, this runs once, before the scan.
_SET_BEAM = f"""(SELECT set_config('hnsw.ef_search', round(7.2 * greatest({_INDEXED}, 10000) ^ 0.25)::text, true))"""
_DISTANCE = "(SELECT embedding <#> %(vector)s::halfvec FROM {vectors}.embeddings WHERE digest = e.digest)"
_ENTRY = "LATERAL (SELECT * FROM {precedents}.entries WHERE space = %(space)s AND position = place LIMIT 1) e"


@dataclass(frozen=True, slots=True)
class Scope:
    """Which active decisions a search may return."""

    category: str = ""
    agent: str | None = None
    with_outcome_only: bool = False

    @property
    def conditions(self) -> list[str]:
        wanted = {
            "e.category = %(category)s": self.category,
            "e.agent = %(agent)s": self.agent,
            "e.outcome_at <= %(at)s": self.with_outcome_only,
        }
        return [condition for condition, asked in wanted.items() if asked]

    @property
    def sql(self) -> str:
        return " AND ".join(["e.space = %(space)s", holds("e", "retired_at"), *self.conditions])

    @property
    def check(self) -> str:
        """The same test, in a form that cannot draw the planner away from the index that finds the row."""
        return f"({self.sql}) IS TRUE"

    @property
    def params(self) -> dict[str, Any]:
        return {"category": self.category.casefold(), "agent": self.agent}


def query_words(context: ReadContext, query: str) -> QueryWords:
    words = terms(query)
    ids = term_ids(context.space, query)
    found = {row["term"]: row["count"] for row in context.rows(_FREQUENCIES, terms=as_array(sorted(set(ids))))}
    decisions, length = found.pop(DECISIONS, 0), found.pop(TERMS, 1)
    identifiers = {id_ for id_, word in zip(ids, words, strict=True) if is_identifier(word)}
    return QueryWords(Counter(ids), identifiers, found, decisions, length / max(decisions, 1))


class Candidates(NamedTuple):
    """Side by side, in no order."""

    positions: Integers
    key_ids: NDArray[np.str_]
    cosines: Floats  # NaN where there is no vector
    lengths: Integers
    terms: Integers  # of them all, end to end

    def joined(self, more: "Candidates") -> "Candidates":
        new = ~np.isin(more.positions, self.positions)
        return Candidates(
            np.append(self.positions, more.positions[new]),
            np.append(self.key_ids, more.key_ids[new]),
            np.append(self.cosines, more.cosines[new]),
            np.append(self.lengths, more.lengths[new]),
            np.append(self.terms, more.terms[np.repeat(new, more.lengths)]),
        )


def nearest(
    context: ReadContext, vector: Vector, scope: Scope, count: int = NEAREST, *, exact: bool | None = None
) -> Candidates:
    if not (few_qualify(context, scope) if exact is None else exact):
        # The index holds every tenant's vectors, so it is walked until enough are in scope.
        # Far from the query, where a filter may lead, it finds them out of order; so it is walked further.
        walked = count * (3 if scope.conditions else 1)
        in_scope = f"FROM {{precedents}}.entries e WHERE digest = v.digest AND {scope.check}"
        sql = f"""
            SELECT e.*, v.distance FROM (
                SELECT digest, embedding::halfvec({len(vector)}) <#> %(vector)s::halfvec AS distance
                FROM {{vectors}}.embeddings v
                WHERE {_SET_BEAM} IS NOT NULL AND space = %(space)s AND (SELECT true {in_scope} LIMIT 1)
                ORDER BY distance LIMIT {walked}
            ) v, LATERAL (SELECT position, key_id, terms {in_scope} ORDER BY position DESC LIMIT {count}) e
            LIMIT {walked + 3 * count}"""
        found = _fetch(context, sql, scope, vector)
        if len(found.positions) >= walked:
            return found
    sql = f"""
        SELECT e.*, distance FROM (
            SELECT place, distance FROM (
                SELECT position AS place, {_DISTANCE} AS distance FROM {{precedents}}.entries e
                WHERE {scope.sql} OFFSET 0
            ) scored WHERE distance IS NOT NULL ORDER BY distance, place DESC LIMIT {count}
        ) chosen, {_ENTRY}"""
    return _fetch(context, sql, scope, vector)


def few_qualify(context: ReadContext, scope: Scope) -> bool:
    """A scan costs as much as there are rows in scope; the index, as much as there are rows outside it for each."""
    [sizes] = context.rows(
        f"SELECT {_INDEXED} AS indexed, coalesce("
        f"(SELECT count FROM {{precedents}}.frequencies WHERE space = %(space)s AND term = {DECISIONS}), 0) AS active"
    )
    filtered = scope.conditions or context.in_the_past
    in_the_way = max(sizes["indexed"], sizes["active"]) - (0 if filtered else sizes["active"])
    break_even = max(_ALWAYS_EXACT, int(math.sqrt(_WALK_COST * in_the_way)))
    if not filtered:
        return sizes["active"] <= break_even
    sql = f"SELECT count(*) FROM (SELECT FROM {{precedents}}.entries e WHERE {scope.sql} LIMIT %(most)s) counted"
    return context.value(sql, most=break_even + 1, **scope.params) <= break_even


def by_words(
    context: ReadContext, scope: Scope, words: QueryWords, vector: Vector | None, count: int, newest: int
) -> Candidates:
    """About `count` decisions with the query's rarest words, and the `newest` few whatever they say."""
    sql = f"""
        SELECT e.*, {"NULL::float" if vector is None else _DISTANCE} AS distance FROM (
            (SELECT position FROM {{precedents}}.entries e WHERE terms && %(rare)s::int[] AND {scope.check}
             LIMIT {2 * count})
            UNION (SELECT position FROM {{precedents}}.entries e WHERE {scope.sql}
                   ORDER BY position DESC LIMIT {newest})
        ) AS chosen (place), {_ENTRY}"""
    return _fetch(context, sql, scope, vector, rare=as_array(words.rarest(count)))


def _fetch(context: ReadContext, entries: str, scope: Scope, vector: Vector | None, **params: Any) -> Candidates:
    # One value for all the candidates, since loading a row costs Python more than scoring it.
    sql = f"""
        SELECT json_agg(json_build_array(position, key_id, distance, cardinality(terms))) AS found,
            string_agg(substring(array_send(terms) FROM 21), '') AS terms
        FROM ({entries}) entries"""
    [row] = context.rows(sql, vector=None if vector is None else as_text(vector), **scope.params, **params)
    positions, key_ids, distances, lengths = zip(*row["found"], strict=True) if row["found"] else [()] * 4
    # After its 20 bytes of header, Postgres sends an array as a length before each value.
    held = np.frombuffer(row["terms"] or b"", dtype=">i4")[1::2]
    cosines = -np.array(distances, np.float64)
    return Candidates(np.array(positions, np.int64), np.array(key_ids, np.str_), cosines, np.array(lengths, int), held)


def as_text(vector: Vector) -> str:
    return orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY).decode()
