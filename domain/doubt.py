"""When a decision needs another look, and what a reaffirmation clears. Times are positions, unless they are dates."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import count
from typing import Literal, NamedTuple

from .values import Grade, SeenReason

ReasonCode = Literal[
    "premise_deleted",
    "premise_changed",
    "premise_superseded",
    "premise_failed",
    "premise_held",
    "premise_refused",
    "upstream_in_doubt",
    "outcome_overdue",
    "overturned_other",
    "possible_conflict",
    "confirmed_conflict",
]


class Reaffirmation(NamedTuple):
    seen: int  # the last position that its author knew of
    at: datetime
    reasons: tuple[SeenReason, ...] | None  # None is all of them
    by_proposer: bool = False

    def names(self, code: ReasonCode, premise: str = "") -> bool:
        if self.by_proposer and code == "confirmed_conflict":
            return False
        return self.reasons is None or any(it.code == code and it.premise in ("", premise) for it in self.reasons)


def is_cleared(reaffirmations: Iterable[Reaffirmation], code: ReasonCode, premise: str, since: int) -> bool:
    return any(it.seen >= since and it.names(code, premise) for it in reaffirmations)


def is_overdue(
    review_by: datetime | None, has_outcome: bool, now: datetime, reaffirmations: Iterable[Reaffirmation]
) -> bool:
    if review_by is None or review_by >= now or has_outcome:
        return False
    return not any(it.at >= review_by and it.names("outcome_overdue") for it in reaffirmations)


class KeyState(NamedTuple):
    """A key's latest record, and what has happened to it."""

    position: int
    origin: int  # of the record that it restores or corrects; otherwise its own position
    is_decision: bool
    one_off: bool
    grade: Grade
    retired: bool
    deleted_at: int | None
    failed_at: int | None  # the first failure since its last success
    superseded_at: int | None
    superseded_by: frozenset[str]
    reaffirmations: tuple[Reaffirmation, ...]
    conflicts: tuple[tuple[str, int], ...] = ()  # each key that it was confirmed to go against, and when

    @property
    def can_be_in_doubt(self) -> bool:
        """A one-off case was settled on the facts of its day, and is not reopened when they change."""
        return not (self.retired or self.one_off)


class Dependence(NamedTuple):
    """A link that carries doubt."""

    premise: str
    dependant: str
    since: int
    saw: int  # the position of the premise's record that the decider saw
    saw_origin: int  # and that record's origin
    known: int  # the last position that the decider knew of; for an accepted proposal, that of the proposal


class Trail(NamedTuple):
    """A path, from its end. Paths that share a start share its memory."""

    key: str
    source: str
    before: "Trail | None" = None

    @classmethod
    def between(cls, source: str, key: str) -> "Trail":
        start = cls(source, source)
        return start if key == source else start.to(key)

    def to(self, key: str) -> "Trail":
        return Trail(key, self.source, self)

    def path(self) -> list[str]:
        keys, step = list[str](), self
        while step is not None:
            keys.append(step.key)
            step = step.before
        return keys[::-1]


class Doubt(NamedTuple):
    place: int  # the position of the record in doubt
    code: ReasonCode
    premise: str
    trail: Trail
    since: int
    cause: ReasonCode  # what happened at the trail's source
    of_a_decision: bool = True  # a memory passes doubt on, but is not reviewed
    saw: int = 0  # the position of the source's record that was relied on

    @property
    def key(self) -> str:
        return self.trail.key


def causes(link: Dependence, premise: KeyState) -> Iterator[tuple[ReasonCode, int]]:
    """What has happened to a premise that gives cause for doubt, each with when."""
    if premise.deleted_at:
        yield "premise_deleted", premise.deleted_at
        return
    if premise.origin != link.saw_origin:
        yield "premise_changed", premise.origin if premise.origin > link.since else premise.position
    if premise.superseded_at and link.dependant not in premise.superseded_by:
        yield "premise_superseded", premise.superseded_at
    # A failure that was known already is often the very reason for the decision.
    if premise.failed_at and premise.failed_at > link.known:
        yield "premise_failed", premise.failed_at
    if premise.grade in ("held", "refused"):
        yield "premise_held" if premise.grade == "held" else "premise_refused", premise.origin


def spread(links: Iterable[Dependence], states: Mapping[str, KeyState]) -> list[Doubt]:
    """The doubts of decisions and memories alike.

    The newest doubt goes first, since it passes every reaffirmation that an older one would.
    """
    found: dict[tuple[str, ReasonCode, str], Doubt] = {}
    queue: list[tuple[int, int, Doubt]] = []
    order = count()

    def raise_doubt(code: ReasonCode, premise: str, trail: Trail, since: int, cause: ReasonCode, saw: int) -> None:
        state = states[trail.key]
        decided_again = since < state.origin
        if not (decided_again or is_cleared(state.reaffirmations, code, premise, since)):
            doubt = Doubt(state.position, code, premise, trail, since, cause, state.is_decision, saw)
            found.setdefault((trail.key, code, premise), doubt)
            heapq.heappush(queue, (-since, next(order), doubt))

    onward: dict[str, list[Dependence]] = defaultdict(list)
    for link in links:
        if states[link.dependant].can_be_in_doubt:
            onward[link.premise].append(link)
            for code, at in causes(link, states[link.premise]):
                trail = Trail.between(link.premise, link.dependant)
                raise_doubt(code, link.premise, trail, max(at, link.since), code, link.saw)
    for key, state in states.items():
        for rival, since in state.conflicts if state.can_be_in_doubt else ():
            raise_doubt("confirmed_conflict", rival, Trail.between(rival, key), since, "confirmed_conflict", 0)

    spread_since: dict[str, int] = {}
    while queue:
        doubt = heapq.heappop(queue)[2]
        if doubt.since > spread_since.get(doubt.key, 0):
            spread_since[doubt.key] = doubt.since
            for link in onward[doubt.key]:
                if link.dependant != doubt.trail.source:
                    trail, since = doubt.trail.to(link.dependant), max(doubt.since, link.since)
                    raise_doubt("upstream_in_doubt", link.premise, trail, since, doubt.cause, doubt.saw)
    return list(found.values())
