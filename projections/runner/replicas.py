"""Reading from streaming replicas. One is used only when it holds every acknowledged write of the namespace."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import count

import psycopg

from ...domain.errors import Unavailable
from ...store.database import Database
from ..engine.instances import readable
from ..engine.namespace_state import head_of, state_of_namespace
from ..engine.read_context import ReadContext, at_position
from .runner import Runner
from .scheduler import Backlog, Job, Task


class Replicas(Job):
    """As a job, it finds out which of them answer, so that no read waits for one that is down."""

    name = "replicas"

    def __init__(self, runner: Runner, databases: Sequence[Database]) -> None:
        self._runner, self._databases = runner, list(databases)
        self._up: list[Database] = []
        self._turns = count()

    def open_read_context(self, space: str, views: Sequence[str], as_of: int | datetime | None) -> ReadContext | None:
        """None if the read has to go to the primary, which is otherwise asked only where the log ends."""
        if not (self._up and views):
            return None
        log = self._runner.log
        head, head_at = head_of(log.database, space)
        for replica in self._in_turn():
            try:
                state = state_of_namespace(replica, space, views)
            except Unavailable:
                self.note_failure(replica)
                continue
            instances = {name: it for name in views if (it := readable(state.instances, self._runner.views[name]))}
            # A read of the past needs the head too, or it could show text that has been redacted since.
            if (state.head, state.head_at, len(instances)) == (head, head_at, len(set(views))) and all(
                state.positions[instance.id] == head for instance in instances.values()
            ):
                context = at_position(log, space, head, as_of)
                context.instances, context.replica = instances, replica
                return context
        return None

    def note_failure(self, replica: Database) -> None:
        if not replica.reachable:
            self._up = [database for database in self._up if database is not replica]

    def plan(self, spaces: Sequence[str] | None) -> list[Task]:
        self._up = [replica for replica in self._databases if _answers(replica)]
        return []

    def backlog(self, space: str | None) -> Backlog:
        down = len(self._databases) - len(self._up)
        return Backlog(down, f"{down} of {len(self._databases)} cannot serve reads" if down else None)

    def _in_turn(self) -> Iterator[Database]:
        up, first = self._up, next(self._turns)
        return (up[(first + n) % len(up)] for n in range(len(up)))


def _answers(replica: Database) -> bool:
    try:
        replica.value("SELECT FROM decisis.view_positions LIMIT 0")
    except (Unavailable, psycopg.ProgrammingError):  # down, or it has yet to replay the migrations
        return False
    return True
