"""`decisis status` and `decisis rebuild`."""

import os
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ....application.connection import LocalConnection
from ....domain.errors import PreconditionFailed
from ....formats.output.terminal import note, say, say_json
from ..output.columns import aligned
from ..output.progress import Report, counting_down, progress_bars
from ..target import Target, with_target

if TYPE_CHECKING:
    from ....application.connection import Connection
    from ....application.ledger import Ledger

_CATCH_UP_SECONDS = 3
_NICENESS = 10


@click.command()
@with_target
def status(target: Target) -> None:
    """Show how far each view has read. Exits 1 if one has stopped at an error."""
    with target.connect_to_ledger() as connection:
        if isinstance(connection, LocalConnection):
            from ....application.view_progress import catch_up

            # With no server running, nothing else follows the log.
            catch_up(connection.ledger, seconds=_CATCH_UP_SECONDS)
        answer = connection.call("views.status")
    if target.as_json:
        say_json(answer)
    else:
        say(_described(answer))
    if any(view["error"] for view in answer["views"]):
        raise click.exceptions.Exit(1)


def _worker_line(worker: dict[str, Any]) -> str:
    error = f"; {worker['error']}" if worker["error"] else ""
    return f"{worker['name'].capitalize()}: {worker['waiting']} waiting{error}."


def _described(answer: dict[str, Any]) -> str:
    def state(view: dict[str, Any]) -> str:
        if view["error"]:
            return f"stopped: {view['error']}"
        if view["rebuilding"] is not None:
            return f"rebuilding, at {view['rebuilding']}"
        if view.get("holds_redacted_text"):
            return "a replaced copy still holds redacted text"
        return "behind" if view["lag"] else "current"

    rows = [(it["name"], it["version"], it["position"], it["lag"], state(it)) for it in answer["views"]]
    return "\n".join(
        [
            f"{answer['org']}/{answer['namespace']} is at position {answer['position']}.",
            aligned([("view", "version", "position", "lag", "state"), *rows]),
            f"Model: {answer['embedding_model']}. Waiting to be embedded: {answer['pending_embeddings']}.",
            *map(_worker_line, answer.get("workers", ())),
        ]
    )


@click.command()
@click.argument("names", metavar="[VIEW]...", nargs=-1)
# No variable: one that is set for `serve` must not make every rebuild embed everything again.
@click.option("--embedding-model", default="", help="Embed everything with this model, and switch to it.")
@with_target
def rebuild(target: Target, names: tuple[str, ...], embedding_model: str) -> None:
    """Build views anew from the log, beside the live ones. With no VIEW, all but `vectors`."""
    with target.connect_to_ledger() as connection:
        answer = connection.call("views.rebuild", views=list(names), embedding_model=embedding_model)
        building: list[str] = answer["rebuilding"]
        try:
            with progress_bars() as report:
                if isinstance(connection, LocalConnection):
                    _build_here(connection.ledger, building, report)
                else:
                    _watch(connection, building, report)
        except KeyboardInterrupt:
            note("The old views keep serving. A running server, or this command again, carries on from here.")
            raise
    if target.as_json:
        say_json({"rebuilt": building})
    else:
        say(f"Rebuilt {', '.join(building)}.")


def _build_here(ledger: "Ledger", names: list[str], report: Report) -> None:
    from ....application.view_progress import finish_rebuilds

    def with_embedding(name: str, done: int, total: int) -> None:
        report(name, done, total)
        if name == "vectors":
            texts_left(ledger.pending_embeddings().get("building", 0))

    _give_way()
    texts_left = counting_down(partial(report, "embedding"))
    finish_rebuilds(ledger, names, with_embedding)
    if "vectors" in names:
        ledger.embedder.drain(texts_left, seconds=_CATCH_UP_SECONDS)


def _give_way() -> None:
    """Only once the database is open: an embedded Postgres would inherit the low priority."""
    if sys.platform == "linux":  # where each thread has a priority of its own
        lowered = os.nice(0) + _NICENESS
        for thread in threading.enumerate():
            # The pool's threads restart a dead Postgres, so they keep their priority.
            if thread.native_id and not thread.name.startswith("pool"):
                with suppress(ProcessLookupError):
                    os.setpriority(os.PRIO_PROCESS, thread.native_id, lowered)
    elif sys.platform != "win32":
        os.nice(_NICENESS)


def _watch(connection: "Connection", names: list[str], report: Report) -> None:
    while True:
        answer = connection.call("views.status")
        views = [view for view in answer["views"] if view["name"] in names]
        building = [view for view in views if view["rebuilding"] is not None]
        for view in views:
            report(view["name"], view["rebuilding" if view in building else "position"], answer["position"])
        if not building:
            return
        if all(view["error"] for view in building):
            stopped = "; ".join(f"{view['name']}: {view['error']}" for view in building)
            raise PreconditionFailed(f"the rebuild has stopped, and the old view keeps serving. {stopped}")
        time.sleep(0.25)
