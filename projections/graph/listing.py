"""Many decisions at once: counts."""

from collections import Counter
from typing import Any

from ...contract.ledger import GradeTally, TallyAnswer
from ...store.database import Row
from ..engine.read_context import ReadContext
from ..lifecycle import holds
from . import records

_MOST_CATEGORIES = 1_000


class Filters:
    """Conditions on `records r`. Only those in use enter the statement, so that its plan can use them."""

    def __init__(self, *, category: str = "", decision_maker: str = "", agent: str | None = None) -> None:
        self._conditions = ["r.space = %(space)s", "r.kind = 'decision'"]
        self.params: dict[str, Any] = {}
        self.add("r.folded_category = %(category)s", category=category.casefold())
        self.add("r.folded_maker = %(maker)s", maker=decision_maker.casefold())
        self.add("r.agent = %(agent)s", agent=agent)

    def add(self, condition: str, **params: Any) -> None:
        if all(value not in (None, "") for value in params.values()):
            self._conditions.append(condition)
            self.params |= params

    def __str__(self) -> str:
        return " AND ".join(self._conditions)


def subject_id(context: ReadContext, subject: str) -> str:
    return context.key_id(records.key_meant(context, subject))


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
