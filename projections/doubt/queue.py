"""The review queue, a page at a time. Indexes name the decisions that may belong on it, and only those are judged."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache, partial
from itertools import islice
from typing import get_args

from ...contract.filters import DecisionFilters
from ...contract.review import QUOTED_CHARACTERS, ReviewAnswer, ReviewItem, ReviewRequest
from ...domain.doubt import Doubt, ReasonCode
from ...store.database import Row, as_array
from ..budget import Budget
from ..conflicts.pairs import candidates
from ..cursors import next_cursor
from ..engine.read_context import ReadContext
from ..filters import matching
from ..graph import records
from .marks import doubts_about, moment_of
from .reasons import Suspects, suspects_since

_LARGEST_BATCH = 2_000
_SWEPT = """FROM {doubt}.in_doubt WHERE space = %(space)s AND position <= %(swept)s
            AND (%(code)s::text IS NULL OR %(code)s = ANY(codes) OR cardinality(codes) = 0)"""
_RECORDS = "SELECT position AS place FROM {graph}.records WHERE space = %(space)s"
_BY_PREMISE = (
    f"SELECT place {_SWEPT} AND ended_at IS NULL",
    f"SELECT place {_SWEPT} AND ended_at > %(swept)s",
    "SELECT unnest(%(changed)s::bigint[]) AS place",
)
_BY_CODE = {
    "outcome_overdue": (
        f"{_RECORDS} AND review_by < %(now)s AND (outcome_at <= %(at)s) IS NOT TRUE",
        f"{_RECORDS} AND amended_at > %(at)s OFFSET 0",  # or the wish for order would have it scan every record
    ),
    "overturned_other": (f"{_RECORDS} AND version > 1 AND overturned",),
    "possible_conflict": ("SELECT DISTINCT record AS place FROM {conflicts}.pairs WHERE space = %(space)s",),
}
_LEFT_OUT = {"all": (), "confirmed": ("possible_conflict",), "none": ("possible_conflict", "confirmed_conflict")}
_ONE_KEY = (records.latest("%(only)s", "position AS place"),)


def codes_asked(request: ReviewRequest) -> list[ReasonCode]:
    return [it for it in get_args(ReasonCode) if request.code in (None, it) and it not in _LEFT_OUT[request.conflicts]]


def review(context: ReadContext, request: ReviewRequest, after: int, swept: int) -> ReviewAnswer:
    """The page that follows the record at `after`, given the position of the last sweep."""
    queue = _queue(context, request, after, suspects_since(context, swept))
    found = dict(islice(queue, request.limit + 1))
    quote = cache(partial(_was_and_now, context))
    budget, items, last = Budget(), list[ReviewItem](), after
    for record in records.by_positions(context, list(found)[: request.limit]):
        reasons = _reasons(found[record["position"]], quote)
        item = {"memory_key": record["memory_key"], "reasons": reasons, "decision": record}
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
    where, only, codes = matching(context, filters), "", codes_asked(request)
    if not codes:
        return
    sources = dict.fromkeys(source for code in codes for source in _BY_CODE.get(code, _BY_PREMISE))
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
    params["changed"] = as_array(sorted(suspects.changed.values()))
    most = request.limit + 1
    while True:
        places = context.value(sql, after=after, most=most, **params)
        by_place: dict[int, list[Doubt]] = defaultdict(list)
        found = doubts_about(context, places, suspects, now) if places else []
        for doubt in found + (candidates(context, places) if places and "possible_conflict" in codes else []):
            if doubt.code in codes:
                by_place[doubt.place].append(doubt)
        yield from sorted(by_place.items())
        if len(places) < most:
            return
        after, most = places[-1], min(4 * most, _LARGEST_BATCH)


def _reasons(found: list[Doubt], quote: Callable[[str, int], Row]) -> list[Row]:
    """Doubt that has only come round a cycle to the decision again is no further reason."""
    budget = Budget(4 << 20)
    reasons: list[Row] = []
    for doubt in found:
        path = doubt.trail.path()
        if doubt.key in path[:-1] or budget.spent:
            continue
        reason = {name: getattr(doubt, name) for name in ("code", "premise", "cause", "since")} | {"path": path}
        if doubt.cause == "premise_changed":
            reason |= quote(doubt.trail.source, doubt.saw)
        if budget.admits(reason):
            reasons.append(reason)
    return reasons


def _was_and_now(context: ReadContext, key: str, saw: int) -> Row:
    found = {"was": records.by_positions(context, [saw]), "now": records.by_keys(context, [key])}
    return {name: _said_by(record) for name, rows in found.items() for record in rows}


def _said_by(record: Row) -> str:
    text = record["outcome"] or record["reasoning"] if record["kind"] == "decision" else records.value_of(record)
    return text if len(text) <= QUOTED_CHARACTERS else text[: QUOTED_CHARACTERS - 1] + "…"
