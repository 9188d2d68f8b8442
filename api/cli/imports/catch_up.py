"""After an import that opened the ledger itself: the work that a server would do in the background."""

from ....application.ledger import Ledger
from ....application.upkeep import catch_up, start_following
from ....domain.errors import LedgerError
from ..progress import counting_down, progress_bar
from ..terminal import note

SHORT_BACKLOG = 2_000
_CHAIN_VIEW = "graph"


def follow_with_chain_view(ledger: Ledger) -> None:
    """The others wait until the end, so that they do not slow the writing."""
    start_following(ledger, _CHAIN_VIEW)


def settle(ledger: Ledger, embed: bool | None) -> None:
    for name in sorted(ledger.runner.views, key=lambda name: name != _CHAIN_VIEW):
        with progress_bar(f"Updating {name}") as bar:
            behind = catch_up(ledger, [name], report=lambda _, done, total: bar.show(done, total))
        if behind:
            note(f"warning: the view {name} has not caught up; `decisis status` says why")

    pending = ledger.pending_embeddings().get("live", 0)
    if embed or (embed is None and 0 < pending <= SHORT_BACKLOG):
        _embed(ledger, insist=bool(embed))
    elif pending:
        note(
            f"{pending:,} decisions are found by their words alone until they are embedded. "
            "`decisis serve` does that in the background, and so does this command with --embed."
        )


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
