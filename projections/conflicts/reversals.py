"""What an action, a draft or a line goes against, judged while its caller waits."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ...checks.actions import Action, read_action, read_line
from ...checks.claims import Claim, Finding, claim_of
from ...checks.judge import Judge
from ...checks.packages import of_packages
from ...checks.stance import CHARACTERS, stance, words_of
from ...contract.check import CheckedText, Draft, GoesAgainst
from ...domain.keys import spellings
from ...store.database import Row
from ..engine.read_context import ReadContext
from ..graph import records
from ..models.inference import Inference, likeness_by
from ..models.model import ModelError
from ..precedents.cache import IndexCache
from ..precedents.search import search
from ..vectors.embedder import Embedder
from .settled import Settled, as_settled, refusing, settled_at, standing_decisions

NEAREST, JUDGED = 8, 3  # decisions that one is compared with, and of those, how many the inference model reads
_REFUSING = 12  # found by their words, beside those found by meaning
_MOST_SEARCHES = 20  # for the lines of one request, since each costs a search and perhaps the model
_LOAD_SECONDS = 5  # a model that is on disk loads within this

# What a key said before it said this.
_REPLACED = """SELECT position FROM (
    SELECT position, outcome FROM {graph}.records WHERE key_id = %(key)s AND position <= %(at)s AND kind = 'decision'
        AND one_off IS NOT TRUE AND (deleted_at <= %(at)s) IS NOT TRUE ORDER BY position DESC LIMIT 2
) latest WHERE outcome IS DISTINCT FROM nullif(%(outcome)s, '') ORDER BY position DESC LIMIT 1"""


class JudgingTools(NamedTuple):
    embedder: Embedder
    indexes: IndexCache
    inference: Inference
    read_timeout: float


class Reversal(NamedTuple):
    row: GoesAgainst
    score: float


class Reversals:
    def __init__(self, context: ReadContext, tools: JudgingTools, repo: str) -> None:
        self._context, self._tools, self._repo = context, tools, repo
        self._lacks_inference = False

    def of_action(self, action: Action, near: Sequence[Row] = ()) -> list[Reversal]:
        """`near` has the decisions that a search for it found."""
        if not any(action):
            return []
        if len(action.sentence) > CHARACTERS:  # the models read a few sentences at a time
            pieces = (Action(it) for it in textwrap.wrap(action.sentence, CHARACTERS))
            found = [it for piece in pieces for it in self.of_action(piece, self._search(piece.sentence))]
            return list({(it.row.memory_key, it.row.words): it for it in found}.values())
        words = stance(action.sentence).takes.union(*map(words_of, action.added))
        settled = [as_settled(row) for row in near if not row["one_off"]]
        known = {it.position for it in settled}
        more = refusing(self._context, words, self._repo, max(_REFUSING, 2 * len(action.added)))
        settled += settled_at(self._context, [position for position in more if position not in known])
        claims = [it.claim for it in settled]
        if not action.sentence:
            return _reversals(of_packages(action.added, action.removed, claims), settled)
        return _reversals(self._judged(lambda judge: judge.of_action(action.sentence, claims)), settled)

    def of_lines(self, lines: Sequence[CheckedText]) -> Iterator[tuple[int, Reversal]]:
        """A line of a file counts for the packages that it names. One from no file is read as an action."""
        searches = 0

        @cache
        def judged(action: Action) -> list[Reversal]:
            nonlocal searches
            query = action.sentence or " ".join(action.removed)
            searches += bool(query)
            if query and searches > _MOST_SEARCHES:
                return self.of_action(Action(added=action.added))
            return self.of_action(action, self._search(query) if query else ())

        for index, line in enumerate(lines):
            action = read_line(line.text, line.path) if line.path else read_action(line.text)
            yield from ((index, reversal) for reversal in judged(action))
        if searches > _MOST_SEARCHES:
            left_out = f"only the first {_MOST_SEARCHES} sentences and removals were judged; send the rest apart"
            self._context.warn("texts_truncated", left_out)

    def of_draft(self, draft: Draft) -> list[Reversal]:
        """What it names in `supersedes` is replaced knowingly. Of its own key, only what that rejected counts."""
        context, claim = self._context, claim_of(draft.scenario, draft.outcome, draft.reasoning)
        own = records.key_meant(context, draft.memory_key) if draft.memory_key else ""
        left_out = {key for named in draft.supersedes for key in spellings(named)}
        places = [row["position"] for row in self._search(claim.statement)]
        places += refusing(context, stance(claim.outcome).takes, self._repo, NEAREST)
        settled = [it for it in settled_at(context, places) if it.proposal_id or it.memory_key not in left_out | {own}]
        replaced = (
            own and own not in left_out and context.value(_REPLACED, key=context.key_id(own), outcome=draft.outcome)
        )
        for it in settled_at(context, [replaced] if replaced else []):
            settled.insert(0, it._replace(claim=replace(it.claim, in_force=False)))
        claims: list[Claim] = [it.claim for it in settled]
        return _reversals(self._judged(lambda judge: judge.of_decision(claim, claims, JUDGED)), settled)

    def _search(self, query: str) -> list[Row]:
        tools, scope = self._tools, standing_decisions(self._repo)
        return search(self._context, tools.embedder, query, scope, NEAREST + 1, cache=tools.indexes).records

    def _judged(self, ask: Callable[[Judge], list[Finding]]) -> list[Finding]:
        try:
            return ask(Judge(likeness_by(self._tools.embedder.model_of(self._context)), self._contradiction))
        except ModelError:  # the search has warned of it
            return ask(Judge(None, self._contradiction))

    def _contradiction(self, one: str, other: str) -> float:
        if self._lacks_inference:
            return 0
        try:
            return self._tools.inference.contradiction(one, other, max(self._tools.read_timeout, _LOAD_SECONDS))
        except ModelError as error:
            self._lacks_inference = True
            self._context.warn("conflicts_pending", f"only what is named in so many words was checked: {error}")
            return 0


def _reversals(findings: Sequence[Finding], settled: Sequence[Settled]) -> list[Reversal]:
    found: list[Reversal] = []
    for finding in findings:
        it = settled[finding.claim]
        row = GoesAgainst(
            memory_key=it.memory_key,
            kind=finding.kind,
            words=it.claim.outcome if finding.alternative is None else it.claim.alternatives[finding.alternative],
            outcome=it.claim.outcome,
            reasoning=it.reasoning,
            proposal_id=it.proposal_id,
        )
        found.append(Reversal(row, finding.score))
    return found
