"""Whose turn it is: orgs take turns, and so do the namespaces of each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, count, zip_longest

from .positions import Lag
from .projector import BATCH, NAMESPACES_IN_A_BATCH

_SMALL_BYTES = 64 << 10
_SHARED_BYTES = 4 * _SMALL_BYTES


def is_small(lag: Lag) -> bool:
    """Small enough to share a transaction with other namespaces and not hold them up."""
    return lag.bytes is not None and lag.bytes <= _SMALL_BYTES and not lag.stopped


def shared_batches(lags: Iterable[Lag]) -> Iterator[dict[str, int]]:
    """Small backlogs, packed into batches. Each org has its oldest in before any has its second."""
    by_org: defaultdict[str, list[Lag]] = defaultdict(list)
    for lag in sorted(lags, key=lambda lag: lag.next_id):
        by_org[lag.org].append(lag)
    targets: dict[str, int] = {}
    events = size = 0
    for lag in filter(None, chain.from_iterable(zip_longest(*by_org.values()))):
        events, size = events + lag.head - lag.position, size + (lag.bytes or 0)
        if events > BATCH or size > _SHARED_BYTES or len(targets) == NAMESPACES_IN_A_BATCH:
            yield targets
            targets, events, size = {}, lag.head - lag.position, lag.bytes or 0
        targets[lag.space] = lag.head
    if targets:
        yield targets


class Rota:
    """Picks among large backlogs the one that has waited longest for a turn. An org has one turn at a time."""

    def __init__(self) -> None:
        self._turns = count(1)
        self._last_turn: dict[tuple[str, ...], int] = {}
        self._busy_orgs: set[str] = set()

    def begin(self, lags: list[Lag]) -> Lag | None:
        if not lags:
            self._last_turn.clear()
        lag = min((lag for lag in lags if lag.org not in self._busy_orgs), key=self._order, default=None)
        if lag:
            self._busy_orgs.add(lag.org)
            self._last_turn[lag.org,] = self._last_turn[lag.org, lag.space] = next(self._turns)
        return lag

    def end(self, lag: Lag) -> None:
        self._busy_orgs.discard(lag.org)

    def _order(self, lag: Lag) -> tuple[int, int, int]:
        return self._last_turn.get((lag.org,), 0), self._last_turn.get((lag.org, lag.space), 0), lag.next_id
