"""Finding in Postgres the few dozen records worth scoring: the nearest, and those with the query's rarest words."""

import math
from typing import Any

import numpy as np

from ...store.database import as_array
from ..engine.read_context import ReadContext
from ..lifecycle import holds
from ..models.model import Vector, as_text
from .ranking import Candidates, Floats, Integers, QueryWords, Wanted
from .scope import Scope
from .words import LENGTH, PARTLY_INDEXED, RECORDS, unpack_terms

_ALWAYS_EXACT = 1_000
_WALK_COST = 3_000  # in scanned rows, of walking the index when it passes one row out of scope for each in scope

_INDEXED = "(SELECT reltuples FROM pg_class WHERE oid = '{vectors}.embeddings'::regclass)"

# The table counts what is active now. Undoing the changes since the read's position keeps as_of exact.
_FREQUENCIES = f"""
WITH since AS (
    SELECT terms, length, -1 AS sign FROM {{precedents}}.entries
    WHERE space = %(space)s AND kind = %(kind)s AND position > %(at)s AND retired_at IS NULL
    UNION ALL
    SELECT terms, length, 1 FROM {{precedents}}.entries
    WHERE space = %(space)s AND kind = %(kind)s AND retired_at > %(at)s AND position + 0 <= %(at)s
)
SELECT {_INDEXED} AS indexed, json_agg(json_build_array(term, count)) AS counts FROM (
    SELECT term, sum(count) AS count FROM (
        SELECT f.* FROM unnest(%(terms)s::int[] || ARRAY[{RECORDS}, {LENGTH}]) AS wanted, LATERAL (
            SELECT term, count FROM {{precedents}}.frequencies
            WHERE space = %(space)s AND kind = %(kind)s AND term = wanted LIMIT 1
        ) f
        UNION ALL SELECT term, sign FROM since, unnest(%(terms)s::int[]) AS term WHERE term = ANY(terms)
        UNION ALL SELECT {RECORDS}, sign FROM since
        UNION ALL SELECT {LENGTH}, sign * length FROM since
    ) changes GROUP BY term HAVING sum(count) > 0
) counted
"""

# A larger index needs a wider beam for the same recall: 72 at 10,000 vectors, and 128 at 100,000. As a condition that
# names no row, this runs once, before the scan.
_SET_BEAM = f"""(SELECT set_config('hnsw.ef_search', round(7.2 * greatest({_INDEXED}, 10000) ^ 0.25)::text, true))"""
_DISTANCE = "(SELECT embedding <#> %(vector)s::halfvec FROM {vectors}.embeddings WHERE digest = e.digest)"
# Python picks out the query's terms faster than Postgres does, unless there are many to send.
_TERMS_TO_SEND = """CASE WHEN length < 2000 THEN terms
    ELSE ARRAY(SELECT term FROM unnest(terms) AS term WHERE term IN (SELECT unnest(%(held)s::int[]))) END"""
_WORDING = """LATERAL (SELECT * FROM {precedents}.entries WHERE space = %(space)s AND record = r.position
                       AND position <= %(at)s ORDER BY position DESC LIMIT 1) e"""


