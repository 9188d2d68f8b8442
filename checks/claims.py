"""What a decision says, in the form in which it is compared with others, and what such a comparison finds."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .stance import Words, words_of

SCENARIO, OUTCOME = 200, 300  # characters that the models read
_SENTENCE_END = re.compile(r"(?<=[.?!])\s")
_ASSENT = "yes|accepted|approved|adopted|agreed|decided"
_BARE_ASSENT = re.compile(rf"(?:{_ASSENT})\W*", re.I)
_VERDICT = re.compile(
    rf"(?:{_ASSENT}|no\W*$|rejected|declined|withdrawn|deferred|proposed|superseded|deprecated)\b", re.I
)
_SENTENCE = 5  # words that carry meaning, from which an outcome can be understood alone
_DOCUMENT = 1_000  # characters of reasoning


@dataclass(frozen=True, slots=True)
class Claim:
    """For a rejected proposal, `alternatives` holds its outcome, and `outcome` what stands."""

    scenario: str
    outcome: str
    alternatives: tuple[str, ...] = ()
    in_force: bool = True  # if not, only its alternatives count
    is_document: bool = False  # such as an ADR, of which the models read only the openings

    @property
    def _first_line(self) -> str:
        return self.scenario.strip().partition("\n")[0]

    @property
    def question(self) -> str:
        return _opening(self._first_line, SCENARIO)

    @property
    def answer(self) -> str:
        return _opening(self.outcome, OUTCOME)

    @property
    def is_verdict(self) -> bool:
        """Its outcome, such as `Rejected`, rules on its own scenario and says nothing of any other."""
        return bool(_VERDICT.match(self.answer)) and len(words_of(self.answer)) <= _SENTENCE

    @property
    def sentence(self) -> str:
        """Its choice with no question before it. Empty for an answer such as `Postgres`, which needs the question."""
        chosen = words_of(self.answer)
        if not self.question or (len(chosen) >= _SENTENCE and not self.is_verdict):
            return self.answer
        in_title = words_of(self.question)
        states_the_choice = _BARE_ASSENT.fullmatch(self.answer) if self.is_verdict else chosen and chosen <= in_title
        is_a_title = len(in_title) > 1 and len(self._first_line) <= OUTCOME
        if is_a_title and states_the_choice and not self.question.endswith("?"):
            return self.question
        return ""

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
    is_document = "\n" in scenario.strip() or len(reasoning) > _DOCUMENT
    return Claim("" if scenario == reasoning else scenario, outcome or reasoning, alternatives, True, is_document)


def own_words(words: Words, claim: Claim) -> Words:
    """Without those of the scenario, which every answer to it may use."""
    return words - words_of(claim.question) or words


def _opening(text: str, characters: int) -> str:
    """As many whole sentences as fit, or else the start of the first."""
    head = " ".join(text[: characters + 1].split())
    ends = [found.start() for found in _SENTENCE_END.finditer(head)] if len(text) > characters else []
    return head[: ends[-1] if ends else characters]
