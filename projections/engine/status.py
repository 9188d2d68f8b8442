"""How far the views have read, and waiting for them."""

from collections.abc import Callable, Sequence

from ...contract.ledger import ViewRow
from ...domain.errors import PreconditionFailed
from ...store.database import Database
from .copies import Copy, all_copies, drop_retired, find, position_reached
from .runner import Runner

# Told a view's name, how many events it has taken, and how many there are.
Report = Callable[[str, int, int], None]


def view_rows(database: Database, space: str) -> tuple[int, list[ViewRow]]:
    """In the namespace's own positions, which show nothing of other tenants."""
    copies = all_copies(database)
    head = database.value("SELECT position FROM decisis.heads WHERE space = %s", [space]) or 0
    rows: list[ViewRow] = []
    for live in (copy for copy in copies if copy.state == "live"):
        building = find(copies, live.name, "building")
        position = position_reached(database, space, head, live)
        rows.append(
            ViewRow(
                name=live.name,
                version=live.version,
                position=position,
                lag=head - position,
                error=_error(live, space) or (building and _error(building, space)),
                rebuilding=building and position_reached(database, space, head, building),
            )
        )
    return head, sorted(rows, key=lambda row: row.name)


def _error(copy: Copy, space: str) -> str | None:
    if copy.error and copy.error_space not in (None, space):
        return "stopped at an event of another namespace; the server's log has more"
    return copy.error


def catch_up(
    runner: Runner, names: Sequence[str] = (), seconds: float = float("inf"), report: Report | None = None
) -> list[Copy]:
    """Wait for the live copies to take every event there is now. Returns those that did not."""
    target = runner.last_id()
    behind: list[Copy] = []

    def done() -> bool:
        live = [c for c in all_copies(runner.log.database) if c.state == "live" and c.name in (names or runner.views)]
        for copy in live:
            if report:
                report(copy.name, min(copy.tracked, target), target)
        behind[:] = [copy for copy in live if copy.tracked < target]
        runner.hurry(behind)
        return not any(copy.writable_by(runner.views[copy.name]) and not copy.error_space for copy in behind)

    runner.progress.wait_until(done, seconds)
    return behind


def finish_rebuilds(runner: Runner, names: Sequence[str], report: Report | None = None) -> None:
    """Drive the new copies of these views until each is live."""
    database = runner.log.database

    def done() -> bool:
        copies, target = all_copies(database), runner.last_id()
        building = [copy for copy in copies if copy.state == "building" and copy.name in names]
        for name in names:
            if report and (copy := find(building, name, "building") or find(copies, name, "live")):
                report(name, min(copy.tracked, target), target)
        runner.hurry(building)
        if building and all(copy.error for copy in building):
            stopped = "; ".join(f"{copy.name}: {copy.error}{_where(database, copy)}" for copy in building)
            raise PreconditionFailed(f"the rebuild has stopped, and the old view keeps serving. {stopped}")
        return not building

    runner.progress.wait_until(done, float("inf"), poll=0.2)
    drop_retired(database, all_copies(database))


def _where(database: Database, copy: Copy) -> str:
    sql = "SELECT format(' (in %%s/%%s)', org, namespace) FROM decisis.heads WHERE space = %s"
    return database.value(sql, [copy.error_space]) or ""
