"""Decisions together with their premises as they stand now, which is what gRPC serves.

Each query first measures its decisions and then fetches those that fit, so an answer bounds the memory too.
These read the view's present state, which is never older than the read's position.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...domain.ownership import may_see_sql
from ...store.database import Row, as_json
from ..engine.read_context import ReadContext
from .records import id_meant

_CHUNK = 250


def _latest(key_id: str) -> str:
    return f"(SELECT * FROM {{graph}}.records WHERE key_id = {key_id} ORDER BY position DESC LIMIT 1)"


def _bytes(alias: str, columns: str) -> str:
    return " + ".join(f"coalesce(octet_length({alias}.{name}), 0)" for name in columns.split())


# A link that was cut has ended before its record has.
_PREMISES = f"""{{graph}}.links l, LATERAL {_latest("l.up_id")} p
    WHERE l.space = r.space AND l.position = r.position AND l.ended_at IS NOT DISTINCT FROM r.replaced_at
        AND {may_see_sql("p")}"""
_SUPERSESSIONS = "{graph}.supersessions s WHERE s.space = r.space AND s.by_record = r.position"
_CONTENT = "CASE p.kind WHEN 'decision' THEN p.reasoning ELSE p.value END"
_OWN = "memory_key category decision_maker outcome subject reasoning source state why"

_MEASURE = f"""
SELECT json_agg(json_build_object(
    'key', r.memory_key, 'position', r.position, 'premises', rests.count, 'decisions', rests.decisions,
    'supersedes', replaces.keys,
    'size', 256 + {_bytes("r", _OWN)} + rests.size + replaces.size) ORDER BY n)
FROM json_array_elements_text(%(wanted)s::json) WITH ORDINALITY AS wanted (key_id, n),
LATERAL {_latest("wanted.key_id::uuid")} r,
LATERAL (
    SELECT count(*), coalesce(sum(64 + octet_length(p.memory_key) + CASE WHEN p.deleted_at IS NULL THEN
            {_bytes("p", "memory_type relation from_key to_key source value reasoning")} ELSE 0 END), 0) AS size,
        array_agg(p.memory_key ORDER BY l.ordinal) FILTER (WHERE p.kind = 'decision') AS decisions
    FROM {_PREMISES}) rests,
LATERAL (
    SELECT array_agg(s.memory_key ORDER BY s.position) AS keys,
        coalesce(sum(4 + octet_length(s.memory_key)), 0) AS size
    FROM {_SUPERSESSIONS}) replaces
WHERE r.kind = 'decision' AND r.deleted_at IS NULL AND {may_see_sql("r")}
"""

_FETCH = f"""
SELECT json_agg(shown ORDER BY n)
FROM json_array_elements_text(%(wanted)s::json) WITH ORDINALITY AS wanted (position, n),
LATERAL (SELECT * FROM {{graph}}.records
         WHERE space = %(space)s AND position = wanted.position::bigint LIMIT 1) r,
LATERAL (SELECT
    {", ".join(f"r.{name}" for name in _OWN.split())}, r.grade, r.producer, r.valid_at, r.valid_at_as_written,
    ARRAY(SELECT s.memory_key FROM {_SUPERSESSIONS} ORDER BY s.position) AS supersedes,
    ARRAY(SELECT json_build_object('memory_key', p.memory_key, 'kind', p.kind,
            'deleted', p.deleted_at IS NOT NULL,
            'memory_type', p.memory_type, 'relation', p.relation, 'from_key', p.from_key, 'to_key', p.to_key,
            'grade', p.grade, 'source', CASE WHEN p.deleted_at IS NULL THEN left(p.source, %(most)s::int) END,
            'content', CASE WHEN p.deleted_at IS NULL THEN left({_CONTENT}, %(most)s::int) END)
          FROM {_PREMISES} ORDER BY l.ordinal) AS premises
) shown
"""


class Found(NamedTuple):
    decisions: list[Row]
    truncated: bool
    abridged: bool


class Page:
    """The measured decisions that fit into `room` bytes.

    The first always gets in. If it is larger, each text of its premises is fetched only to just past an
    equal share of `room_for_texts` characters, so that the caller can tell which ones go on.
    """

    def __init__(self, room: int, room_for_texts: int) -> None:
        self._room, self._room_for_texts = room, room_for_texts
        self._taken: list[Row] = []
        self._left = room

    def takes(self, measured: Row) -> bool:
        self._left -= measured["size"]
        if fits := self._left >= 0 or not self._taken:
            self._taken.append(measured)
        return fits

    def fetch(self, context: ReadContext, *, truncated: bool) -> Found:
        if not self._taken:
            return Found([], truncated=False, abridged=False)
        first = self._taken[0]
        abridged = first["size"] > self._room
        most = self._room_for_texts // max(first["premises"], 1) + 1 if abridged else self._room
        positions = as_json([measured["position"] for measured in self._taken])
        rows = zip(context.value(_FETCH, wanted=positions, most=most), self._taken, strict=True)
        return Found([row | {"hops": measured.get("hops", 0)} for row, measured in rows], truncated, abridged)


def _measured(context: ReadContext, keys: Sequence[str]) -> Iterator[Row]:
    """Those of the keys that are decisions and not deleted, in order."""
    for start in range(0, len(keys), _CHUNK):
        wanted = as_json([context.key_id(key) for key in keys[start : start + _CHUNK]])
        yield from context.value(_MEASURE, wanted=wanted) or ()


def chain(context: ReadContext, page: Page, root: str, max_depth: int) -> Found:
    """Breadth first, through what each decision supersedes and then through its premises."""
    seen, frontier = {root}, [root]
    hop = 0
    while frontier:
        level, frontier = frontier, list[str]()
        for measured in _measured(context, level):
            if hop > max_depth or not page.takes(measured | {"hops": hop}):
                return page.fetch(context, truncated=True)
            for key in (*(measured["supersedes"] or ()), *(measured["decisions"] or ())):
                if key not in seen:
                    seen.add(key)
                    frontier.append(key)
        hop += 1
    return page.fetch(context, truncated=False)


def newest_sql(*, by_category: bool, by_subject: bool) -> str:
    """Each combination has an index that returns rows in this order. A subject's id includes its namespace."""
    where = "subject_id = %(subject)s" if by_subject else "space = %(space)s AND kind = 'decision'"
    return f"""
        SELECT memory_key FROM {{graph}}.records r
        WHERE {where} {"AND category = %(category)s" if by_category else ""}
            AND replaced_at IS NULL AND deleted_at IS NULL AND memory_key <> %(exclude)s AND {may_see_sql("r")}
        ORDER BY valid_at DESC, memory_key DESC LIMIT %(limit)s"""


def newest(context: ReadContext, page: Page, *, category: str, subject: str, exclude: str, limit: int) -> Found:
    keys: list[str] = context.value(
        f"SELECT ARRAY({newest_sql(by_category=bool(category), by_subject=bool(subject))})",
        category=category,
        subject=subject and id_meant(context, subject),
        exclude=exclude,
        limit=limit + 1,
    )
    all_fit = all(map(page.takes, _measured(context, keys[:limit])))
    return page.fetch(context, truncated=len(keys) > limit or not all_fit)
