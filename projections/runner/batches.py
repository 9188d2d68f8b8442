"""Packing many namespaces' small backlogs into shared transactions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

from ..engine.positions import Lag
from ..engine.projector import BATCH, NAMESPACES_IN_A_BATCH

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
