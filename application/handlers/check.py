"""Checks before an edit."""

from functools import partial

from ...checks.bearing.ranking import MOST
from ...contract.check import CheckAnswer, CheckRequest, ForFileAnswer, ForFileRequest
from ...projections.budget import Budget
from ...projections.engine.read_context import ReadContext
from ...projections.review import check, files
from ..other_namespaces import read_also
from ..registry import RequestContext, read

_ROW_LISTS = ("bears_on", "broken", "governing", "similar", "rejected_before", "goes_against", "texts_against")


@read(CheckRequest, *check.VIEWS)
def check_before(request: CheckRequest, read_context: ReadContext, context: RequestContext) -> CheckAnswer:
    budget = Budget()
    answer = _checked(request, budget, context, read_context)
    elsewhere = partial(
        _checked, request.model_copy(update={"draft": request.draft and request.draft.elsewhere()}), budget
    )
    for more in read_also(context, read_context, request.also, request.as_of, check.VIEWS, elsewhere).values():
        answer.truncated |= more.truncated
        for name in _ROW_LISTS:
            setattr(answer, name, getattr(answer, name) + getattr(more, name))
    answer.bears_on = sorted(answer.bears_on, key=lambda row: -row.score)[:MOST]
    answer.texts_against.sort(key=lambda row: row.index)
    return answer


def _checked(request: CheckRequest, budget: Budget, context: RequestContext, read_context: ReadContext) -> CheckAnswer:
    answer = check.check(read_context, context.ledger.judging, request, budget)
    for row in (row for name in _ROW_LISTS for row in getattr(answer, name)):
        row.namespace = context.author.namespace
    return answer


@read(ForFileRequest, "graph")
def for_file(request: ForFileRequest, read_context: ReadContext, _: RequestContext) -> ForFileAnswer:
    return files.for_file(read_context, request)
