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
]


class Reaffirmation(NamedTuple):
    seen: int  # the last position that its author knew of
    at: datetime
    reasons: tuple[SeenReason, ...] | None  # None is all of them

    def names(self, code: ReasonCode, premise: str = "") -> bool:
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

    @property
    def can_be_in_doubt(self) -> bool:
        """A one-off case was settled on the facts of its day, and is not reopened when they change."""
        return not (self.retired or self.one_off)


class Dependence(NamedTuple):
    """A link that carries doubt."""

    premise: str
    dependant: str
    since: int
    saw: int  # the origin of the premise's record at the time


class Trail(NamedTuple):
    """A path, from its end. Paths that share a start share its memory."""

    key: str
    source: str
    before: "Trail | None" = None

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

    @property
    def key(self) -> str:
        return self.trail.key


def causes(link: Dependence, premise: KeyState) -> Iterator[tuple[ReasonCode, int]]:
    """What has happened to a premise that gives cause for doubt, each with when."""
    if premise.deleted_at:
        yield "premise_deleted", premise.deleted_at
        return
    if premise.origin != link.saw:
        yield "premise_changed", premise.origin if premise.origin > link.since else premise.position
    if premise.superseded_at and link.dependant not in premise.superseded_by:
        yield "premise_superseded", premise.superseded_at
    # A failure that was known already is often the very reason for the decision.
    if premise.failed_at and premise.failed_at > link.since:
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

    def raise_doubt(link: Dependence, code: ReasonCode, at: int, trail: Trail, cause: ReasonCode) -> None:
        dependant, since = states[link.dependant], max(at, link.since)
        decided_again = since < dependant.origin
        if not (decided_again or is_cleared(dependant.reaffirmations, code, link.premise, since)):
            trail = trail.to(link.dependant)
            doubt = Doubt(dependant.position, code, link.premise, trail, since, cause, dependant.is_decision)
            found.setdefault((link.dependant, code, link.premise), doubt)
            heapq.heappush(queue, (-since, next(order), doubt))

    onward: dict[str, list[Dependence]] = defaultdict(list)
    for link in links:
        if states[link.dependant].can_be_in_doubt:
            onward[link.premise].append(link)
            for code, at in causes(link, states[link.premise]):
                raise_doubt(link, code, at, Trail(link.premise, link.premise), code)

    spread_since: dict[str, int] = {}
    while queue:
        doubt = heapq.heappop(queue)[2]
        if doubt.since > spread_since.get(doubt.key, 0):
            spread_since[doubt.key] = doubt.since
            for link in onward[doubt.key]:
                if link.dependant != doubt.trail.source:
                    raise_doubt(link, "upstream_in_doubt", doubt.since, doubt.trail, doubt.cause)
    return list(found.values())
