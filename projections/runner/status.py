"""How far the views have read, and waiting for them."""

from collections.abc import Callable, Sequence

from ...contract.base import Notice
from ...contract.ledger import ViewRow
from ...domain.errors import PreconditionFailed
from ...domain.events import Redacted
from ...store.database import Database
from ..engine.instances import ViewInstance, all_instances, drop_retired, find, publish
from ..engine.namespace_state import NamespaceState, state_of_namespace
from ..engine.positions import ahead_of, events_logged, events_taken, lags_of
from .runner import Runner
from .scheduler import EVERYWHERE

# Told a view's name, how many events it has taken, and how many there are.
Report = Callable[[str, int, int], None]


def view_rows(database: Database, space: str) -> tuple[int, list[ViewRow], list[Notice]]:
    """In the namespace's own positions, which show nothing of other tenants."""
    state = state_of_namespace(database, space)
    retired = [instance for instance in state.instances if instance.state == "retired"]
    holding = {instance.name for instance in retired if _misses_a_redaction(database, space, state, instance)}
    rows: list[ViewRow] = []
    for live in (instance for instance in state.instances if instance.state == "live"):
        building = find(state.instances, live.name, "building")
        rows.append(
            ViewRow(
                name=live.name,
                version=live.version,
                position=state.positions[live.id],
                lag=state.head - state.positions[live.id],
                error=live.error or (building and building.error),
                rebuilding=building and state.positions[building.id],
                retired=min((state.positions[it.id] for it in retired if it.name == live.name), default=None),
                holds_redacted_text=live.name in holding,
            )
        )
    message = "a replaced copy of {} still holds redacted text; it is dropped once no open transaction uses it"
    notices = [Notice(code="views_behind", message=message.format(name)) for name in sorted(holding)]
    return state.head, sorted(rows, key=lambda row: row.name), notices


def _misses_a_redaction(database: Database, space: str, state: NamespaceState, instance: ViewInstance) -> bool:
    sql = "SELECT EXISTS (SELECT FROM decisis.events WHERE space = %s AND position > %s::bigint AND topic = %s)"
    return database.value(sql, [space, state.positions[instance.id], Redacted.topic])


def catch_up(
    runner: Runner, names: Sequence[str] = (), seconds: float = float("inf"), report: Report | None = None
) -> list[ViewInstance]:
    """Wait for the live instances to take every event there is now. Returns those that did not."""
    database = runner.log.database
    target, total = runner.last_id(), events_logged(database) if report else 0
    behind: list[ViewInstance] = []

    def done() -> bool:
        live = [it for it in all_instances(database) if it.state == "live" and it.name in (names or runner.views)]
        for instance in live:
            if report:
                report(instance.name, min(events_taken(database, instance), total), total)
        behind[:] = [instance for instance in live if instance.last_notification_id < target]
        runner.wake(behind)
        return not any(
            instance.writable_by(runner.views[instance.name]) and _is_moving(database, instance, target)
            for instance in behind
        )

    runner.progress.wait_until(done, seconds)
    return behind


def _is_moving(database: Database, instance: ViewInstance, target: int) -> bool:
    if not instance.error_space:
        return True
    return any(lag.next_id <= target and not lag.stopped for lag in lags_of(database, instance))


def wait_for_position(runner: Runner, space: str, position: int, seconds: float) -> list[ViewInstance]:
    """Wait until every instance has read this far in a namespace, or is dropped. Returns those that have not.

    A server goes on after `seconds` without the caller. Nothing goes on after a command, so that waits for as long as
    the views keep moving.
    """
    database = runner.log.database
    behind: list[ViewInstance] = []
    reached: dict[int, int] = {}

    def done() -> bool:
        drop_retired(database, all_instances(database))
        state = state_of_namespace(database, space)
        reached.update(state.positions)
        behind[:] = [instance for instance in state.instances if state.positions[instance.id] < position]
        runner.wake(behind, space)
        return runner.closing or not any(it.name in runner.views and not it.error_space for it in behind)

    before: dict[int, int] = {}
    while not runner.progress.wait_until(done, seconds) and not runner.serving and reached != before:
        before = dict(reached)
    return behind


def finish_rebuilds(runner: Runner, names: Sequence[str], report: Report | None = None) -> None:
    """Drive the new instances of these views until each is live."""
    database = runner.log.database

    def done() -> bool:
        instances = all_instances(database)
        building = [instance for instance in instances if instance.state == "building" and instance.name in names]
        for name in names:
            if report and (instance := find(building, name, "building") or find(instances, name, "live")):
                report(name, events_taken(database, instance), events_logged(database))
        runner.wake(building)
        runner.wake_jobs([instance.name for instance in building], EVERYWHERE)  # a job that fills it has its name
        if building and all(_is_stuck(runner, instance, instances) for instance in building):
            stopped = "; ".join(f"{it.name}: {it.error}{_where(database, it)}" for it in building)
            raise PreconditionFailed(f"the rebuild has stopped, and the old view keeps serving. {stopped}")
        return not building

    runner.progress.wait_until(done, float("inf"), poll=0.2)
    for name in names:
        publish(database, runner.views[name])
    instances = all_instances(database)
    drop_retired(database, instances)
    if stopped := [it for it in instances if it.state == "live" and it.name in names and it.error_space]:
        causes = "; ".join(f"{it.name}: {it.error}{_where(database, it)}" for it in stopped)
        raise PreconditionFailed(f"the new view is live, but has stopped where the old one had. {causes}")


def _is_stuck(runner: Runner, building: ViewInstance, instances: Sequence[ViewInstance]) -> bool:
    """Its model has failed, or it has stopped at an event that the live instance passed."""
    if not building.error_space:
        return building.error is not None
    live = find(instances, building.name, "live")
    if live is None or not live.readable_by(runner.views[building.name]):
        return False
    return any(lag.stopped for lag in ahead_of(runner.log.database, live, lags_of(runner.log.database, building)))


def _where(database: Database, instance: ViewInstance) -> str:
    sql = "SELECT format(' (in %%s/%%s)', org, namespace) FROM decisis.heads WHERE space = %s"
    return database.value(sql, [instance.error_space]) or ""
