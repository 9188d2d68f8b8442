"""What the handlers work with: the log and its writer, the views, the models and the tokens."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from ..domain.errors import Unavailable
from ..projections.conflicts.worker import ConflictWorker
from ..projections.engine.background import Progress, Worker
from ..projections.engine.instances import REPLACED, all_instances
from ..projections.engine.read_context import ReadContext, open_read_context
from ..projections.engine.replicas import Replicas
from ..projections.engine.runner import Runner
from ..projections.precedents.cache import IndexCache
from ..projections.review.sweeper import Sweeper
from ..projections.vectors.embedder import Embedder
from ..projections.vectors.view import VectorsView
from ..store.database import Database
from ..store.embedded import default_data_dir
from ..store.log import Log
from ..store.tokens import Tokens
from ..store.writer import Writer
from .allowances import Allowance
from .authentication import Authenticator
from .settings import LedgerSettings
from .threads import FairThreads

T = TypeVar("T")

# One org can hold half of each.
READ_THREADS = 160
LONG_POLLS = 256  # each holds a thread, and some must be left for batches
BYTES_IN_HAND = 128 << 20  # of requests being received or served, and of answers being sent


@dataclass
class Services:
    settings: LedgerSettings
    database: Database
    log: Log
    runner: Runner
    embedder: Embedder
    tokens: Tokens
    authenticator: Authenticator
    read_timeout: float
    replicas: Replicas
    indexes: IndexCache = field(default_factory=IndexCache)
    workers: dict[str, Worker] = field(default_factory=dict[str, Worker])
    commits: Progress = field(default_factory=Progress)
    commit_listeners: list[Callable[[int], None]] = field(default_factory=list[Callable[[int], None]])

    def __post_init__(self) -> None:
        self.writer = Writer(self.log, self._committed)
        self.sweeper = Sweeper(self.runner)
        model = self.settings.conflict_model
        self.conflicts = ConflictWorker(self.runner, self.embedder, self.indexes, model, self.read_timeout)
        self.read_threads = FairThreads(READ_THREADS, "read")
        self.long_running_threads = FairThreads(2 * LONG_POLLS, "long running")
        self.long_polls = Allowance(LONG_POLLS, "long polls open")
        self.bytes_in_hand = Allowance(BYTES_IN_HAND, "requests and answers in hand")

    @property
    def closing(self) -> bool:
        return self.runner.progress.closing

    def begin_closing(self) -> None:
        """Long waits end now, and /readyz says no."""
        self.runner.progress.closing = True

    @property
    def data_dir(self) -> Path:
        return self.settings.data_dir or default_data_dir()

    def read(
        self,
        space: str,
        views: Sequence[str],
        query: Callable[[ReadContext], T],
        as_of: int | datetime | None = None,
    ) -> T:
        if context := self.replicas.open_read_context(space, views, as_of):
            try:
                return query(context)
            except (Unavailable, *REPLACED):  # the primary gets the read, and the last word
                if context.replica:
                    self.replicas.note_failure(context.replica)
        failed_on: list[set[int]] = []
        while True:
            context = open_read_context(self.runner, space, views, self.read_timeout, as_of)
            try:
                return query(context)
            except REPLACED:
                # Each view of a rebuild switches in its own time, so only the same instances failing again is a fault.
                failed_on.append({instance.id for instance in context.instances.values()})
                if failed_on.count(failed_on[-1]) > 2:
                    raise Unavailable("a view's tables are missing; run `decisis rebuild`") from None

    def pending_embeddings(self) -> dict[str, int]:
        """In all namespaces together, by the state of the copy that waits for them: live, or building."""
        pending: dict[str, int] = {}
        for instance in all_instances(self.database):
            if instance.state != "retired" and instance.readable_by(self.runner.views[VectorsView.name]):
                with suppress(*REPLACED):
                    sql = f"SELECT coalesce(sum(count), 0)::bigint FROM {instance.schema}.pending"
                    pending[instance.state] = self.database.value(sql)
        return pending

    def _committed(self, commands: int) -> None:
        self.runner.note_commit()
        self.commits.announce()
        for listener in self.commit_listeners:
            listener(commands)
