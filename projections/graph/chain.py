"""Walking the chain graph: what a key rests on, and what follows from it."""

from dataclasses import dataclass, field

from ...contract import limits
from ...contract.lookups import ChainAnswer, ChainRequest
from ...store.database import Row, as_json
from ..budget import Budget
from ..engine.reading import Reading
from ..lifecycle import holds
from . import records

_LINKS_A_HOP = 10_000
_ENDS = {"upstream": ("down", "up"), "downstream": ("up", "down")}


def _step(direction: str, only: str = "true", limit: int = _LINKS_A_HOP) -> str:
    near, far = _ENDS[direction]
    return f"""(
        SELECT json_build_array('{direction}', l.{near}_key, l.relation, l.{far}_key,
                                replace(l.{far}_id::text, '-', ''))
        FROM json_array_elements_text(%({direction})s::json) AS frontier, LATERAL (
            SELECT * FROM {{graph}}.links l
            WHERE {near}_id = frontier::uuid AND relation <> 'premise' AND {holds("l", "ended_at")} AND {only}
            ORDER BY position, ordinal LIMIT {limit}
        ) l LIMIT {limit})"""


_HOP = f"SELECT json_agg(step) FROM ({_step('upstream')} UNION ALL {_step('downstream')}) AS steps (step)"
_UNSEEN = "NOT (%(seen)s::jsonb ? {}_key)"
_ANYTHING_BEYOND = (
    f"SELECT EXISTS {_step('upstream', _UNSEEN.format('up'), 1)} "
    f"OR EXISTS {_step('downstream', _UNSEEN.format('down'), 1)}"
)


@dataclass
class _Walk:
    seed: str
    frontiers: dict[str, list[str]]
    nodes: dict[str, Row] = field(default_factory=dict[str, Row])
    edges: dict[tuple[str, str, str], None] = field(default_factory=dict[tuple[str, str, str], None])
    # By direction, since a key that one walk has met must not stop the other.
    visited: set[tuple[str, str]] = field(default_factory=set[tuple[str, str]])
    truncated: bool = False

    @property
    def params(self) -> dict[str, str]:
        return {direction: as_json(ids) for direction, ids in self.frontiers.items()}

    @property
    def can_go_on(self) -> bool:
        return not self.truncated and any(self.frontiers.values())

    def take(self, hop: int, steps: list[list[str]]) -> None:
        self.frontiers = {direction: [] for direction in _ENDS}
        self.truncated = len(steps) >= _LINKS_A_HOP
        for direction, via, relation, key, key_id in steps:
            if key != self.seed and (direction, key) not in self.visited:
                if key not in self.nodes and len(self.nodes) == limits.CHAIN_NODES:
                    self.truncated = True
                    continue
                self.visited.add((direction, key))
                self.frontiers[direction].append(key_id)
                self.nodes.setdefault(key, {"hop": hop, "relation": relation, "direction": direction, "via": via})
            self.edges[(key, via, relation) if direction == "upstream" else (via, key, relation)] = None


def chain(reading: Reading, request: ChainRequest) -> ChainAnswer:
    seed = records.resolve(reading, request.memory_key)
    key = seed["memory_key"] if seed else request.memory_key
    start = [reading.key_id(key)]
    walk = _Walk(key, {way: start if request.direction in (way, "both") else [] for way in _ENDS})
    for hop in range(1, request.max_hops + 1):
        if walk.can_go_on:
            walk.take(hop, reading.value(_HOP, **walk.params) or [])
    while walk.can_go_on:
        walk.truncated = reading.value(_ANYTHING_BEYOND, seen=as_json(dict.fromkeys([key, *walk.nodes])), **walk.params)
        if not walk.truncated:  # the next keys are all shown, but one that the other walk met may hide more
            walk.take(request.max_hops, reading.value(_HOP, **walk.params) or [])

    budget = Budget()
    budget.admits(seed)
    nodes = [_node(walk, record) for record in records.by_keys(reading, list(walk.nodes), budget)]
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


def _node(walk: _Walk, record: Row) -> Row:
    own = {name: record[name] for name in ("memory_key", "status", "grade", "source")}
    decision = record if record["kind"] == "decision" else None
    return walk.nodes[record["memory_key"]] | own | {"decision": decision, "content": record["value"]}
