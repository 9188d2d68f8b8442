"""Doubt: which decisions rest on something that has moved, and by which path.

It is worked out when asked for, so a premise with many dependants costs a write nothing.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from ...contract.review import Affected, ImpactAnswer, ImpactRequest, ReasonCode
from ...domain.values import DOUBTFUL_GRADES
from ...store.database import Row, as_json
from ..budget import Budget
from ..engine.read_context import ReadContext
from ..graph import records
from ..lifecycle import holds

MOST_LINKS = 200_000

_OUTCOMES = """FROM {graph}.remarks WHERE space = u.space AND record = u.position AND type = 'OutcomeRealized'
               AND position <= %(at)s"""

# The links that carry doubt into an active key, with what has happened at their two ends.
_LINKS = f"""
SELECT l.up_key, l.down_key, l.position AS linked, d.kind, d.position AS place,
    coalesce({records.last_remark("Reaffirmed", "position", "d")}, d.position) AS accepted,
    u.position AS written, u.grade,
    CASE WHEN u.deleted_at <= %(at)s THEN u.deleted_at END AS deleted,
    CASE WHEN u.retired_at <= %(at)s THEN (
        SELECT CASE WHEN NOT bool_or(by_key = l.down_key) THEN min(position) END FROM {{graph}}.supersessions
        WHERE space = u.space AND record = u.position AND position <= %(at)s
    ) END AS superseded,
    CASE WHEN u.outcome_at <= %(at)s THEN (
        SELECT min(position) {_OUTCOMES} AND NOT verdict
            AND position > coalesce((SELECT max(position) {_OUTCOMES} AND verdict), 0)
    ) END AS failed
FROM json_array_elements_text(%(keys)s::json) AS wanted,
    LATERAL (
        SELECT * FROM {{graph}}.links l
        WHERE END_id = wanted::uuid AND relation <> 'influenced' AND {holds("l", "ended_at")}
        ORDER BY position, ordinal
    ) l,
    LATERAL {records.latest("l.down_id")} d, LATERAL {records.latest("l.up_id")} u
WHERE {holds("d", "retired_at")} LIMIT %(most)s
"""

_DISTURBED = f"""
SELECT memory_key FROM (
    SELECT * FROM {{graph}}.records WHERE space = %(space)s AND (version > 1 OR grade IN ('held', 'refused'))
    UNION ALL SELECT * FROM {{graph}}.records WHERE space = %(space)s AND retired_at IS NOT NULL
    UNION ALL SELECT r.* FROM {{graph}}.remarks m, LATERAL (
        SELECT * FROM {{graph}}.records WHERE space = m.space AND position = m.record LIMIT 1
    ) r WHERE m.space = %(space)s AND NOT m.verdict
) r
WHERE ({holds("r", "replaced_at")}) IS TRUE AND (SELECT true FROM {{graph}}.links WHERE up_id = r.key_id LIMIT 1)
LIMIT {MOST_LINKS + 1}
"""


class Trail(NamedTuple):
    """A path, from its end. Paths that share a start share its memory."""

    key: str
    source: str
    before: "Trail | None" = None

    def to(self, key: str) -> "Trail":
        return Trail(key, self.source, self)

    def path(self) -> list[str]:
        keys, step = list[str](), self
        while step is not None:
            keys.append(step.key)
            step = step.before
        return keys[::-1]


class Doubt(NamedTuple):
    place: int  # the position of the decision's record
    code: ReasonCode
    premise: str
    trail: Trail


class _Links:
    """The part of the graph that has been fetched, by one of its links' two ends."""

    def __init__(self, context: ReadContext, end: str, most: int = MOST_LINKS) -> None:
        self.by_key: dict[str, list[Row]] = {}
        self.truncated = False
        self._reading, self._end, self._left = context, end, most

    def at(self, keys: Iterable[str]) -> list[Row]:
        keys = list(dict.fromkeys(keys))
        if new := [key for key in keys if key not in self.by_key]:
            ids = as_json([self._reading.key_id(key) for key in new])
            rows = self._reading.rows(_LINKS.replace("END_id", f"{self._end}_id"), keys=ids, most=self._left + 1)
            self.truncated |= len(rows) > self._left
            self.by_key |= {key: [] for key in new}
            for row in rows[: self._left]:
                self.by_key[row[f"{self._end}_key"]].append(row)
            self._left = max(self._left - len(rows), 0)
        return [link for key in keys for link in self.by_key[key]]

    def reach(self, keys: Iterable[str]) -> Iterator[Row]:
        """Every link that leads on from these keys, breadth first. Cycles end."""
        far = "down_key" if self._end == "up" else "up_key"
        frontier = list(dict.fromkeys(keys))
        seen = set(frontier)
        while frontier:
            links = self.at(frontier)
            yield from links
            frontier = list(dict.fromkeys(link[far] for link in links if link[far] not in seen))
            seen.update(frontier)


