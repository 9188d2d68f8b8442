"""Watching and driving the views, for commands, health checks and metrics."""

from collections.abc import Sequence
from typing import NamedTuple

from ..domain.errors import Unavailable
from ..projections.engine.instances import all_instances, serving
from ..projections.engine.positions import events_logged, events_taken
from ..projections.runner import status
from ..projections.runner.status import Report
from ..store.database import ADMISSION
from .services import Services

__all__ = ["Report", "catch_up", "check_ready", "finish_rebuilds", "view_lags"]


class ViewLag(NamedTuple):
    name: str
    state: str
    events: int
    stopped: bool


def catch_up(
    ledger: Services, names: Sequence[str] = (), seconds: float = float("inf"), report: Report | None = None
) -> list[str]:
    """Wait for these views, or all, to take every event there is now. Returns the names of those that did not."""
    return [instance.name for instance in status.catch_up(ledger.runner, names, seconds, report)]


def finish_rebuilds(ledger: Services, names: Sequence[str], report: Report | None = None) -> None:
    """Drive the new instances of these views until each is live."""
    status.finish_rebuilds(ledger.runner, names, report)


def check_ready(ledger: Services) -> None:
    """Raises `Unavailable`, with the reason, if this process should be sent no requests."""
    if ledger.closing:
        raise Unavailable("the server is stopping")
    ledger.database.check_health()
    with ledger.database.session(ADMISSION) as session:
        instances = all_instances(session)
    if upgrading := [view.name for view in ledger.runner.views.values() if serving(instances, view).state != "live"]:
        raise Unavailable(f"building the new version of {', '.join(upgrading)}; see `decisis status`")


def view_lags(ledger: Services) -> list[ViewLag]:
    database = ledger.database
    instances, logged = all_instances(database), events_logged(database)
    return [
        ViewLag(it.name, it.state, max(logged - events_taken(database, it), 0), it.error is not None)
        for it in {(it.name, it.state): it for it in reversed(instances)}.values()
    ]
