"""The few dozen decisions worth scoring: the nearest by meaning, and those with the query's rarest words."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import orjson

from ...store.database import as_array
from ..engine.reading import Reading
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

_DISTANCE = "(SELECT embedding <#> %(vector)s::halfvec FROM {vectors}.embeddings WHERE digest = e.digest)"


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


def query_words(reading: Reading, query: str) -> QueryWords:
    words = terms(query)
    ids = term_ids(reading.space, query)
    found = {row["term"]: row["count"] for row in reading.rows(_FREQUENCIES, terms=as_array(sorted(set(ids))))}
    decisions, length = found.pop(DECISIONS, 0), found.pop(TERMS, 1)
    identifiers = {id_ for id_, word in zip(ids, words, strict=True) if is_identifier(word)}
    return QueryWords(Counter(ids), identifiers, found, decisions, length / max(decisions, 1))


def nearest(
    reading: Reading, vector: Vector, scope: Scope, count: int = NEAREST, *, exact: bool | None = None
) -> list[int]:
    """Positions of the decisions in scope that are nearest to a vector."""
    params = scope.params | {"vector": as_text(vector)}
    if not (few_qualify(reading, scope) if exact is None else exact):
        # The index holds every tenant's vectors, so it is walked until enough are in scope.
        # Far from the query, where a filter may lead, it finds them out of order; so it is walked further.
        walked = count * (3 if scope.conditions else 1)
        in_scope = f"FROM {{precedents}}.entries e WHERE digest = v.digest AND {scope.check}"
        sql = f"""
            SELECT e.position FROM (
                SELECT digest FROM {{vectors}}.embeddings v
                WHERE space = %(space)s AND (SELECT true {in_scope} LIMIT 1)
                ORDER BY embedding::halfvec({len(vector)}) <#> %(vector)s::halfvec LIMIT {walked}
            ) v, LATERAL (SELECT position {in_scope} ORDER BY position DESC LIMIT {count}) e
            LIMIT {walked + 3 * count}"""
        found: list[int] = reading.value(f"SELECT ARRAY({sql})", **params)
        if len(found) >= walked:
            return found
    sql = f"""
        SELECT position FROM (
            SELECT position, {_DISTANCE} AS distance FROM {{precedents}}.entries e WHERE {scope.sql} OFFSET 0
        ) scored WHERE distance IS NOT NULL ORDER BY distance, position DESC LIMIT {count}"""
    return reading.value(f"SELECT ARRAY({sql})", **params)


def few_qualify(reading: Reading, scope: Scope) -> bool:
    """A scan costs as much as there are rows in scope; the index, as much as there are rows outside it for each."""
    [sizes] = reading.rows(
        "SELECT (SELECT reltuples FROM pg_class WHERE oid = '{vectors}.embeddings'::regclass) AS indexed, coalesce("
        f"(SELECT count FROM {{precedents}}.frequencies WHERE space = %(space)s AND term = {DECISIONS}), 0) AS active"
    )
    filtered = scope.conditions or reading.in_the_past
    in_the_way = max(sizes["indexed"], sizes["active"]) - (0 if filtered else sizes["active"])
    break_even = max(_ALWAYS_EXACT, int(math.sqrt(_WALK_COST * in_the_way)))
    if not filtered:
        return sizes["active"] <= break_even
    sql = f"SELECT count(*) FROM (SELECT FROM {{precedents}}.entries e WHERE {scope.sql} LIMIT %(most)s) counted"
    return reading.value(sql, most=break_even + 1, **scope.params) <= break_even


class Candidates(NamedTuple):
    """Side by side, the newest first."""

    positions: list[int]
    key_ids: list[str]
    cosines: Floats  # NaN where there is no vector
    lengths: Integers
    terms: Integers  # of them all, end to end


def gather(
    reading: Reading,
    scope: Scope,
    words: QueryWords,
    vector: Vector | None,
    near: list[int],
    by_words: int,
    newest: int,
) -> Candidates | None:
    # One value for all the candidates, since loading a row costs Python more than scoring it.
    sql = f"""
        SELECT json_agg(json_build_array(position, key_id, {_DISTANCE if vector is not None else "NULL"},
                                         cardinality(terms))) AS found,
            string_agg(substring(array_send(terms) FROM 21), '') AS terms
        FROM (
            SELECT unnest(%(near)s::bigint[])
            UNION (SELECT position FROM {{precedents}}.entries e WHERE terms && %(rare)s::int[] AND {scope.check}
                   LIMIT {2 * by_words})
            UNION (SELECT position FROM {{precedents}}.entries e WHERE {scope.sql}
                   ORDER BY position DESC LIMIT {newest})
            ORDER BY 1 DESC
        ) AS chosen (place), LATERAL (
            SELECT * FROM {{precedents}}.entries WHERE space = %(space)s AND position = place LIMIT 1
        ) e"""
    rare, text = words.rarest(by_words), None if vector is None else as_text(vector)
    [row] = reading.rows(sql, near=as_array(near), rare=as_array(rare), vector=text, **scope.params)
    if row["found"] is None:
        return None
    positions, key_ids, distances, lengths = map(list[Any], zip(*row["found"], strict=True))
    # After its 20 bytes of header, Postgres sends an array as a length before each value.
    held = np.frombuffer(row["terms"], dtype=">i4")[1::2]
    return Candidates(positions, key_ids, -np.array(distances, dtype=np.float64), np.array(lengths), held)


def as_text(vector: Vector) -> str:
    return orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY).decode()
