"""Decisions that pass the filters, a page at a time."""

from ..contract.lookups import ListAnswer, ListRequest
from .budget import Budget
from .cursors import next_cursor, resume
from .engine.read_context import ReadContext
from .filters import matching
from .graph import records


def list_decisions(context: ReadContext, request: ListRequest) -> ListAnswer:
    before = resume(context, request.cursor)
    where = matching(context, request, every_record=request.every_record)
    count = f"SELECT count(*) FROM {{graph}}.records r WHERE {where}"
    total = context.value(count, **where.params) if request.count else None

    where.add("r.position < %(before)s", before=before)
    page = f"SELECT position FROM {{graph}}.records r WHERE {where} ORDER BY position DESC LIMIT %(most)s"
    positions = context.value(f"SELECT ARRAY({page})", most=request.limit + 1, **where.params)
    rows = [records.decision_row(row) for row in records.by_positions(context, positions[: request.limit], Budget())]
    cursor = next_cursor(context, rows[-1].position) if len(rows) < len(positions) else None
    return ListAnswer(decisions=rows, next_cursor=cursor, total=total)
