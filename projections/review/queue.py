"""The review queue, a page at a time. Indexes name the decisions that may belong on it, and only those are judged."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from ...contract.filters import DecisionFilters
from ...contract.review import ReviewAnswer, ReviewItem, ReviewRequest
from ...domain.doubt import Doubt
from ...store.database import Row, as_array
from ..budget import Budget
from ..cursors import next_cursor
from ..engine.read_context import ReadContext
from ..filters import matching
from ..graph import records
from .doubt import Suspects, suspects_since
from .standing import doubts_about, moment_of

_LARGEST_BATCH = 2_000
_SWEPT = """FROM {doubt}.in_doubt WHERE space = %(space)s AND position <= %(swept)s
            AND (%(code)s::text IS NULL OR %(code)s = ANY(codes) OR cardinality(codes) = 0)"""
_RECORDS = "SELECT position AS place FROM {graph}.records WHERE space = %(space)s"
_BY_PREMISE = (
    f"SELECT place {_SWEPT} AND ended_at IS NULL",
    f"SELECT place {_SWEPT} AND ended_at > %(swept)s",
    "SELECT unnest(%(stirred)s::bigint[]) AS place",
)
_BY_CODE = {
    "outcome_overdue": (
        f"{_RECORDS} AND review_by < %(now)s AND (outcome_at <= %(at)s) IS NOT TRUE",
        f"{_RECORDS} AND amended_at > %(at)s OFFSET 0",  # or the wish for order would have it scan every record
    ),
    "overturned_other": (f"{_RECORDS} AND version > 1 AND overturned",),
    "possible_conflict": ("SELECT DISTINCT record AS place FROM {conflicts}.pairs WHERE space = %(space)s",),
}
_ANY = (*_BY_PREMISE, *(source for sources in _BY_CODE.values() for source in sources))
_ONE_KEY = (records.latest("%(only)s", "position AS place"),)


def review(context: ReadContext, request: ReviewRequest, after: int, swept: int) -> ReviewAnswer:
    """The page that follows the record at `after`, given the position of the last sweep."""
    queue = _queue(context, request, after, suspects_since(context, swept))
    found = dict(islice(queue, request.limit + 1))
    budget, items, last = Budget(), list[ReviewItem](), after
    for record in records.by_positions(context, list(found)[: request.limit]):
        item = {"memory_key": record["memory_key"], "reasons": _reasons(found[record["position"]]), "decision": record}
        if not budget.admits(item):
            break
        last = record["position"]
        if item["reasons"]:
            items.append(ReviewItem.model_validate(item))
    return ReviewAnswer(items=items, next_cursor=next_cursor(context, last) if last < max(found, default=0) else None)


def _queue(
    context: ReadContext, request: ReviewRequest, after: int, suspects: Suspects
) -> Iterator[tuple[int, list[Doubt]]]:
    """The position of each decision that needs a look, with its doubts, oldest first."""
    now = request.as_of if isinstance(request.as_of, datetime) else moment_of(context)
    filters = DecisionFilters(agent=request.agent, category=request.category, decision_maker=request.decision_maker)
    where, only = matching(context, filters), ""
    sources = _BY_CODE.get(request.code, _BY_PREMISE) if request.code else _ANY
    if request.memory_key:
        sources, only = _ONE_KEY, records.id_meant(context, request.memory_key)
    firsts = " UNION ".join(
        f"""(SELECT place FROM (
                SELECT place FROM ({source}) named WHERE place > %(after)s ORDER BY place OFFSET 0
             ) later
             WHERE (SELECT {where} FROM {{graph}}.records r WHERE space = %(space)s AND position = place)
             ORDER BY place LIMIT %(most)s)"""
        for source in sources
    )
    sql = f"SELECT ARRAY(SELECT place FROM ({firsts}) firsts ORDER BY place LIMIT %(most)s)"
    params = where.params | {"only": only, "now": now, "code": request.code, "swept": suspects.swept}
    params["stirred"] = as_array(sorted(suspects.stirred.values()))
    most = request.limit + 1
    while True:
        places = context.value(sql, after=after, most=most, **params)
        by_place: dict[int, list[Doubt]] = defaultdict(list)
        for doubt in doubts_about(context, places, suspects, now) if places else ():
            if request.code in (None, doubt.code):
                by_place[doubt.place].append(doubt)
        yield from sorted(by_place.items())
        if len(places) < most:
            return
        after, most = places[-1], min(4 * most, _LARGEST_BATCH)


def _reasons(found: list[Doubt]) -> list[Row]:
    """Doubt that has only come round a cycle to the decision again is no further reason."""
    budget = Budget(4 << 20)
    reasons: list[Row] = []
    for doubt in found:
        path = doubt.trail.path()
        if doubt.key not in path[:-1] and budget.admits(path):
            reasons.append(
                {name: getattr(doubt, name) for name in ("code", "premise", "cause", "since")} | {"path": path}
            )
    return reasons
