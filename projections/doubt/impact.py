"""What rests on a key, at any depth."""

from ...contract.review import Affected, ImpactAnswer, ImpactRequest
from ...domain.doubt import Trail
from ...domain.ownership import may_see_sql
from ...store.database import as_json
from ..budget import Budget
from ..engine.read_context import ReadContext
from ..graph import records
from ..lifecycle import holds
from .reasons import CARRIES_DOUBT

_DEPENDANTS = f"""
SELECT l.up_key, l.down_key, d.kind FROM json_array_elements_text(%(keys)s::json) AS wanted,
    LATERAL (
        SELECT * FROM {{graph}}.links l WHERE up_id = wanted::uuid AND {CARRIES_DOUBT} ORDER BY position, ordinal
    ) l,
    LATERAL {records.latest("l.down_id")} d
WHERE {holds("d", "retired_at")} AND {may_see_sql("d")} LIMIT %(most)s
"""


def impact(context: ReadContext, request: ImpactRequest) -> ImpactAnswer:
    key = records.key_meant(context, request.memory_key)
    trails, reached, frontier = {key: Trail(key, key)}, list[str](), [key]
    links_left = 10 * request.limit + 1_000
    while frontier and links_left >= 0 and len(reached) <= request.limit:
        links = context.rows(_DEPENDANTS, keys=as_json([context.key_id(it) for it in frontier]), most=links_left + 1)
        links_left -= len(links)
        frontier = list[str]()
        for link in links:
            if (dependant := link["down_key"]) not in trails:
                trails[dependant] = trails[link["up_key"]].to(dependant)
                frontier.append(dependant)
                if link["kind"] == "decision":
                    reached.append(dependant)
    budget, affected = Budget(), list[Affected]()
    for record in records.by_keys(context, reached[: request.limit]):
        row = {name: record[name] for name in ("memory_key", "scenario")}
        if not budget.admits(row := row | {"path": trails[record["memory_key"]].path()}):
            break
        affected.append(Affected.model_validate(row))
    return ImpactAnswer(memory_key=key, affected=affected, truncated=links_left < 0 or len(affected) < len(reached))
