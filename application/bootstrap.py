"""The one place where everything is wired together, for servers, commands and tests alike."""

import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, contextmanager

from ..projections.catalog import all_views
from ..projections.engine.background import Loop, Worker
from ..projections.engine.instances import bring_up_to_date, publish
from ..projections.engine.replicas import Replicas
from ..projections.engine.runner import Runner
from ..projections.vectors.embedder import Embedder
from ..projections.vectors.models import DEFAULT_MODEL, canonical_name
from ..projections.vectors.view import VectorsView
from ..store.database import Database
from ..store.log import Log
from ..store.migrate import migrate
from ..store.tokens import Tokens
from .authentication import Authenticator
from .embedded import embedded_postgres
from .ledger import Ledger
from .settings import LedgerSettings
from .webhooks.worker import WebhookWorker

# A projector or a read can be left behind, as its transaction rolls back. A model must not be running at exit.
_ABANDON_SECONDS, _CLOSING_SECONDS = 1, 15
SERVER_READ_TIMEOUT, COMMAND_READ_TIMEOUT = 2.0, 60.0  # how long a read waits for its views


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
            publish(database, view)

        log, tokens = Log(database), Tokens(database)
        read_timeout = settings.read_wait or (SERVER_READ_TIMEOUT if serving else COMMAND_READ_TIMEOUT)
        runner = Runner(log, views, serving=serving)
        embedder = Embedder(runner, read_timeout=read_timeout)
        authenticator = Authenticator(tokens, single_user_allowed=single_user_allowed)
        replicas = Replicas(runner, [stack.enter_context(_open_replica(url)) for url in settings.replica_urls])
        ledger = Ledger(settings, database, log, runner, embedder, tokens, authenticator, read_timeout, replicas)

        ledger.workers = {worker.name: worker for worker in _workers(ledger)}
        loops = [embedder.loop, ledger.indexes.loop]
        loops += [worker.loop for worker in ledger.workers.values() if serving or worker.runs_in_commands]
        ledger.writer.start()
        for loop in [*runner.loops, *loops]:
            loop.start()
        try:
            yield ledger
        finally:
            ledger.begin_closing()
            ledger.writer.stop()
            for loop in [*runner.loops, *loops]:
                loop.ask_to_stop()
            ledger.read_threads.close(_ABANDON_SECONDS)
            ledger.long_running_threads.close(_ABANDON_SECONDS)
            _join(runner.loops, _ABANDON_SECONDS)
            _join(loops, _CLOSING_SECONDS)
            for worker in ledger.workers.values():
                worker.close()
            embedder.models.finish_loading(_CLOSING_SECONDS)


def _workers(ledger: Ledger) -> list[Worker]:
    workers: list[Worker] = [WebhookWorker(ledger), ledger.sweeper, ledger.conflicts]
    return [*workers, ledger.replicas] if ledger.settings.replica_urls else workers


def _join(loops: list[Loop], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for loop in loops:
        loop.join(max(deadline - time.monotonic(), 0))


@contextmanager
def _open_replica(url: str) -> Generator[Database]:
    with closing(Database(url, replica=True)) as replica:
        replica.open()
        yield replica


@contextmanager
def open_database(settings: LedgerSettings, announce: Callable[[str], None] = lambda _: None) -> Generator[Database]:
    with ExitStack() as stack:
        if settings.database_url:
            database = Database(settings.database_url)
        else:
            database = Database(*stack.enter_context(embedded_postgres(settings.data_dir, announce)))
        stack.callback(database.close)
        database.open()
        migrate(database)
        yield database
