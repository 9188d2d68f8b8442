"""Many decisions at once: lists and counts."""

from collections import Counter
from datetime import timedelta
from typing import Any

from ...contract.ledger import GradeTally, TallyAnswer
from ...contract.lookups import ListAnswer, ListRequest
from ...store.database import Row
from ..budget import Budget
from ..cursors import next_cursor, resume
from ..engine.read_context import ReadContext
from ..lifecycle import holds
from . import records

_MOST_CATEGORIES = 1_000
_CATEGORY_TAG = "decision:category:"
_BY_STATUS = {
    "any": "true",
    "active": "(r.retired_at <= %(at)s) IS NOT TRUE",
    "superseded": "r.retired_at <= %(at)s AND (r.deleted_at <= %(at)s) IS NOT TRUE",
    "deleted": "r.retired_at <= %(at)s AND r.deleted_at <= %(at)s",
}


class Filters:
    """Conditions on `records r`. Only those in use enter the statement, so that its plan can use them."""

    def __init__(self, *, category: str = "", decision_maker: str = "", agent: str | None = None) -> None:
        self._conditions = ["r.space = %(space)s", "r.kind = 'decision'"]
        self.params: dict[str, Any] = {}
        self.add("r.folded_category = %(category)s", category=category.casefold())
        self.add("r.decision_maker = %(maker)s", maker=decision_maker)
        self.add("r.agent = %(agent)s", agent=agent)

    def add(self, condition: str, **params: Any) -> None:
        if all(value not in (None, "") for value in params.values()):
            self._conditions.append(condition)
            self.params |= params

    def __str__(self) -> str:
        return " AND ".join(self._conditions)


def list_decisions(context: ReadContext, request: ListRequest) -> ListAnswer:
    before = resume(context, request.cursor)
    where = Filters(category=request.category, decision_maker=request.decision_maker, agent=request.agent_filter)
    where.add(holds("r", "replaced_at"))
    where.add(_BY_STATUS[request.status])
    where.add("r.position < %(before)s", before=before)
    if request.stage:
        where.add(f"r.stage = '{request.stage}'")
    if request.subject:
        where.add("r.subject_id = %(subject)s", subject=subject_id(context, request.subject))
    if request.since and request.since.year > 1:
        earlier = context.log.position_at(context.space, request.since - timedelta(microseconds=1))
        where.add("r.position > %(earlier)s", earlier=earlier)
    if request.until:
        where.add("r.position <= %(last)s", last=context.log.position_at(context.space, request.until))
    _filter_by_tag(where, request.tag)

    sql = f"SELECT position FROM {{graph}}.records r WHERE {where} ORDER BY position DESC LIMIT {request.limit + 1}"
    positions = context.value(f"SELECT ARRAY({sql})", **where.params)
    rows = [records.decision_row(row) for row in records.by_positions(context, positions[: request.limit], Budget())]
    cursor = next_cursor(context, rows[-1].position) if len(rows) < len(positions) else None
    return ListAnswer(decisions=rows, next_cursor=cursor)


def subject_id(context: ReadContext, subject: str) -> str:
    return context.key_id(records.key_meant(context, subject))


def _filter_by_tag(where: Filters, tag: str) -> None:
    """The automatic tags are not stored."""
    if tag == "decision:proposed":
        where.add("r.stage = 'proposed'")
    elif tag.startswith(_CATEGORY_TAG):
        where.add(
            "(r.category = %(tagged)s OR r.tags @> ARRAY[%(tag)s])",
            tagged=tag[len(_CATEGORY_TAG) :] or tag,
            tag=tag,
        )
    elif tag != "decision":
        where.add("r.tags @> ARRAY[%(tag)s]", tag=tag)


def counts(context: ReadContext) -> list[Row]:
    """Keys by kind, status and grade."""
    return context.rows(
        f"SELECT kind, {records.STATUS} AS status, grade, count(*) FROM {{graph}}.records r "
        f"WHERE space = %(space)s AND {holds('r', 'replaced_at')} GROUP BY 1, 2, 3"
    )


def tally(context: ReadContext) -> TallyAnswer:
    by_status = Counter({"active": 0, "superseded": 0, "deleted": 0})
    grades = {kind: Counter({"ungraded": 0}) for kind in ("decision", "memory", "link")}
    for row in counts(context):
        if row["kind"] == "decision":
            by_status[row["status"]] += row["count"]
        if row["status"] != "deleted":
            grades[row["kind"]][row["grade"] or "ungraded"] += row["count"]
    # A link that a decision made has that decision's grade.
    for row in context.rows(
        "SELECT (SELECT grade FROM {graph}.records r WHERE r.space = l.space AND r.position = l.position), count(*) "
        "FROM {graph}.links l WHERE space = %(space)s AND by_decision AND relation <> 'premise' "
        f"AND {holds('l', 'ended_at')} GROUP BY 1"
    ):
        grades["link"][row["grade"] or "ungraded"] += row["count"]
    categories = context.rows(
        f"SELECT category, count(*) FROM {{graph}}.records r WHERE {Filters()} AND {holds('r', 'replaced_at')} "
        f"AND {holds('r', 'deleted_at')} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {_MOST_CATEGORIES + 1}"
    )
    return TallyAnswer(
        by_status=by_status,
        by_category={row["category"]: row["count"] for row in categories[:_MOST_CATEGORIES]},
        by_grade=GradeTally(decisions=grades["decision"], memories=grades["memory"], links=grades["link"]),
        truncated=len(categories) > _MOST_CATEGORIES,
    )
