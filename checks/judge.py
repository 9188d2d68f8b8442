"""Whether a decision or an action goes against a settled decision. docs/review.md explains the method.

Words say what is named, a sentence model says whether two texts are on one subject, and an inference model says
whether both can hold. They are asked in that order, which is the order of their cost.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .claims import OUTCOME, SCENARIO, Claim, Finding, own_words
from .stance import CHARACTERS, Stance, option_of, share, stance, words_of

# Cosines, chosen with the default embedding model on benchmarks/labelled/tuning.txt.
RELATED, CLOSE, SAME_SUBJECT, PARAPHRASE = 0.4, 0.45, 0.5, 0.7
# Two decisions conflict when they are CLOSE, and the model is this sure, either way round, that they contradict.
_CONTRADICTS = 0.95
# One team's ADRs all resemble each other, so two of them need likelier choices, and alike titles too.
_CLOSE_CHOICES, _CLOSE_TITLES = 0.6, 0.65
_SAME_QUESTION, _BARE_ANSWER = 0.9, 3  # a cosine, and the most words in an answer that is only a name
_REASON = re.compile(r"\s[-–—]\s|,?\s(?:because|since)\b")
_MOSTLY = 0.5  # of an alternative's own words
_FEW_ALTERNATIVES, _MOST_ALTERNATIVES = 3, 12  # embedded for one text; more than a few only if it names them in full
_NAMES = re.compile(r"[\w.-]+(?:(?:,? and |,? or |, | ?/ ?| \+ )[\w.-]+)+")  # any one of them is the alternative


class _Option(NamedTuple):
    claim: int
    alternative: int
    text: str
    named: float  # the share of the words that set it apart which the text says
    instead: bool  # the text also gives up what was decided


@dataclass(frozen=True, slots=True)
class Judge:
    likeness: Callable[[str, str], float] | None  # a cosine; None while there is no embedding model
    contradiction: Callable[[str, str], float]  # the probability that the second text contradicts the first

    def of_action(self, action: str, claims: Sequence[Claim]) -> list[Finding]:
        """`claims` come nearest first. The inference model is asked about one of them at most."""
        said = stance(action)
        found = {it.claim: it for it in reversed(self._opposed(action, said, claims))}
        rejected = self._rejected(action, said, claims, strictly=False)
        findings = [*rejected, *(it for it in found.values() if all(it.claim != other.claim for other in rejected))]
        if findings or not (near := self._nearest(action, claims[:2], CLOSE)):
            return findings
        score, index = near[0]
        statement, intent = claims[index].statement.rstrip(".") + ".", f"We will {action.rstrip('.')}."
        if _agrees(said, claims[index]):
            return []
        if score >= PARAPHRASE:  # the model sees that a change denies the old state, but not that the state forbids it
            against = self.contradiction(intent, statement) >= 0.9
        else:
            against = self._exclude_each_other(statement, intent, 0.7)
        return [Finding(index, "conflict", None, score)] if against else []

    def of_decision(self, new: Claim, claims: Sequence[Claim], most: int, floor: float = CLOSE) -> list[Finding]:
        """The inference model is asked about the `most` closest claims, and as many rejected alternatives."""
        choice = new.question if new.is_document and len(new.outcome) > OUTCOME else new.outcome
        rejected = self._rejected(new.statement, stance(choice), claims, strictly=True)[:most]
        findings = [it for it in rejected if self._share_a_subject(new, claims[it.claim])]
        seen = {it.claim for it in findings}
        scored = [(self._closeness(new, old), index) for index, old in enumerate(claims) if index not in seen]
        for score, index in sorted(scored, reverse=True)[:most]:
            if score >= floor and self._contradict(claims[index], new):
                findings.append(Finding(index, "conflict", None, score))
        return findings

    def _nearest(self, text: str, claims: Sequence[Claim], floor: float) -> list[tuple[float, int]]:
        if self.likeness is None:
            return []
        scored = [(self.likeness(text, it.statement), index) for index, it in enumerate(claims) if it.in_force]
        return sorted((it for it in scored if it[0] >= floor), key=lambda it: -it[0])

    def _exclude_each_other(self, one: str, other: str, mean: float) -> bool:
        first = self.contradiction(one, other)
        return first >= 2 * mean - 1 and first + self.contradiction(other, one) >= 2 * mean

    def _closeness(self, new: Claim, old: Claim) -> float:
        """The model finds a contradiction between any two answers, so they must first be shown to share a subject."""
        is_repeated = new.outcome.casefold().strip(" .") == old.outcome.casefold().strip(" .")
        if not (self.likeness and old.in_force and new.outcome and old.outcome) or (is_repeated and not new.sentence):
            return 0
        is_ruling = any(it.is_verdict and not it.sentence for it in (new, old))
        if is_ruling and self.likeness(new.question, old.question) < _SAME_QUESTION:
            return 0
        # Rivals give different reasons, which would hide that their subject is the same.
        score = self.likeness(*(_REASON.split(it)[0] or it for it in _compared(new, old)))
        are_apart = new.is_document and old.is_document and (score < _CLOSE_CHOICES or not self._titled_alike(new, old))
        return 0 if are_apart else score

    def _titled_alike(self, one: Claim, other: Claim) -> bool:
        return self.likeness is not None and self.likeness(one.question, other.question) >= _CLOSE_TITLES

    def _contradict(self, old: Claim, new: Claim) -> bool:
        one, other = _compared(old, new)
        if not (self._are_rival_names(old, new) or self._denies(one, other) or self._denies(other, one)):
            return False
        return bool(old.sentence and new.sentence) or not self._ask_different_things(old, new)

    def _denies(self, one: str, other: str) -> bool:
        return one != other and self.contradiction(one, other) >= _CONTRADICTS

    def _are_rival_names(self, one: Claim, other: Claim) -> bool:
        """One question, answered by two bare names. The model knows too few names to see that they differ."""
        first, second = words_of(one.answer), words_of(other.answer)
        if not self.likeness or first & second or max(len(first), len(second)) > _BARE_ANSWER:
            return False
        is_a_question = all(it.scenario.endswith("?") or len(it.scenario) > SCENARIO for it in (one, other))
        return is_a_question and self.likeness(one.scenario[:CHARACTERS], other.scenario[:CHARACTERS]) >= _SAME_QUESTION

    def _ask_different_things(self, one: Claim, other: Claim) -> bool:
        """To the model, a question about `orders` contradicts the same one about `sessions`."""
        if not (self.likeness and one.question and other.question) or one.question == other.question:
            return False
        are_alike = self.likeness(one.question, other.question) >= SAME_SUBJECT
        return are_alike and self._exclude_each_other(one.question, other.question, 0.8)

    def _share_a_subject(self, new: Claim, old: Claim) -> bool:
        """Whether a decision that chose what another rejected did so for the same purpose."""
        if new.is_document and old.is_document:
            return self._titled_alike(new, old)
        return bool(new.sentence) or not self._ask_different_things(new, old)

    def _opposed(self, action: str, said: Stance, claims: Sequence[Claim]) -> list[Finding]:
        """`drop X` against a decision for X, and `add X` against a decision for no X."""
        found: list[Finding] = []
        for index, claim in enumerate(claims):
            if not claim.in_force:
                continue
            decided, subject = stance(claim.outcome), words_of(claim.statement)
            chosen = decided.takes - decided.leaves
            drops = any(phrase & chosen and phrase <= subject - decided.leaves for phrase in said.phrases_left)
            adds = any(share(phrase, said.takes) == 1 for phrase in decided.phrases_left) and not said.leaves
            if (drops or adds) and not _agrees(said, claim):
                score = self.likeness(action, claim.statement) if self.likeness else 0
                if said.takes | said.leaves <= subject or score >= RELATED:
                    found.append(Finding(index, "conflict", None, score))
        return found

    def _rejected(self, text: str, said: Stance, claims: Sequence[Claim], *, strictly: bool) -> list[Finding]:
        """An alternative counts when the text names it in the same context, or plainly says it in other words."""
        found: list[Finding] = []
        options = sorted(_options(said, claims), key=lambda it: -it.named)
        named_whole = sum(it.named == 1 for it in options)
        for option in options[: min(max(named_whole, _FEW_ALTERNATIVES), _MOST_ALTERNATIVES)]:
            claim = claims[option.claim]
            if self.likeness is None:
                meant, score = option.named == 1, option.named
            else:
                score = alone = self.likeness(text, option.text)
                meant = alone >= PARAPHRASE and alone > self.likeness(text, claim.outcome[:OUTCOME]) + 0.1
                meant &= not strictly or option.named > 0
                if not meant and (option.named >= _MOSTLY or (option.named and alone >= SAME_SUBJECT)):
                    in_context = self.likeness(text, f"{claim.question} {option.text}")
                    whole = option.named == 1
                    meant = in_context >= (CLOSE if whole else 0.6) or (option.instead and option.named >= _MOSTLY)
                    meant |= whole and not strictly and (alone >= 0.55 or said.takes <= words_of(option.text))
                    score = max(alone, in_context)
            if meant:
                found.append(Finding(option.claim, "rejected", option.alternative, score))
        return sorted(found, key=lambda it: -it.score)


def _options(said: Stance, claims: Sequence[Claim]) -> Iterator[_Option]:
    for index, claim in enumerate(claims):
        decided = stance(claim.outcome)
        instead = share(own_words(decided.takes, claim), said.leaves) >= _MOSTLY
        for place, alternative in enumerate(claim.alternatives):
            option = stance(text := option_of(alternative))
            own = own_words(option.takes - decided.takes, claim)
            if own & said.leaves - option.leaves and not own & said.takes:
                continue  # `remove Kafka` agrees with rejecting Kafka, however alike the two read
            if option.leaves & said.takes - said.leaves or (option.takes and not own):
                continue
            named = share(own, said.takes) if option.takes else share(option.leaves, said.leaves)
            if _NAMES.fullmatch(text) and own & said.takes:
                named = 1
            if named or index < 2:
                yield _Option(index, place, text, named, instead)


def _agrees(said: Stance, claim: Claim) -> bool:
    """Whether the text gives up only what the decision gave up."""
    refused = stance(claim.outcome).leaves.union(*(stance(option_of(it)).takes for it in claim.alternatives))
    return bool(said.leaves & refused - stance(claim.outcome).takes - words_of(claim.question))


def _compared(one: Claim, other: Claim) -> tuple[str, str]:
    """Choices that can be understood alone are compared alone, so it does not matter how their scenarios are put."""
    return (one.sentence, other.sentence) if one.sentence and other.sentence else (one.statement, other.statement)