def impact(context: ReadContext, request: ImpactRequest) -> ImpactAnswer:
    key = records.key_meant(context, request.memory_key)
    links = _Links(context, "up", most=10 * request.limit + 1_000)
    trails, reached = {key: Trail(key, key)}, list[str]()
    for link in links.reach([key]):
        if link["down_key"] not in trails:
            trails[link["down_key"]] = trails[link["up_key"]].to(link["down_key"])
            if link["kind"] == "decision":
                reached.append(link["down_key"])
        if len(reached) > request.limit:
            break
    budget, affected = Budget(), list[Affected]()
    for record in records.by_keys(context, reached[: request.limit]):
        row = {name: record[name] for name in ("memory_key", "scenario")}
        if not budget.admits(row := row | {"path": trails[record["memory_key"]].path()}):
            break
        affected.append(Affected.model_validate(row))
    return ImpactAnswer(memory_key=key, affected=affected, truncated=links.truncated or len(affected) < len(reached))


def doubts(context: ReadContext, only: str | None = None) -> list[Doubt]:
    """The doubts about a namespace's decisions; with `only`, at least those about that one."""
    links = _Links(context, "down" if only else "up")
    if only:
        fetched = list(links.reach([only]))
    else:
        disturbed = [row["memory_key"] for row in context.rows(_DISTURBED)]
        direct = [link for link in links.at(disturbed) if _causes(link)]
        fetched = list({id(link): link for link in [*direct, *links.reach(it["down_key"] for it in direct)]}.values())
        links.truncated |= len(disturbed) > MOST_LINKS
    if links.truncated:
        context.warn(
            "doubt_truncated",
            f"doubt was followed along {MOST_LINKS:,} links only; clear some, and ask again",
        )
    return _spread(fetched)


def _causes(link: Row) -> list[tuple[ReasonCode, int]]:
    """What has happened to a link's premise that the other end has not accepted, each with since when."""
    found: list[tuple[ReasonCode, int]] = []
    if link["deleted"]:
        found.append(("premise_deleted", link["deleted"]))
    else:
        if link["written"] > link["linked"]:
            found.append(("premise_changed", link["written"]))
        if link["superseded"]:
            found.append(("premise_superseded", link["superseded"]))
        # A failure that was known already is often the very reason for the decision.
        if (link["failed"] or 0) > link["linked"]:
            found.append(("premise_failed", link["failed"]))
        if link["grade"] in DOUBTFUL_GRADES:
            found.append(("premise_held" if link["grade"] == "held" else "premise_refused", link["written"]))
    return [(code, since) for code, at in found if (since := max(at, link["linked"])) >= link["accepted"]]


def _spread(links: list[Row]) -> list[Doubt]:
    """The newest doubt goes first, since it passes every reaffirmation that an older one would."""
    found: dict[tuple[str, ReasonCode, str], Doubt] = {}
    queue: list[tuple[int, int, Trail]] = []
    order = count()

    def raise_doubt(link: Row, code: ReasonCode, since: int, trail: Trail) -> None:
        trail = trail.to(link["down_key"])
        if link["kind"] == "decision":
            found.setdefault((trail.key, code, link["up_key"]), Doubt(link["place"], code, link["up_key"], trail))
        heapq.heappush(queue, (-since, next(order), trail))

    onward: dict[str, list[Row]] = defaultdict(list)
    for link in links:
        onward[link["up_key"]].append(link)
        for code, since in _causes(link):
            raise_doubt(link, code, since, Trail(link["up_key"], link["up_key"]))

    spread_since: dict[str, int] = {}
    while queue:
        newest, _, trail = heapq.heappop(queue)
        if -newest > spread_since.get(trail.key, 0):
            spread_since[trail.key] = -newest
            for link in onward[trail.key]:
                since = max(-newest, link["linked"])
                if since >= link["accepted"] and link["down_key"] != trail.source:
                    raise_doubt(link, "upstream_in_doubt", since, trail)
    return list(found.values())
