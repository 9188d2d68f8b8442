"""The one place where everything is wired together, for servers, commands and tests alike."""

from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, contextmanager

from ..projections.catalog import all_views
from ..projections.engine.instances import bring_up_to_date, publish
from ..projections.models.loading import DEFAULT_MODEL, canonical_name
from ..projections.runner.replicas import Replicas
from ..projections.runner.runner import Runner
from ..projections.runner.scheduler import Job
from ..projections.vectors.embedder import Embedder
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

# A step or a read can be cut off, as its transaction rolls back. A model must not be running at exit.
_ABANDON_SECONDS, _MODEL_SECONDS, _CLOSING_SECONDS = 1, 3, 15
SERVER_READ_TIMEOUT, COMMAND_READ_TIMEOUT = 2.0, 60.0  # how long a read waits for its views


@contextmanager
def open_ledger(
    settings: LedgerSettings,
    *,
    serving: bool = False,
    projecting: bool = True,
    single_user_allowed: bool = False,
    announce: Callable[[str], None] = lambda _: None,
) -> Generator[Ledger]:
    """A serving ledger keeps its views current, or leaves `projecting` to others. Any other does what it awaits."""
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
        runner = Runner(log, views, serving=serving, projecting=projecting)
        embedder = Embedder(runner, read_timeout=read_timeout)
        authenticator = Authenticator(tokens, single_user_allowed=single_user_allowed)
        replicas = Replicas(runner, [stack.enter_context(_open_replica(url)) for url in settings.replica_urls])
        ledger = Ledger(settings, database, log, runner, embedder, tokens, authenticator, read_timeout, replicas)

        jobs: list[Job] = [embedder, WebhookWorker(ledger), ledger.sweeper, ledger.conflicts]
        for_reads: list[Job] = [ledger.indexes, replicas] if settings.replica_urls else [ledger.indexes]
        ledger.jobs = jobs + for_reads
        ledger.writer.start()
        runner.start(jobs, for_reads)
        try:
            if serving:
                embedder.load_ahead()
            yield ledger
        finally:
            _close(ledger)


def _close(ledger: Ledger) -> None:
    ledger.begin_closing()
    ledger.writer.stop()
    ledger.limiter.close(_ABANDON_SECONDS)
    ledger.runner.stop(_ABANDON_SECONDS)
    ledger.database.close()  # which ends any step that waits for a lock, and leaves those inside a model
    ledger.runner.stop(_MODEL_SECONDS)
    ledger.judging.inference.close(_CLOSING_SECONDS)
    ledger.embedder.models.finish_loading(_CLOSING_SECONDS)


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
