"""What a decision says, in the form in which it is compared with others, and what such a comparison finds."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .stance import Words, words_of

SCENARIO, OUTCOME = 200, 300  # characters that the models read
_SENTENCE_END = re.compile(r"(?<=[.?!])\s")


@dataclass(frozen=True, slots=True)
class Claim:
    """For a rejected proposal, `alternatives` holds its outcome, and `outcome` what stands."""

    scenario: str
    outcome: str
    alternatives: tuple[str, ...] = ()
    in_force: bool = True  # if not, only its alternatives count

    @property
    def question(self) -> str:
        return _opening(self.scenario.strip().partition("\n")[0], SCENARIO)

    @property
    def answer(self) -> str:
        return _opening(self.outcome, OUTCOME)

    @property
    def statement(self) -> str:
        question, answer = self.question, self.answer
        joint = " " if question.endswith(("?", ".", ":")) else ": "
        return question + joint + answer if question and answer else question or answer


class Finding(NamedTuple):
    claim: int  # which of those given
    kind: Literal["rejected", "conflict"]
    alternative: int | None  # which of the claim's, if one was rejected
    score: float


def claim_of(scenario: str, outcome: str, reasoning: str, alternatives: tuple[str, ...] = ()) -> Claim:
    """A decision that is only a note says it all in its reasoning."""
    return Claim("" if scenario == reasoning else scenario, outcome or reasoning, alternatives)


def own_words(words: Words, claim: Claim) -> Words:
    """Without those of the scenario, which every answer to it may use."""
    return words - words_of(claim.question) or words


def _opening(text: str, characters: int) -> str:
    """As many whole sentences as fit, or else the start of the first."""
    head = " ".join(text[: characters + 1].split())
    ends = [found.start() for found in _SENTENCE_END.finditer(head)] if len(text) > characters else []
    return head[: ends[-1] if ends else characters]
