"""Keeps the indexes of the namespaces that are being searched in memory, level with the views and within a budget.

Postgres stays the source. A search that finds no index here, or one that is far behind, goes there instead.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

import numpy as np

from ...store.database import Row
from ...store.text_caches import forget_texts
from ..engine.instances import REPLACED
from ..engine.read_context import ReadContext
from ..models.model import Vector
from ..runner.scheduler import Job, Task
from .index import Index
from .ranking import Candidates, QueryWords, Wanted
from .scope import Searchable, Test
from .words import RECORDS, unpack_terms

BUDGET_BYTES = 160 << 20
STEP = 500  # positions, or vectors, a statement; a search waits for one step at most
_TYPICAL_RECORD_BYTES = 1_200
_STEP_TERMS = 500_000
_RECHECK_SECONDS = 5  # a failover may have put other events at the same positions
_IDLE_SECONDS = 600

_LAST_REDACTIONS = """
SELECT json_object_agg(wanted, (SELECT max(position) FROM {precedents}.redactions WHERE space = wanted::uuid))
FROM unnest(%(spaces)s::text[]) AS wanted
"""
_CHANGES = f"""
WITH sized AS (
    SELECT *, sum(length) OVER (ORDER BY position) - length AS before FROM {{precedents}}.entries
    WHERE space = %(space)s AND position > %(after)s AND position <= %(upto)s AND kind = %(kind)s
), step AS (
    SELECT coalesce((SELECT min(position) - 1 FROM sized WHERE before > {_STEP_TERMS}), %(upto)s) AS upto
), new AS (
    SELECT * FROM sized WHERE before <= {_STEP_TERMS}
), arrived AS (
    SELECT * FROM {{vectors}}.embeddings WHERE space = %(space)s AND arrival > %(arrival)s::bigint
    ORDER BY arrival LIMIT {STEP}
), vectors AS (
    SELECT position, (SELECT embedding FROM {{vectors}}.embeddings WHERE digest = new.digest) FROM new
    UNION ALL SELECT e.position, embedding FROM arrived, LATERAL (
        SELECT position FROM {{precedents}}.entries
        WHERE digest = arrived.digest AND position <= %(after)s AND kind = %(kind)s OFFSET 0
    ) e
)
SELECT *,
    (SELECT at FROM decisis.events WHERE space = %(space)s AND position = %(after)s) AS began_at,
    (SELECT at FROM decisis.events WHERE space = %(space)s AND position = upto) AS reached_at,
    (SELECT max(position) FROM {{precedents}}.redactions WHERE space = %(space)s) AS redaction,
    (SELECT count FROM {{precedents}}.frequencies
     WHERE space = %(space)s AND kind = %(kind)s AND term = {RECORDS}) AS active,
    (SELECT count(*) FROM arrived) AS arrivals,
    coalesce((SELECT max(arrival) FROM arrived), (SELECT max(arrival) FROM {{vectors}}.embeddings
                                                  WHERE space = %(space)s), 0) AS arrival,
    (SELECT json_agg(json_build_array(position, retired_at)) FROM {{precedents}}.entries
     WHERE space = %(space)s AND retired_at > %(after)s AND retired_at <= upto AND position + 0 <= %(after)s
       AND kind = %(kind)s) AS retired
