"""Decisions together with their premises as they stand now, which is what gRPC serves.

Each query first measures its decisions and then fetches those that fit, so an answer bounds the memory too.
These read the view's present state, which is never older than the reading's position.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...store.database import Row, as_json
from ..engine.read_context import ReadContext
from .listing import subject_id

ROOM = (4 << 20) - (64 << 10)  # a gRPC client takes 4 MiB by default
_CHUNK = 250


def text_share(premises: int) -> int:
    """The characters left to each text of each premise, in a decision that is too large on its own."""
    return ROOM // 2 // (2 * 4 * max(premises, 1))


def _latest(key_id: str) -> str:
    return f"(SELECT * FROM {{graph}}.records WHERE key_id = {key_id} ORDER BY position DESC LIMIT 1)"


def _bytes(alias: str, columns: str) -> str:
    return " + ".join(f"coalesce(octet_length({alias}.{name}), 0)" for name in columns.split())


# A link that was cut has ended before its record has.
_PREMISES = f"""{{graph}}.links l, LATERAL {_latest("l.up_id")} p
    WHERE l.space = r.space AND l.position = r.position AND l.ended_at IS NOT DISTINCT FROM r.replaced_at"""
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
WHERE r.kind = 'decision' AND r.deleted_at IS NULL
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


@dataclass(slots=True)
class Found:
    decisions: list[Row] = field(default_factory=list[Row])
    truncated: bool = False
    depth: int = 0
    text_limit: int | None = None  # the premises' texts were fetched only to just past this


class _Load:
    """The measured decisions that one answer has room for. The first always gets in."""

    def __init__(self) -> None:
        self.taken: list[Row] = []
        self._left = ROOM

    def takes(self, measured: Row) -> bool:
        self._left -= measured["size"]
        if fits := self._left >= 0 or not self.taken:
            self.taken.append(measured)
        return fits

    def fetch(self, context: ReadContext, *, truncated: bool, depth: int = 0) -> Found:
        if not self.taken:
            return Found()
        first = self.taken[0]
        limit = text_share(first["premises"]) if first["size"] > ROOM else None
        positions = as_json([measured["position"] for measured in self.taken])
        rows = context.value(_FETCH, wanted=positions, most=ROOM if limit is None else limit + 1)
        return Found(rows, truncated, depth, limit)


def _measured(context: ReadContext, keys: Sequence[str]) -> Iterator[Row]:
    """Those of the keys that are decisions and not deleted, in order."""
    for start in range(0, len(keys), _CHUNK):
        wanted = as_json([context.key_id(key) for key in keys[start : start + _CHUNK]])
        yield from context.value(_MEASURE, wanted=wanted) or ()


def premise_chain(context: ReadContext, root: str, max_depth: int) -> Found:
    """Breadth first, through what each decision supersedes and then through its premises."""
    load, seen, frontier = _Load(), {root}, [root]
    hop = depth = 0
    while frontier:
        level, frontier = frontier, list[str]()
        for measured in _measured(context, level):
            if hop > max_depth or not load.takes(measured):
                return load.fetch(context, truncated=True, depth=depth)
            depth = hop
            for key in (*(measured["supersedes"] or ()), *(measured["decisions"] or ())):
                if key not in seen:
                    seen.add(key)
                    frontier.append(key)
        hop += 1
    return load.fetch(context, truncated=False, depth=depth)


def newest_sql(*, by_category: bool, by_subject: bool) -> str:
    """Each form has an index in its order. A subject's id implies its namespace."""
    where = "subject_id = %(subject)s" if by_subject else "space = %(space)s AND kind = 'decision'"
    return f"""
        SELECT memory_key FROM {{graph}}.records
        WHERE {where} {"AND category = %(category)s" if by_category else ""}
            AND replaced_at IS NULL AND deleted_at IS NULL AND memory_key <> %(exclude)s
        ORDER BY valid_at DESC, memory_key DESC LIMIT %(limit)s"""


def newest(context: ReadContext, *, category: str, subject: str, exclude: str, limit: int) -> Found:
    keys: list[str] = context.value(
        f"SELECT ARRAY({newest_sql(by_category=bool(category), by_subject=bool(subject))})",
        category=category,
        subject=subject and subject_id(context, subject),
        exclude=exclude,
        limit=limit + 1,
    )
    load = _Load()
    all_fit = all(map(load.takes, _measured(context, keys[:limit])))
    return load.fetch(context, truncated=len(keys) > limit or not all_fit)
