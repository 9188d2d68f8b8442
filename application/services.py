"""What the handlers work with: the log and its writer, the views, the models and the tokens."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from ..domain.errors import Unavailable
from ..projections.conflicts.reversals import JudgingTools
from ..projections.conflicts.worker import ConflictWorker
from ..projections.doubt.sweeper import Sweeper
from ..projections.engine.instances import REPLACED, all_instances
from ..projections.engine.read_context import ReadContext
from ..projections.models.inference import Inference
from ..projections.precedents.cache import IndexCache
from ..projections.runner.progress import Progress
from ..projections.runner.reads import open_read_context
from ..projections.runner.replicas import Replicas
from ..projections.runner.runner import Runner
from ..projections.runner.scheduler import Backlog, Job
from ..projections.vectors.embedder import Embedder
from ..projections.vectors.view import VectorsView
from ..store.database import Database
from ..store.embedded import default_data_dir
from ..store.log import Log
from ..store.submissions import Submission, SubmissionResult
from ..store.tokens import Tokens
from ..store.writer import Writer
from .admission import Limiter
from .authentication import Authenticator
from .settings import LedgerSettings

T = TypeVar("T")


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
    jobs: list[Job] = field(default_factory=list[Job])  # those beside the views, wherever they run
    commits: Progress = field(default_factory=Progress)
    commit_listeners: list[Callable[[int], None]] = field(default_factory=list[Callable[[int], None]])

    def __post_init__(self) -> None:
        self.writer = Writer(self.log, self._committed)
        self.sweeper = Sweeper(self.runner)
        inference = Inference(self.settings.conflict_model)
        self.judging = JudgingTools(self.embedder, self.indexes, inference, self.read_timeout)
        self.conflicts = ConflictWorker(self.runner, self.judging)
        self.limiter = Limiter(self.settings.rate_limit)

    def submit(self, submission: Submission) -> Future[SubmissionResult]:
        """Hands it to the writer. It counts against its org until it is answered."""
        org, limiter, commands = submission.org, self.limiter, len(submission.envelopes)
        with ExitStack() as held:
            limiter.take(org, "writes waiting", commands)
            held.callback(limiter.give_back, org, "writes waiting", commands)
            limiter.take(org, "bytes waiting to be written", submission.size)
            held.callback(limiter.give_back, org, "bytes waiting to be written", submission.size)
            future = self.writer.submit(submission)
            until_answered = held.pop_all()
        future.add_done_callback(lambda _: until_answered.close())
        return future

    def backlogs(self, space: str | None) -> dict[str, Backlog]:
        return {job.name: backlog for job in self.jobs if (backlog := job.backlog(space))}

    @property
    def closing(self) -> bool:
        return self.runner.closing

    def begin_closing(self) -> None:
        """Long waits end now, and /readyz says no."""
        self.runner.closing = True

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
            except (Unavailable, *REPLACED):  # the read is then made again on the primary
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
        self.commits.announce()
        for listener in self.commit_listeners:
            listener(commands)
