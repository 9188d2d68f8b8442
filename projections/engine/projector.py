"""One step of one copy of a view: a batch of events and the new position, in one transaction."""

import logging

from ...domain.errors import Unavailable
from ...store.locks import briefly, locked
from ...store.log import Log
from ...store.mapper import Entry, UnreadableEvent
from ..view import Tables, View
from .instances import SELECT_INSTANCES, ViewInstance, set_error

logger = logging.getLogger(__name__)

BATCH = 1000


class Projector:
    """Holds its copy's lock for one batch at a time, so any process can take the next."""

    def __init__(self, log: Log, view: View) -> None:
        self.view = view
        self._log = log
        self._unanalyzed = 0
        self._most = BATCH

    def step(self, instance: ViewInstance, limit: int = BATCH) -> int:
        """Returns the id that the copy has reached. It stops at an event that fails, and names it."""
        entries: list[Entry] = []
        reached = instance.last_notification_id
        limit = 1 if instance.error_space else min(limit, self._most)
        try:
            with locked(self._log.database, instance.id) as session:
                rows = session.rows(SELECT_INSTANCES + "WHERE id = %s AND state <> 'retired'", [instance.id])
                if rows:
                    reached = rows[0]["last_notification_id"]
                    entries = self._log.page(session, reached, limit)
                if entries:
                    self.view.project(Tables.of(session, instance.schema), entries)
                    self._log.track(session, instance.schema, entries[-1].id)
        except Unavailable:
            # Postgres takes a view that thinks too long over one batch for a suspended process.
            if entries:
                self._most = max(len(entries) // 4, 1)
            raise
        except Exception as error:
            if len(entries) > 1:
                return self.step(instance, limit=len(entries) // 2)
            if not entries:
                raise
            self._report(instance, entries[0], error)
            return reached
        if not entries:
            return reached
        self._most = min(self._most + self._most // 8 + 1, BATCH)
        if instance.error_space:
            set_error(self._log.database, instance, None)
        self._analyze_as_it_grows(instance, entries)
        return entries[-1].id

    def _report(self, instance: ViewInstance, entry: Entry, error: Exception) -> None:
        message = f"the event at position {entry.position} cannot be applied: {type(error).__name__}"
        if isinstance(error, UnreadableEvent):
            message = str(error)
        if message != instance.error:
            logger.error("view %s has stopped: %s", instance.name, message)
        set_error(self._log.database, instance, message, entry.space)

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