class Finder:
    """One search's statements. `exact` scans everything in scope, however much that is."""

    def __init__(self, context: ReadContext, scope: Scope, words: QueryWords, *, exact: bool = False) -> None:
        self._context, self._words = context, words
        where = scope.conditions(context)
        self._params: dict[str, Any] = {"kind": scope.kind} | (where.params if where else {})
        self._filtered = where is not None
        if where is None:
            kind = "'memory'" if scope.kind == "memory" else "'decision'"  # a literal, which the partial index needs
            passes = f"e.space = %(space)s AND e.kind = {kind} AND {holds('e', 'retired_at')}"
            self._in_scope = f"{{precedents}}.entries e WHERE {passes}"
        else:
            record = f"SELECT {where} FROM {{graph}}.records r WHERE r.space = e.space AND r.position = e.record"
            passes = f"e.space = %(space)s AND {holds('e', 'amended_at')} AND ({record})"
            self._in_scope = f"{{graph}}.records r, {_WORDING} WHERE {where}"
        self._passes = f"({passes}) IS TRUE"  # this form cannot draw the planner from the index that finds the row
        self._newest_first = "r.position DESC" if where else "e.position DESC"

        indexed = self._count_words(scope)
        # A scan costs as much as there are rows in scope; the index, as much as there are rows outside it for each.
        in_the_way = max(indexed, words.records) - (0 if where else words.records)
        break_even = max(_ALWAYS_EXACT, int(math.sqrt(_WALK_COST * in_the_way)))
        self._scans = exact or words.records <= break_even
        if where:
            sql = f"SELECT ARRAY(SELECT position FROM {{graph}}.records r WHERE {where} LIMIT %(most)s)::text"
            listed: str = context.value(sql, most=None if exact else break_even + 1, **self._params)
            self._scans = exact or listed.count(",") < break_even
            if self._scans:  # the filters have been applied once, and need not be again
                self._in_scope = f"unnest(%(listed)s::bigint[]) AS r (position), {_WORDING}"
                self._params["listed"] = listed

    def _count_words(self, scope: Scope) -> float:
        words = self._words
        [row] = self._context.rows(_FREQUENCIES, terms=as_array([*words.asked, PARTLY_INDEXED]), kind=scope.kind)
        found = dict[int, int](row["counts"] or ())
        words.records, words.partly_indexed = found.pop(RECORDS, 0), found.pop(PARTLY_INDEXED, 0)
        words.mean_length = found.pop(LENGTH, 1) / max(words.records, 1)
        # Retired records are not counted, so any other term may still be in one of them.
        words.frequencies = found if scope.only_active else dict.fromkeys(words.asked, 1) | found
        return row["indexed"]

    def find(self, vector: Vector | None, wanted: Wanted) -> Candidates:
        if vector is None:
            return self._fetch(None, wanted, None)[0]
        if not self._scans:
            # Far from the query, where a filter may lead, the index gives rows out of order; so it is walked further.
            walked = wanted.nearest * (3 if self._filtered else 1)
            found, near = self._fetch(vector, wanted, self._walk(len(vector), walked, wanted.nearest))
            if near >= walked:
                return found
        scan = f"""
            SELECT position, distance FROM (
                SELECT e.position, {_DISTANCE} AS distance FROM {self._in_scope} OFFSET 0
            ) scored WHERE distance IS NOT NULL ORDER BY distance, position DESC LIMIT {wanted.nearest}"""
        return self._fetch(vector, wanted, scan)[0]

    def _walk(self, dimensions: int, vectors: int, count: int) -> str:
        """The index holds every tenant's vectors, so it is walked until enough are in scope."""
        entries = f"FROM {{precedents}}.entries e WHERE digest = v.digest AND {self._passes}"
        return f"""
            SELECT e.position, v.distance FROM (
                SELECT digest, embedding::halfvec({dimensions}) <#> %(vector)s::halfvec AS distance
                FROM {{vectors}}.embeddings v
                WHERE {_SET_BEAM} IS NOT NULL AND (space = %(space)s) IS TRUE AND (SELECT true {entries} LIMIT 1)
                ORDER BY distance LIMIT {vectors}
            ) v, LATERAL (SELECT position {entries} ORDER BY position DESC LIMIT {count}) e
            LIMIT {vectors + 3 * count}"""

    def _fetch(self, vector: Vector | None, wanted: Wanted, nearest: str | None) -> tuple[Candidates, int]:
        """Also how many `nearest` gave. They all come as one value, since loading a row costs more than scoring it."""
        sql = f"""
            WITH near AS ({nearest or "SELECT 0 AS position, 0.0::float AS distance WHERE false"}), others AS (
                (SELECT position FROM {{precedents}}.entries e WHERE terms && %(rare)s::int[] AND {self._passes}
                 LIMIT {2 * wanted.by_words})
                UNION (SELECT e.position FROM {self._in_scope} ORDER BY {self._newest_first} LIMIT {wanted.newest})
            )
            SELECT (SELECT count(*) FROM near) AS near,
                json_agg(json_build_array(
                    record, {"NULL" if vector is None else f"coalesce(distance, {_DISTANCE})"}, length,
                    cardinality(terms)
                )) AS found,
                string_agg(substring(array_send(terms) FROM 21), '') AS terms
            FROM (SELECT * FROM near FULL JOIN others USING (position)) chosen, LATERAL (
                SELECT record, digest, length, {_TERMS_TO_SEND} AS terms FROM {{precedents}}.entries
                WHERE space = %(space)s AND position = chosen.position LIMIT 1
            ) e"""
        rare, given = as_array(self._words.rarest(wanted.by_words)), None if vector is None else as_text(vector)
        [row] = self._context.rows(sql, vector=given, rare=rare, held=as_array(self._words.held), **self._params)
        records, distances, lengths, sizes = zip(*row["found"], strict=True) if row["found"] else [()] * 4
        occurrences = _occurrences(
            np.array(self._words.held, np.int32), np.array(sizes, int), unpack_terms(row["terms"])
        )
        cosines = -np.array(distances, np.float64)
        return Candidates(np.array(records, np.int64), cosines, np.array(lengths, int), occurrences), row["near"]


def _occurrences(terms: Integers, sizes: Integers, held: Integers) -> Floats:
    """Candidates by query terms. `held` has every candidate's terms, end to end."""
    counts = np.zeros((len(sizes), len(terms)))
    hits = np.flatnonzero(np.isin(held, terms))
    np.add.at(counts, (np.searchsorted(np.cumsum(sizes), hits, "right"), np.searchsorted(terms, held[hits])), 1)
    return counts
