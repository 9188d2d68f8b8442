"""During and after an import that opened the ledger itself: the work that a server would do in the background."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Generator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from ....application.bootstrap import open_ledger
from ....application.ledger import Ledger
from ....application.settings import LedgerSettings
from ....application.view_progress import Report, catch_up, finish_rebuilds
from ....domain.errors import LedgerError, PreconditionFailed
from ....formats.output.terminal import note
from ..output.progress import counting_down, progress_bar

SHORT_BACKLOG = 2_000
LARGE_IMPORT = 20_000  # operations; below this, starting a process costs more than it saves
_GRAPH_VIEW = "graph"


@contextmanager
def graph_view_following(ledger: Ledger, operations: int) -> Generator[None]:
    """The other views wait until the end, so that they do not slow the writing."""
    if operations < LARGE_IMPORT or (os.cpu_count() or 1) < 2:
        ledger.runner.follow(_GRAPH_VIEW)
        yield
        return
    # Writing alone keeps this process's GIL busy, so the view gets a process of its own.
    spawning = multiprocessing.get_context("spawn")
    theirs, ours = spawning.Pipe(duplex=False)
    follower = spawning.Process(target=_follow, args=(ledger.settings, theirs), daemon=True)
    follower.start()
    try:
        with theirs, ours:
            yield
    finally:
        follower.join()


def _follow(settings: LedgerSettings, parent: Connection) -> None:
    """Until the parent closes the pipe, or dies. It applies whatever is left, and reports any failure."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(100_000)
    with suppress(LedgerError), open_ledger(settings) as ledger:
        ledger.runner.follow(_GRAPH_VIEW)
        parent.poll(None)


def settle(ledger: Ledger, embed: bool | None) -> None:
    for name in sorted(ledger.runner.views, key=lambda name: name != _GRAPH_VIEW):
        with progress_bar(f"Updating {name}") as bar:
            if not _bring_level(ledger, name, lambda _, done, total: bar.show(done, total)):
                note(f"warning: the view {name} has not caught up; `decisis status` says why")

    pending = ledger.pending_embeddings().get("live", 0)
    if embed or (embed is None and 0 < pending <= SHORT_BACKLOG):
        _embed(ledger, insist=bool(embed))
    elif pending:
        note(
            f"{pending:,} decisions are found by their words alone until they are embedded. "
            "`decisis serve` does that in the background, and so does this command with --embed."
        )


def _bring_level(ledger: Ledger, name: str, report: Report) -> bool:
    if not catch_up(ledger, [name], report=report):
        return True
    # After an upgrade the old version of a view takes no more events, and the new one is still being built.
    with suppress(PreconditionFailed):
        finish_rebuilds(ledger, [name], report)
    return not catch_up(ledger, [name], report=report)


def _embed(ledger: Ledger, *, insist: bool) -> None:
    with progress_bar("Embedding") as bar:
        show = counting_down(bar.show)
        try:
            ledger.embedder.drain(show)
        except LedgerError as failure:
            if insist:
                raise
            note(f"warning: {failure.message}. The import is recorded, and is found by its words")
            return
    with progress_bar("Looking for conflicts") as bar:
        if error := ledger.conflicts.drain(counting_down(bar.show)):
            note(f"warning: {error}. The import is recorded, and is not yet checked for conflicts")
