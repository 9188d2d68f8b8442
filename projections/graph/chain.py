"""Walking the chain graph: what a key rests on, and what follows from it."""

from collections import defaultdict, deque

from ...contract import limits
from ...contract.lookups import ChainAnswer, ChainRequest
from ...store.database import Row
from ..budget import Budget
from ..engine.read_context import ReadContext
from ..lifecycle import holds
from . import records

_LINKS_A_HOP = 10_000
_ENDS = {"upstream": ("down", "up"), "downstream": ("up", "down")}


def _walk(direction: str) -> str:
    """SQL for the links that a breadth-first walk meets, up to those that lead on from its last hop."""
    near, far = _ENDS[direction]
    return f"""(
        WITH RECURSIVE walk (hop, frontier, seen, links) AS (
            SELECT 0, ARRAY[%(seed)s::uuid], ARRAY[%(seed)s::uuid], NULL::json
            UNION ALL
            SELECT hop + 1, step.fresh, seen || step.fresh, step.links FROM walk, LATERAL (
                SELECT array_agg(DISTINCT {far}_id) FILTER (WHERE {far}_id <> ALL (seen)) AS fresh,
                    json_agg(json_build_array({near}_key, relation, {far}_key) ORDER BY position, ordinal) AS links
                FROM (
                    SELECT l.* FROM unnest(frontier) AS reached, LATERAL (
                        SELECT * FROM {{graph}}.links l
                        WHERE {near}_id = reached AND relation <> 'premise' AND {holds("l", "ended_at")}
                            AND {records.leads_to_visible(f"l.{far}_id")}
                        ORDER BY position, ordinal LIMIT {_LINKS_A_HOP}
                    ) l LIMIT {_LINKS_A_HOP}
                ) met
            ) step
            WHERE hop <= %(hops)s AND frontier IS NOT NULL AND cardinality(seen) <= {limits.CHAIN_NODES + 1}
        ) SELECT json_agg(links) FROM walk WHERE links IS NOT NULL
    ) AS {direction}"""


_WALKS = {way: f"SELECT {_walk(way)}" for way in _ENDS} | {"both": f"SELECT {', '.join(map(_walk, _ENDS))}"}


class _Graph:
    """Each key once, nearest first, from the links that the walks met at each hop."""

    def __init__(self, seed: str, walks: dict[str, list[list[list[str]]] | None], max_hops: int) -> None:
        self.nodes: dict[str, Row] = {}
        self.edges: dict[tuple[str, str, str], None] = {}
        self.truncated = False
        onward: dict[tuple[str, str], list[list[str]]] = defaultdict(list)
        for direction, hops in walks.items():
            for links in hops or ():
                self.truncated |= len(links) == _LINKS_A_HOP
                for link in links:
                    onward[direction, link[0]].append(link)

        # By direction, since a key that one walk has met must not stop the other.
        hops_to = {(direction, seed): 0 for direction in walks}
        queue = deque(hops_to)
        while queue:
            direction, via = queue.popleft()
            hop = hops_to[direction, via] + 1
            for _, relation, key in onward[direction, via]:
                if key != seed and key not in self.nodes:
                    if hop > max_hops or len(self.nodes) == limits.CHAIN_NODES:
                        self.truncated = True
                        continue
                    self.nodes[key] = {"hop": hop, "relation": relation, "direction": direction, "via": via}
                self.edges[(key, via, relation) if direction == "upstream" else (via, key, relation)] = None
                if (direction, key) not in hops_to:
                    hops_to[direction, key] = hop
                    queue.append((direction, key))
        # In a cycle, one walk ends at a key that the other has shown, and more may lie behind that.
        self.may_hide_more = not self.truncated and max(hops_to.values()) > max_hops


def chain(context: ReadContext, request: ChainRequest) -> ChainAnswer:
    key = records.key_meant(context, request.memory_key)

    def walked(hops: int) -> _Graph:
        [walks] = context.rows(_WALKS[request.direction], seed=context.key_id(key), hops=hops)
        return _Graph(key, walks, request.max_hops)

    walk = walked(request.max_hops)
    if walk.may_hide_more:
        walk = walked(limits.CHAIN_NODES)

    budget = Budget()
    found = {record["memory_key"]: record for record in records.by_keys(context, [key, *walk.nodes], budget)}
    seed = found.pop(key, None)
    if seed is None and not context.stale:
        context.warn("unknown_key", f"{key} is not in this namespace; decision.precedents finds a key by its words")
    nodes = [_node(walk, record) for record in found.values()]
    shown = {key, *(node["memory_key"] for node in nodes)}
    edges = (dict(zip(("upstream", "downstream", "relation"), edge, strict=True)) for edge in walk.edges)
    is_active_decision = seed and (seed["kind"], seed["status"]) == ("decision", "active")
    return ChainAnswer.model_validate(
        {
            "seed": key,
            "seed_decision": seed if is_active_decision else None,
            "nodes": nodes,
            "edges": [e for e in edges if e["upstream"] in shown and e["downstream"] in shown and budget.admits(e)],
            "truncated": walk.truncated or budget.spent,
        }
    )


def _node(walk: _Graph, record: Row) -> Row:
    own = {name: record[name] for name in ("memory_key", "status", "grade", "source")}
    decision = record if record["kind"] == "decision" else None
    return walk.nodes[record["memory_key"]] | own | {"decision": decision, "content": record["value"]}
