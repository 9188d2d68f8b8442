"""How far the views have read, and waiting for them."""

from collections.abc import Callable, Sequence

from ...contract.ledger import ViewRow
from ...domain.errors import PreconditionFailed
from ...store.database import Database
from .instances import ViewInstance, all_instances, drop_retired, find, position_reached
from .runner import Runner

# Told a view's name, how many events it has taken, and how many there are.
Report = Callable[[str, int, int], None]


def view_rows(database: Database, space: str) -> tuple[int, list[ViewRow]]:
    """In the namespace's own positions, which show nothing of other tenants."""
    instances = all_instances(database)
    head = database.value("SELECT position FROM decisis.heads WHERE space = %s", [space]) or 0
    rows: list[ViewRow] = []
    for live in (instance for instance in instances if instance.state == "live"):
        building = find(instances, live.name, "building")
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


def _error(instance: ViewInstance, space: str) -> str | None:
    if instance.error and instance.error_space not in (None, space):
        return "stopped at an event of another namespace; the server's log has more"
    return instance.error


def catch_up(
    runner: Runner, names: Sequence[str] = (), seconds: float = float("inf"), report: Report | None = None
) -> list[ViewInstance]:
    """Wait for the live copies to take every event there is now. Returns those that did not."""
    target = runner.last_id()
    behind: list[ViewInstance] = []

    def done() -> bool:
        live = [
            c for c in all_instances(runner.log.database) if c.state == "live" and c.name in (names or runner.views)
        ]
        for instance in live:
            if report:
                report(instance.name, min(instance.last_notification_id, target), target)
        behind[:] = [instance for instance in live if instance.last_notification_id < target]
        runner.wake(behind)
        return not any(
            instance.writable_by(runner.views[instance.name]) and not instance.error_space for instance in behind
        )

    runner.progress.wait_until(done, seconds)
    return behind


def wait_for_position(runner: Runner, space: str, position: int, seconds: float) -> list[ViewInstance]:
    """Wait until every instance has read this far in a namespace, or is dropped. Returns those that have not."""
    database = runner.log.database
    behind: list[ViewInstance] = []

    def done() -> bool:
        instances = all_instances(database)
        drop_retired(database, instances)
        behind[:] = [it for it in instances if position_reached(database, space, position, it) < position]
        runner.wake(behind)
        return not any(it.name in runner.views and not it.error_space for it in behind)

    runner.progress.wait_until(done, seconds)
    return behind


def finish_rebuilds(runner: Runner, names: Sequence[str], report: Report | None = None) -> None:
    """Drive the new copies of these views until each is live."""
    database = runner.log.database

    def done() -> bool:
        instances, target = all_instances(database), runner.last_id()
        building = [instance for instance in instances if instance.state == "building" and instance.name in names]
        for name in names:
            if report and (instance := find(building, name, "building") or find(instances, name, "live")):
                report(name, min(instance.last_notification_id, target), target)
        runner.wake(building)
        if building and all(instance.error for instance in building):
            stopped = "; ".join(
                f"{instance.name}: {instance.error}{_where(database, instance)}" for instance in building
            )
            raise PreconditionFailed(f"the rebuild has stopped, and the old view keeps serving. {stopped}")
        return not building

    runner.progress.wait_until(done, float("inf"), poll=0.2)
    drop_retired(database, all_instances(database))


def _where(database: Database, instance: ViewInstance) -> str:
    sql = "SELECT format(' (in %%s/%%s)', org, namespace) FROM decisis.heads WHERE space = %s"
    return database.value(sql, [instance.error_space]) or ""
