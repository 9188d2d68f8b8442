"""Whether a decision or an action goes against a settled decision. docs/review.md explains the method.

Words say what is named, a sentence model says whether two texts are on one subject, and an inference model says
whether both can hold. They are asked in that order, which is the order of their cost.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ...checks.claims import own_words
from ...checks.stance import CHARACTERS, Stance, option_of, share, stance, words_of
from ...formats.adr.claims import Claim
from ...formats.adr.exported import OUTCOME
from ...formats.audit.checker import Finding
from .quantities import numbers_differ, with_plain_durations

# Cosines, chosen with the default embedding model on benchmarks/labelled/tuning.txt.
RELATED, CLOSE, SAME_SUBJECT, PARAPHRASE = 0.4, 0.45, 0.5, 0.7
_CONTRADICTS = 0.6  # the mean of the model's probabilities, read both ways
_MOSTLY = 0.5  # of an alternative's own words
_HEADING = 80  # characters; a longer scenario is prose, and resembles any other on its topic
_BARE_ANSWER, _QUOTED = 3, 3  # words: at most, in an answer that is a name; at least, to repeat an alternative
_SENTENCE = 60  # characters; a longer outcome can be understood alone
_SAME_QUESTION, _SAME_ANSWER = 0.85, 0.55  # cosines that then show one subject: of the scenarios, or of the outcomes
_VERDICT = re.compile(
    r"(?:yes|no)\W*|(?:accept|reject|approv|declin|deni|defer|withdraw|supersed|provisional|proposed)\w*(?:\W+\w+){0,7}\W*",
    re.I,
)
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
        action, said = with_plain_durations(action), stance(action)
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

    def of_decision(self, new: Claim, claims: Sequence[Claim], most: int, floor: float = RELATED) -> list[Finding]:
        """The inference model is asked about the `most` nearest claims, and as many rejected alternatives."""
        rejected = self._rejected(new.statement, stance(new.outcome), claims, strictly=True)[:most]
        findings = [it for it in rejected if self._answers_the_same(new, claims[it.claim], it.alternative or 0)]
        seen = {it.claim for it in rejected}
        near = [it for it in self._nearest(new.statement, claims, floor) if it[1] not in seen]
        for score, index in [it for it in near if self._may_conflict(new, claims[it[1]])][:most]:
            old = claims[index]
            # Prose is known by now to be on one subject, and would crowd out the answers.
            said = (old.answer, new.answer) if _are_prose(old, new) else (old.statement, new.statement)
            opposed = self._are_rival_choices(old, new) or self._exclude_each_other(*said)
            if opposed and not self._differ_in_subject(new, old):
                findings.append(Finding(index, "conflict", None, score))
        return findings

    def _nearest(self, text: str, claims: Sequence[Claim], floor: float) -> list[tuple[float, int]]:
        if self.likeness is None:
            return []
        scored = [(self.likeness(text, it.statement), index) for index, it in enumerate(claims) if it.in_force]
        return sorted((it for it in scored if it[0] >= floor), key=lambda it: -it[0])

    def _exclude_each_other(self, one: str, other: str, mean: float = _CONTRADICTS) -> bool:
        first = self.contradiction(one, other)
        return first >= 2 * mean - 1 and first + self.contradiction(other, one) >= 2 * mean

    def _may_conflict(self, one: Claim, other: Claim) -> bool:
        """The model finds contradictions between any two answers, so they must first be shown to share a subject."""
        if one.outcome.casefold().strip(" .") == other.outcome.casefold().strip(" ."):
            return False
        if _are_parallel(one, other) or not (one.outcome and other.outcome and self.likeness):
            return False
        verdicts = sum(bool(_VERDICT.fullmatch(it.outcome.strip())) for it in (one, other))
        answers_alike = partial(self.likeness, one.answer, other.answer)
        if min(len(one.answer), len(other.answer)) > _SENTENCE:  # each names its own subject, whatever its heading
            return answers_alike() >= CLOSE
        if not (one.scenario and other.scenario):
            return True
        alike = self.likeness(one.scenario[:CHARACTERS], other.scenario[:CHARACTERS])
        is_prose = _are_prose(one, other)
        if alike >= (_SAME_QUESTION if is_prose or verdicts == 2 else RELATED):
            return True
        if is_prose:
            return not verdicts and answers_alike() >= _SAME_ANSWER
        return verdicts < 2 and any(
            words_of(a.outcome) & words_of(b.statement) for a, b in ((one, other), (other, one))
        )

    def _are_rival_choices(self, one: Claim, other: Claim) -> bool:
        """One question, answered by two bare names. The model knows too few names to see that they differ."""
        first, second = words_of(one.answer), words_of(other.answer)
        if not self.likeness or first & second or max(len(first), len(second)) > _BARE_ANSWER:
            return False
        is_a_question = all(it.scenario.endswith("?") or len(it.scenario) > _HEADING for it in (one, other))
        return is_a_question and self.likeness(one.scenario[:CHARACTERS], other.scenario[:CHARACTERS]) >= 0.9

    def _answers_the_same(self, new: Claim, old: Claim, alternative: int) -> bool:
        """Whether a decision that chose what another rejected did so on the same subject."""
        if _are_parallel(new, old):
            return False
        if len(words_of(option_of(old.alternatives[alternative])) & words_of(new.outcome)) >= _QUOTED:
            return True  # repeated at length, it carries its subject with it
        if self._have_unlike_headings(new, old) and words_of(new.question) & words_of(old.question):
            return True
        return not self._differ_in_subject(new, old)

    def _have_unlike_headings(self, one: Claim, other: Claim) -> bool:
        """A contradiction between these may come from their wording alone."""
        return self.likeness is not None and self.likeness(one.question, other.question) < SAME_SUBJECT

    def _differ_in_subject(self, one: Claim, other: Claim) -> bool:
        """The model takes `orders` and `sessions` for a contradiction. Between scenarios, that means two questions."""
        if not (one.scenario and other.scenario) or one.question.casefold() == other.question.casefold():
            return False
        if _are_parallel(one, other):
            return True
        # Under unlike headings, it is the outcomes that name the subject.
        if self._have_unlike_headings(one, other) and len(words_of(one.outcome) & words_of(other.statement)) > 1:
            return False
        return self._exclude_each_other(one.question, other.question, 0.8)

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


def _are_prose(one: Claim, other: Claim) -> bool:
    return min(len(one.scenario), len(other.scenario)) > _HEADING


def _are_parallel(one: Claim, other: Claim) -> bool:
    """`order 1041` and `order 1042`, or `API v1` and `API v2`, are two questions, however alike they read."""
    return (
        numbers_differ(one.question, other.question) and share(words_of(one.question), words_of(other.question)) > 0.6
    )
