"""Before an edit: what governs these files, what is like this action, and what it goes against."""

from itertools import takewhile

from ...checks.actions import read_action
from ...checks.bearing.ranking import SIMILAR
from ...checks.work import work_of
from ...contract import limits
from ...contract.check import CheckAnswer, CheckRequest, GoverningRow, RejectedBefore, TextAgainst
from ...store.database import Row
from ..budget import Budget
from ..conflicts.reversals import JudgingTools, Reversals
from ..doubt.marks import STANDING_VIEWS, add_standing
from ..engine.read_context import ReadContext
from ..graph import records
from ..precedents import search
from ..precedents.scope import Scope
from .bearing import examine
from .files import matches

VIEWS = tuple(dict.fromkeys([*search.VIEWS, *STANDING_VIEWS, "conflicts"]))
_MOST_GOVERNING, _MOST_SIMILAR, _NEAREST, _CANDIDATES = 500, 5, 10, 40


def check(context: ReadContext, tools: JudgingTools, request: CheckRequest, budget: Budget) -> CheckAnswer:
    def search_for(query: str, most: int = _CANDIDATES) -> list[Row]:
        return search.search(
            context, tools.embedder, query, Scope(repo=request.repo), most, cache=tools.indexes
        ).records

    files = [*request.files, *(edit.path for edit in request.edits)]
    found = matches(context, files, request.repo, decisions_only=True) if files else []
    paths = {match.position: match.paths for match in found[:_MOST_GOVERNING]}
    answer = CheckAnswer(governing=[], similar=[], rejected_before=[], truncated=len(found) > len(paths))
    reversals, near, against = Reversals(context, tools, request.repo), [], []

    if request.action.strip():
        action = read_action(request.action)
        near = search_for(" ".join([*action.added, *action.removed]) or request.action, _NEAREST)
        against = list(takewhile(lambda it: budget.admits([vars(it.row)] * 2), reversals.of_action(action, near)))
    elif request.prompt.strip():
        near = search_for(request.prompt[: limits.SCENARIO], _NEAREST)
    if any(work := work_of(request)):
        answer.bears_on, broken = examine(context, work, request.repo, list(paths)[:_CANDIDATES], near, search_for)
        answer.broken = list(takewhile(lambda row: budget.admits(row.model_dump()), broken))
    answer.rejected_before = [
        RejectedBefore.model_validate(vars(row) | {"alternative": row.words, "similarity": round(score, 4)})
        for row, score in against
        if row.kind == "rejected"
    ]
    of_draft = reversals.of_draft(request.draft) if request.draft else []
    answer.goes_against = [it.row for it in against] + [it.row for it in of_draft if budget.admits(vars(it.row))]
    answer.texts_against = [
        TextAgainst(index=index, **vars(it.row))
        for index, it in reversals.of_lines(request.texts)
        if budget.admits(vars(it.row))
    ]

    similar = list(takewhile(budget.admits, [row for row in near if row["similarity"] >= SIMILAR][:_MOST_SIMILAR]))
    rows = (row | {"matched_files": paths[row["position"]]} for row in records.by_positions(context, list(paths)))
    governing = list(takewhile(budget.admits, rows))
    add_standing(context, similar + governing)
    answer.similar = list(map(records.decision_row, similar))
    answer.governing = list(map(GoverningRow.model_validate, governing))
    answer.truncated |= budget.spent
    return answer