FROM step, (
    SELECT string_agg(substring(array_send(terms) FROM 21), '' ORDER BY position) AS terms,
        json_agg(json_build_array(
            position, record, retired_at, length, cardinality(terms), json_strip_nulls(json_build_object(
                'category', folded_category, 'agent', agent, 'repo', repo, 'user_id', user_id, 'one_off', one_off
            )), attributes
        ) ORDER BY position) AS entries
    FROM new, LATERAL (
        SELECT folded_category, agent, repo, user_id, one_off, attributes FROM {{graph}}.records
        WHERE space = %(space)s AND position = new.record LIMIT 1
    ) r
) entries, (
    SELECT json_agg(position) AS embedded, string_agg(substring(halfvec_send(embedding) FROM 5), '') AS vectors
    FROM vectors WHERE embedding IS NOT NULL
) vectors
"""


@dataclass(eq=False)
class Cached:
    """An index, and how far into the views it has read."""

    kind: Searchable
    index: Index = field(default_factory=Index)
    lock: threading.Lock = field(default_factory=threading.Lock)
    position: int = 0
    head: int = 0
    reached_at: datetime | None = None
    redaction: int | None = None
    arrival: int = 0
    lacks_vectors: bool = False
    nbytes: int = 0
    checked: float = 0
    used: float = 0
    origin: ReadContext | None = None  # the read that it last caught up with
    loading: ReadContext | None = None  # the read that the background is bringing it up to
    refused: bool = False  # it does not fit

    def find(self, at: int, tests: list[Test], words: QueryWords, vector: Vector | None, wanted: Wanted) -> Candidates:
        with self.lock:
            return self.index.find(at, tests, words, vector, wanted)


class IndexCache(Job):
    name = "search indexes"

    def __init__(self, budget: int = BUDGET_BYTES) -> None:
        self._budget = budget
        self._swept = 0.0
        self._held: dict[tuple[str, Searchable, int, int, int], Cached] = {}

    def current(self, context: ReadContext, kind: Searchable, *, for_vectors: bool = False) -> Cached | None:
        """An index that holds all that the read can see. `for_vectors` also looks for those made since."""
        instances, now = context.instances, time.monotonic()
        key = (context.space, kind, instances["graph"].id, instances["precedents"].id, instances["vectors"].id)
        if not context.head:
            return None
        cached = self._held.get(key) or self._held.setdefault(key, Cached(kind))
        if cached.refused or cached.loading:
            return None
        searched_before, cached.used = bool(cached.used), now
        if not searched_before:  # a command that searches once would gain nothing
            return None
        level = context.position <= cached.position and context.head == cached.head
        if level and not for_vectors and now < cached.checked + _RECHECK_SECONDS:
            return cached
        if context.position - cached.position <= STEP and self._advance(cached, context):
            return cached
        if not cached.refused:
            cached.loading = context
        return None

    def _advance(self, cached: Cached, context: ReadContext) -> bool:
        """Read one step, from the primary, which is never behind an earlier step. Returns whether that was all."""
        with cached.lock:
            after, cached.origin = cached.position, replace(context, replica=None)
            [changes] = cached.origin.rows(
                _CHANGES,
                kind=cached.kind,
                after=after,
                upto=max(after, min(context.position, after + STEP)),
                arrival=cached.arrival if cached.lacks_vectors else None,
            )
            outdated = after and (changes["began_at"], changes["redaction"]) != (cached.reached_at, cached.redaction)
            if not outdated:
                _take(cached, changes)
                cached.head, cached.checked = context.head, time.monotonic()
        if outdated:
            self._forget(cached, Cached(cached.kind, used=cached.used))
            return False
        if (changes["active"] or 0) * _TYPICAL_RECORD_BYTES > self._budget:
            self._refuse(cached)
        elif changes["entries"] or changes["embedded"]:
            self._make_room()
        return not cached.refused and cached.position >= context.position and changes["arrivals"] < STEP

    def _make_room(self) -> None:
        """Those not searched in the last minute go first, and then the largest, which stays out for a while."""
        held, recently = list(self._held.values()), time.monotonic() - 60
        excess = sum(cached.nbytes for cached in held) - self._budget
        for cached in sorted(held, key=lambda it: (it.used > recently, -it.nbytes)) if excess > 0 else ():
            if excess > 0:
                excess -= cached.nbytes
                (self._refuse if cached.used > recently else self._forget)(cached)

    def _refuse(self, cached: Cached) -> None:
        self._forget(cached, Cached(cached.kind, used=time.monotonic(), refused=True))

    def _forget(self, cached: Cached, successor: Cached | None = None) -> None:
        """A search that has it in hand may still finish."""
        cached.refused = True
        forget_texts()
        for key, held in list(self._held.items()):
            if held is cached and successor:
                self._held[key] = successor
            elif held is cached:
                self._held.pop(key, None)

    def plan(self, spaces: Sequence[str] | None) -> list[Task]:
        held, now = list(self._held.values()), time.monotonic()
        if now > self._swept + _RECHECK_SECONDS:
            self._swept = now
            self._sweep(held, now)
        return [Task(partial(self._load, it), it.loading.space, it.kind) for it in held if it.loading]

    def _load(self, cached: Cached) -> bool:
        # After a failure too it stops loading, so that the next search starts again with a read of its own.
        context, is_done = cached.loading, True
        try:
            is_done = context is None or self._advance(cached, context) or cached.refused
        finally:
            cached.loading = None if is_done else context
        return not is_done

    def _sweep(self, held: list[Cached], now: float) -> None:
        """Nobody need search again for what was made from a redacted text to leave this process."""
        by_view: dict[int, list[tuple[Cached, ReadContext]]] = defaultdict(list)
        for cached in held:
            if 0 < cached.used < now - _IDLE_SECONDS:
                self._forget(cached)
            elif cached.origin and cached.position:
                by_view[cached.origin.instances["precedents"].id].append((cached, cached.origin))
        for group in by_view.values():
            latest: dict[str, int | None] = {}
            with suppress(*REPLACED):  # after a rebuild, they are all of no more use
                latest = group[0][1].value(_LAST_REDACTIONS, spaces=[origin.space for _, origin in group])
            for cached, origin in group:
                if latest.get(origin.space, -1) != cached.redaction:
                    self._forget(cached)


def _take(cached: Cached, changes: Row) -> None:
    index = cached.index
    if changes["retired"]:
        index.retire(*zip(*changes["retired"], strict=True))
    if changes["entries"]:
        index.add(changes["entries"], unpack_terms(changes["terms"]))
    if positions := changes["embedded"]:
        index.set_vectors(
            positions, np.frombuffer(changes["vectors"], ">f2").astype(np.float16).reshape(len(positions), -1)
        )
    cached.position, cached.reached_at = changes["upto"], changes["reached_at"]
    cached.redaction, cached.arrival = changes["redaction"], changes["arrival"]
    cached.lacks_vectors, cached.nbytes = index.lacks_vectors, index.nbytes
