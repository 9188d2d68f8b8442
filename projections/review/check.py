"""Before an edit: what governs these files, what is like this action, and whether it was turned down before."""

from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from ...contract.review import CheckAnswer, CheckRequest, Draft, GoesAgainst, GoverningRow, RejectedBefore, TextAgainst
from ...store.database import Row
from ..budget import Budget
from ..engine.read_context import ReadContext
from ..graph import records
from ..precedents.scope import Scope
from ..precedents.search import search
from ..vectors.embedder import Embedder
from ..vectors.models import Model, ModelError, Vector
from .files import matches
from .stance import course

SIMILAR = 0.5  # the search score from which a decision is worth showing unasked
_MOST_GOVERNING, _MOST_SIMILAR = 500, 5
_CANDIDATES = 100  # so that other repositories' decisions, and near copies, do not crowd out the one that matters
_NEAREST, _MOST_ALTERNATIVES = 10, 24  # each alternative costs a call of the model
_MOSTLY, _PLAINLY = 0.5, 0.7
_CHARACTERS = 1_000  # of each text that is compared


class _Option(NamedTuple):
    decision: Row
    text: str
    named: float  # how much of what sets it apart the action says
    instead: bool  # the action also gives up what was decided


def check(context: ReadContext, embedder: Embedder, request: CheckRequest) -> CheckAnswer:
    budget = Budget()
    found = matches(context, request.files, request.repo, decisions_only=True) if request.files else []
    paths = {match.position: match.paths for match in found[:_MOST_GOVERNING]}
    governing = (row | {"matched_files": paths[row["position"]]} for row in records.by_positions(context, list(paths)))
    answer = CheckAnswer(governing=[], similar=[], rejected_before=[], truncated=len(found) > len(paths))

    if request.action.strip():
        near = search(context, embedder, request.action, Scope(), _CANDIDATES)
        here = [row for row in near.records if not request.repo or row["repo"] in ("", request.repo)]
        options = _options(request.action, here)
        try:
            rejected = _meant(embedder.model_of(context), request.action, options)
        except ModelError:  # the search has warned of it
            rejected = [(option.named, option) for option in options if option.named >= _MOSTLY]
        for similarity, option in sorted(rejected, key=lambda it: -it[0]):
            found_again = option.decision | {"alternative": option.text, "similarity": round(similarity, 4)}
            if budget.admits(found_again):
                answer.rejected_before.append(RejectedBefore.model_validate(found_again))
        similar = [row for row in here if row["similarity"] >= SIMILAR][:_MOST_SIMILAR]
        answer.similar = [records.decision_row(row) for row in similar if budget.admits(row)]

    answer.goes_against = [_against(row) for row in answer.rejected_before]
    if request.draft:
        answer.goes_against += draft_goes_against(context, embedder, request.draft, request.repo)
    for index, line in enumerate(request.texts):
        inner = check(context, embedder, CheckRequest(action=line.text, repo=request.repo))
        answer.texts_against += [TextAgainst(index=index, **vars(row)) for row in inner.goes_against]
    answer.governing = [GoverningRow.model_validate(row) for row in takewhile(budget.admits, governing)]
    answer.truncated |= budget.spent
    return answer


def draft_goes_against(context: ReadContext, embedder: Embedder, draft: Draft, repo: str) -> list[GoesAgainst]:
    request = CheckRequest(action=f"{draft.scenario} {draft.outcome}"[:_CHARACTERS], repo=repo)
    return [row for row in check(context, embedder, request).goes_against if row.memory_key != draft.memory_key]


def _against(row: RejectedBefore) -> GoesAgainst:
    return GoesAgainst.model_validate(vars(row) | {"kind": "rejected", "words": row.alternative})


def _options(action: str, decisions: list[Row]) -> list[_Option]:
    """The alternatives worth a call of the model, those that the action names first."""
    wanted, left = course(action)
    options: list[_Option] = []
    for rank, decision in enumerate(row for row in decisions if row["alternatives"]):
        chosen, asked = (course(decision[text][:_CHARACTERS]).affirmed for text in ("outcome", "scenario"))
        instead = _share(chosen - asked or chosen, left) >= _MOSTLY
        for text in decision["alternatives"]:
            takes, leaves = course(text[:_CHARACTERS])
            own = takes - chosen
            own = own - asked or own
            if own & left - leaves and not own & wanted:
                continue  # `remove Kafka` agrees with rejecting Kafka, however alike the two read
            named = _share(own, wanted) if takes else _share(leaves, left)
            if named or rank < _NEAREST:
                options.append(_Option(decision, text, named, instead))
    return sorted(options, key=lambda option: -option.named)[:_MOST_ALTERNATIVES]


def _share(words: frozenset[str], said: frozenset[str]) -> float:
    """Three of the words are as good as all."""
    return min(len(words & said) / min(len(words) or 1, 3), 1)


def _meant(model: Model, action: str, options: list[_Option]) -> list[tuple[float, _Option]]:
    """An alternative counts when the action names it in the same context, or plainly says it in other words."""

    def likeness(text: str) -> float:
        return float(_vector(model, action) @ _vector(model, text[:_CHARACTERS]))

    found: list[tuple[float, _Option]] = []
    for option in options:
        alone = likeness(option.text)
        if option.named >= _MOSTLY or (option.named and alone >= SIMILAR):
            in_context = likeness(f"{option.decision['scenario'][:200]} {option.text}")
            if in_context >= SIMILAR or alone >= _PLAINLY or (option.instead and option.named >= _MOSTLY):
                found.append((max(alone, in_context), option))
        elif alone >= _PLAINLY and alone > likeness(option.decision["outcome"]):
            found.append((alone, option))
    return found


@lru_cache(maxsize=4096)
def _vector(model: Model, text: str) -> Vector:
    return model.embed(text)
