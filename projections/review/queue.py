"""The review queue: every reason to look at an active decision again, a page at a time."""

from collections import defaultdict
from datetime import datetime

from ...contract.review import ReviewAnswer, ReviewItem, ReviewRequest
from ...store.database import Row, as_array
from ..budget import Budget
from ..cursors import next_cursor, resume
from ..engine.read_context import ReadContext
from ..graph import records
from ..graph.listing import Filters
from ..lifecycle import holds
from ..vectors.embedder import Embedder
from .conflicts import conflicts
from .doubt import Doubt, Trail, doubts

_REAFFIRMED = records.last_remark("Reaffirmed", "at")
_OF_ITS_OWN = f"""
SELECT position, memory_key, 'outcome_overdue' AS code FROM {{graph}}.records r
WHERE space = %(space)s AND review_by < coalesce(%(moment)s, now()) AND ({holds("r", "retired_at")}) IS TRUE
    AND (outcome_at <= %(at)s) IS NOT TRUE AND ({_REAFFIRMED} >= review_by) IS NOT TRUE
UNION ALL
SELECT position, memory_key, 'overturned_other' FROM {{graph}}.records r
WHERE space = %(space)s AND version > 1 AND overturned AND {holds("r", "retired_at")} AND {_REAFFIRMED} IS NULL
"""


def review(context: ReadContext, embedder: Embedder, request: ReviewRequest) -> ReviewAnswer:
    after = resume(context, request.cursor) or 0
    only = records.key_meant(context, request.memory_key) if request.memory_key else None

    found = doubts(context, only) + _of_their_own(context, request.as_of)
    if request.code in (None, "possible_conflict"):
        if not embedder.has_embedded(context):
            context.warn("conflicts_pending", "some decisions are not yet compared with the rest for conflicts")
        found += conflicts(context, only)
    by_place: dict[int, list[Doubt]] = defaultdict(list)
    for doubt in found:
        if doubt.place > after and request.code in (None, doubt.code) and only in (None, doubt.trail.key):
            by_place[doubt.place].append(doubt)

    places = _passing(context, request, sorted(by_place))
    budget, items, last = Budget(), list[ReviewItem](), after
    for record in records.by_positions(context, places[: request.limit]):
        item = {
            "memory_key": record["memory_key"],
            "reasons": _reasons(by_place[record["position"]]),
            "decision": record,
        }
        if not budget.admits(item):
            break
        last = record["position"]
        if item["reasons"]:
            items.append(ReviewItem.model_validate(item))
    return ReviewAnswer(items=items, next_cursor=next_cursor(context, last) if places and last < places[-1] else None)


def _of_their_own(context: ReadContext, as_of: int | datetime | None) -> list[Doubt]:
    moment = as_of if isinstance(as_of, datetime) else None
    if moment is None and context.in_the_past:
        moment = context.value("SELECT at FROM decisis.events WHERE space = %(space)s AND position = %(at)s")
    return [
        Doubt(row["position"], row["code"], "", Trail(row["memory_key"], row["memory_key"]))
        for row in context.rows(_OF_ITS_OWN, moment=moment)
    ]


def _passing(context: ReadContext, request: ReviewRequest, places: list[int]) -> list[int]:
    """The first of these that pass the filters: a page, and one more."""
    where = Filters(category=request.category, decision_maker=request.decision_maker, agent=request.agent_filter)
    return context.value(
        f"""SELECT ARRAY(SELECT place FROM unnest(%(places)s::bigint[]) AS place WHERE (
                SELECT {where} FROM {{graph}}.records r WHERE space = %(space)s AND position = place
            ) LIMIT {request.limit + 1})""",
        places=as_array(places),
        **where.params,
    )


def _reasons(found: list[Doubt]) -> list[Row]:
    """Doubt that has only come round a cycle to the decision again is no further reason."""
    budget = Budget(4 << 20)
    reasons: list[Row] = []
    for doubt in found:
        path = doubt.trail.path()
        if doubt.trail.key not in path[:-1] and budget.admits(path):
            reasons.append({"code": doubt.code, "premise": doubt.premise, "path": path})
    return reasons
