"""One step of one view instance: a batch of events and the new positions, in one transaction."""

import logging
import time
from collections.abc import Mapping
from typing import NamedTuple

from ...domain.errors import Unavailable
from ...store.database import Session
from ...store.locks import briefly, evict_stalled, locked
from ...store.log import Log
from ...store.mapper import Entry, UnreadableEvent
from ..view import Tables, View
from .instances import ViewInstance
from .positions import advance, positions_of, show_a_stop, stop_at

logger = logging.getLogger(__name__)

BATCH = 1000
NAMESPACES_IN_A_BATCH = 250  # each takes a slot in Postgres's table of locks
_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 8.0

# A namespace that another thread or process is applying is left to it.
_CLAIM = """
SELECT ARRAY(
    SELECT space FROM unnest(%(spaces)s::text[]) AS space
    WHERE pg_try_advisory_xact_lock(hashtextextended(space, %(copy)s::bigint))
) FROM decisis.view_copies WHERE id = %(copy)s AND state <> 'retired'
"""


class _Retry(NamedTuple):
    at: float
    pause: float


class Projector:
    """Holds its locks for one batch at a time, so any process can take the next."""

    def __init__(self, log: Log, view: View) -> None:
        self.view = view
        self._log = log
        self._unanalyzed = 0
        self._most: dict[str, int] = {}  # for namespaces whose events proved too slow for a whole batch
        self._retries: dict[tuple[int, str], _Retry] = {}  # by instance and stopped namespace
        self._evicted_at = 0.0

    def is_due(self, instance: ViewInstance, space: str) -> bool:
        """Whether it is time to try the event that stopped this namespace again."""
        retry = self._retries.get((instance.id, space))
        return retry is None or retry.at <= time.monotonic()

    def is_slow(self, space: str) -> bool:
        return space in self._most

    def step(self, instance: ViewInstance, targets: Mapping[str, int], limit: int = BATCH) -> int:
        """Take these namespaces towards these positions. Returns how many events it applied.

        A batch that fails is halved until one event is left. That one is named, and stops its namespace.
        """
        entries: list[Entry] = []
        limit = min(limit, *(self._most.get(space, BATCH) for space in targets))
        try:
            with locked(self._log.database, instance.id, shared=self.view.namespaces_apart) as session:
                if not (entries := self._claim(session, instance, targets, limit)):
                    return 0
                self.view.project(Tables.of(session, instance.schema), entries)
                advance(self._log, session, instance, _last_positions(entries))
        except Unavailable:
            # Postgres takes a view that thinks too long over one batch for a suspended process.
            self._most |= dict.fromkeys(_last_positions(entries), max(len(entries) // 4, 1))
            raise
        except Exception as error:
            if not entries:
                raise
            return self._narrow_down(instance, entries, error)
        self._note_success(instance, entries)
        return len(entries)

    def raise_mark(self, instance: ViewInstance) -> int:
        """Two batches that commit side by side each leave the low-water mark below the other's events."""
        with locked(self._log.database, instance.id, shared=True) as session:
            exists = session.value("SELECT true FROM decisis.view_copies WHERE id = %s", [instance.id])
            return advance(self._log, session, instance, {}) if exists else 0

    def _claim(self, session: Session, instance: ViewInstance, targets: Mapping[str, int], limit: int) -> list[Entry]:
        claimed: list[str] = session.value(_CLAIM, {"spaces": list(targets), "copy": instance.id}) or []
        if len(claimed) < len(targets) and time.monotonic() > self._evicted_at + 1:
            self._evicted_at = time.monotonic()
            evict_stalled(session, instance.id)
        if not claimed:
            return []
        taken = positions_of(session, instance, claimed)
        return self._log.ranges(session, [(space, taken.get(space, 0), targets[space]) for space in claimed], limit)

    def _narrow_down(self, instance: ViewInstance, entries: list[Entry], error: Exception) -> int:
        targets = list(_last_positions(entries).items())
        if middle := len(targets) // 2:
            return sum(self.step(instance, dict(half)) for half in (targets[:middle], targets[middle:]))
        if len(entries) > 1:
            return self.step(instance, dict(targets), len(entries) // 2)
        [entry] = entries
        message = f"the event at position {entry.position} cannot be applied: {type(error).__name__}"
        if isinstance(error, UnreadableEvent):
            message = str(error)
        earlier = self._retries.get((instance.id, entry.space))
        pause = min(2 * earlier.pause, _LONGEST_RETRY_SECONDS) if earlier else _RETRY_SECONDS
        self._retries[instance.id, entry.space] = _Retry(time.monotonic() + pause, pause)
        if stop_at(self._log.database, instance, entry.space, entry.position, message):
            logger.error("view %s has stopped in the namespace with id %s: %s", instance.name, entry.space, message)
        return 0

    def _note_success(self, instance: ViewInstance, entries: list[Entry]) -> None:
        spaces = _last_positions(entries)
        for space in spaces:
            self._retries.pop((instance.id, space), None)
            if (most := self._most.pop(space, None)) and len(entries) >= most:
                self._most[space] = most + most // 8 + 1
        if instance.error_space in spaces:
            show_a_stop(self._log.database, instance)
        self._analyze_as_it_grows(instance, entries)

    def _analyze_as_it_grows(self, instance: ViewInstance, entries: list[Entry]) -> None:
        """Autovacuum comes by once a minute, and a bulk load outgrows its plans much sooner."""
        self._unanalyzed += len(entries)
        if self._unanalyzed >= max(500, entries[-1].id * 0.75):
            self._unanalyzed = 0
            with briefly(self._log.database) as session:
                tables = Tables.of(session, instance.schema)
                tables.run("SET LOCAL default_statistics_target = 20")
                for name in tables.names():
                    tables.run(f'ANALYZE (SKIP_LOCKED) "{name}"')


def _last_positions(entries: list[Entry]) -> dict[str, int]:
    return {entry.space: entry.position for entry in entries}
