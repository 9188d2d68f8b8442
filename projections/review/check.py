"""Before an edit: what governs these files, what is like this action, and what it goes against."""

from itertools import takewhile

from ...contract.review import CheckAnswer, CheckRequest, GoverningRow, RejectedBefore, TextAgainst
from ..budget import Budget
from ..conflicts.actions import read_action
from ..conflicts.reversals import Reversals
from ..conflicts.worker import ConflictWorker
from ..engine.read_context import ReadContext
from ..graph import records
from ..precedents import search
from ..precedents.scope import Scope
from .files import matches
from .standing import STANDING_VIEWS, add_standing

VIEWS = tuple(dict.fromkeys([*search.VIEWS, *STANDING_VIEWS, "conflicts"]))
SIMILAR = 0.5  # the search score from which a decision is worth showing unasked
_MOST_GOVERNING, _MOST_SIMILAR, _NEAREST = 500, 5, 10


def check(context: ReadContext, worker: ConflictWorker, request: CheckRequest, budget: Budget) -> CheckAnswer:
    found = matches(context, request.files, request.repo, decisions_only=True) if request.files else []
    paths = {match.position: match.paths for match in found[:_MOST_GOVERNING]}
    answer = CheckAnswer(governing=[], similar=[], rejected_before=[], truncated=len(found) > len(paths))
    reversals, near, against = Reversals(context, worker, request.repo), [], []

    if request.action.strip():
        action = read_action(request.action)
        query, scope = " ".join([*action.added, *action.removed]) or request.action, Scope(repo=request.repo)
        near = search.search(context, worker.embedder, query, scope, _NEAREST, cache=worker.indexes).records
        against = list(takewhile(lambda it: budget.admits([vars(it.row)] * 2), reversals.of_action(action, near)))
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
