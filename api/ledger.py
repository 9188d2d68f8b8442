"""The one place where everything is wired together, for servers, commands and tests alike."""

import asyncio
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from threading import Semaphore
from typing import Any, TypeVar, cast

import psycopg

from ..contract.base import Answer, Request
from ..domain.errors import Unavailable
from ..projections.catalog import all_views
from ..projections.engine.background import Progress
from ..projections.engine.copies import all_copies, bring_up_to_date
from ..projections.engine.reading import Reading, open_reading
from ..projections.engine.runner import Runner
from ..projections.vectors.embedder import Embedder
from ..projections.vectors.models import DEFAULT_MODEL, canonical_name
from ..projections.vectors.view import VectorsView
from ..store.database import Database
from ..store.embedded import EmbeddedError, EmbeddedPostgres, default_data_dir
from ..store.log import Log
from ..store.migrate import migrate
from ..store.tokens import Tokens
from ..store.writer import Writer
from . import dispatch, operations
from .identity import OWNER, Caller, Gate
from .settings import LedgerSettings
from .table import Operation
from .traffic import Traffic

__all__ = ["Ledger", "open_ledger", "operations"]  # importing the operations fills the table

A = TypeVar("A", bound=Answer)
T = TypeVar("T")

_CLOSING_SECONDS = 15
LONG_POLLS = 128  # each holds a thread, and some must be left for batches
SERVER_PATIENCE, COMMAND_PATIENCE = 2.0, 60.0  # how long a read waits for its views


@dataclass
class Ledger:
    settings: LedgerSettings
    database: Database
    log: Log
    runner: Runner
    embedder: Embedder
    tokens: Tokens
    gate: Gate
    patience: float
    commits: Progress = field(default_factory=Progress)
    commit_listeners: list[Callable[[int], None]] = field(default_factory=list[Callable[[int], None]])
    # Enough that reads which wait for a lagging view leave threads for the namespaces that are current.
    read_threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(64, "read"))
    lingering_threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(LONG_POLLS + 32, "linger"))
    traffic: Traffic = field(default_factory=Traffic)
    long_polls: Semaphore = field(default_factory=lambda: Semaphore(LONG_POLLS))
    closing: bool = False

    def __post_init__(self) -> None:
        self.writer = Writer(self.log, self._committed)

    @property
    def data_dir(self) -> Path:
        return self.settings.data_dir or default_data_dir()

    def start(
        self, operation: Operation, body: dict[str, Any], caller: Caller, size: int | None = None
    ) -> dispatch.Pending:
        """Give `size` if the way in has held the body to its limit already."""
        self.runner.pace.note_request()
        return dispatch.start(self, operation, body, caller, size)

    def call(self, op: str, body: dict[str, Any], caller: Caller = OWNER) -> Answer:
        return self.start(dispatch.operation_named(op), body, caller).wait().answer

    def send(self, request: Request[A], caller: Caller = OWNER) -> A:
        return cast(A, self.call(request.op, request.model_dump(mode="json", exclude_unset=True), caller))

    async def admit(self, secret: str | None) -> Caller:
        return self.gate.recall(secret) or await asyncio.to_thread(self.gate.admit, secret)

    def read(
        self,
        space: str,
        views: Sequence[str],
        query: Callable[[Reading], T],
        as_of: int | datetime | None = None,
    ) -> T:
        for _ in range(3):
            # A rebuild may replace a copy under this read.
            with suppress(psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName):
                return query(open_reading(self.runner, space, views, self.patience, as_of))
        raise Unavailable("a view's tables are missing; run `decisis rebuild`")

    def pending_embeddings(self) -> dict[str, int]:
        """In all namespaces together, by the state of the copy that waits for them: live, or building."""
        pending: dict[str, int] = {}
        for copy in all_copies(self.database):
            if copy.state != "retired" and copy.readable_by(self.runner.views[VectorsView.name]):
                with suppress(psycopg.errors.UndefinedTable):  # a rebuild replaced it just now
                    sql = f"SELECT coalesce(sum(count), 0)::bigint FROM {copy.schema}.pending"
                    pending[copy.state] = self.database.value(sql)
        return pending

    def _committed(self, commands: int) -> None:
        self.runner.note_commit()
        self.commits.announce()
        for listener in self.commit_listeners:
            listener(commands)


@contextmanager
def open_ledger(
    settings: LedgerSettings,
    *,
    serving: bool = False,
    single_user_allowed: bool = False,
    announce: Callable[[str], None] = lambda _: None,
) -> Generator[Ledger]:
    """A serving ledger keeps its views and vectors current. Any other does only what its calls wait for."""
    views = all_views(settings.views)
    model = canonical_name(settings.embedding_model) if settings.embedding_model else None
    with ExitStack() as stack:
        database = stack.enter_context(open_database(settings, announce))
        for view in views:
            if isinstance(view, VectorsView):
                bring_up_to_date(database, view, model, DEFAULT_MODEL)
            else:
                bring_up_to_date(database, view, None)

        log, tokens = Log(database), Tokens(database)
        patience = settings.read_wait or (SERVER_PATIENCE if serving else COMMAND_PATIENCE)
        runner = Runner(log, views, serving=serving)
        embedder = Embedder(runner, patience=patience)
        gate = Gate(tokens, single_user_allowed=single_user_allowed)
        ledger = Ledger(settings, database, log, runner, embedder, tokens, gate, patience)

        loops = [*runner.loops, embedder.loop]
        ledger.writer.start()
        for loop in loops:
            loop.start()
        try:
            yield ledger
        finally:
            ledger.closing = True
            ledger.writer.stop()
            ledger.read_threads.shutdown(cancel_futures=True)
            ledger.lingering_threads.shutdown(cancel_futures=True)
            embedder.query_threads.shutdown()
            for loop in loops:
                loop.ask_to_stop()
            for loop in loops:
                loop.join(_CLOSING_SECONDS)
            embedder.models.finish_loading(_CLOSING_SECONDS)


@contextmanager
def open_database(settings: LedgerSettings, announce: Callable[[str], None] = lambda _: None) -> Generator[Database]:
    with ExitStack() as stack:
        if settings.database_url:
            database = Database(settings.database_url)
        else:
            embedded = EmbeddedPostgres(settings.data_dir or default_data_dir(), announce)
            try:
                database = Database(stack.enter_context(embedded), embedded.revive)
            except EmbeddedError as error:
                raise Unavailable(str(error)) from error
        stack.callback(database.close)
        database.open()
        migrate(database)
        yield database
