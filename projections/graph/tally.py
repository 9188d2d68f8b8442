"""Counts of what a namespace holds."""

from collections import Counter

from ...contract.ledger import GradeTally, TallyAnswer
from ...domain.ownership import may_see_sql
from ...store.database import Row
from ..engine.read_context import ReadContext
from ..lifecycle import holds
from . import records

_MOST_CATEGORIES = 1_000


def counts(context: ReadContext) -> list[Row]:
    """Keys by kind, status and grade."""
    return context.rows(
        f"SELECT kind, {records.STATUS} AS status, grade, count(*) FROM {{graph}}.records r "
        f"WHERE space = %(space)s AND {holds('r', 'replaced_at')} AND {may_see_sql('r')} GROUP BY 1, 2, 3"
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
        f"SELECT category, count(*) FROM {{graph}}.records r WHERE space = %(space)s AND kind = 'decision' "
        f"AND {holds('r', 'replaced_at')} AND {holds('r', 'deleted_at')} AND {may_see_sql('r')} "
        f"GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {_MOST_CATEGORIES + 1}"
    )
    return TallyAnswer(
        by_status=by_status,
        by_category={row["category"]: row["count"] for row in categories[:_MOST_CATEGORIES]},
        by_grade=GradeTally(decisions=grades["decision"], memories=grades["memory"], links=grades["link"]),
        truncated=len(categories) > _MOST_CATEGORIES,
    )
