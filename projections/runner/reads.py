"""Beginning a read: waiting for the views that it needs."""

import time
from collections.abc import Sequence
from datetime import datetime

from ..engine.instances import serving
from ..engine.namespace_state import state_of_namespace
from ..engine.read_context import ReadContext, at_position
from .runner import Runner

_NEWER_SERVER_SECONDS = 2  # how long a command waits for an instance that only a newer release may fill


def open_read_context(
    runner: Runner, space: str, views: Sequence[str], read_timeout: float, as_of: int | datetime | None = None
) -> ReadContext:
    """Waits until the views hold every write to the namespace that was acknowledged before now."""
    database, began = runner.log.database, time.monotonic()
    state = state_of_namespace(database, space, views)
    context = at_position(runner.log, space, state.head, as_of)
    reached, states = context.position, [state]

    def is_settled() -> bool:
        nonlocal reached
        now = states.pop() if states else state_of_namespace(database, space, views)
        context.instances = {name: serving(now.instances, runner.views[name]) for name in views}
        behind = [it for it in context.instances.values() if now.positions[it.id] < context.position]
        reached = min((now.positions[it.id] for it in behind), default=context.position)
        runner.wake(behind, space)
        may_be_soon = runner.serving or time.monotonic() < began + _NEWER_SERVER_SECONDS
        return not any(not it.error_space and (may_be_soon or it.writable_by(runner.views[it.name])) for it in behind)

    runner.progress.wait_until(is_settled, read_timeout)
    # A stale read stands where every view has got to, so that the answer is at least true of that position.
    context.stale, context.position = reached < context.position, reached
    return context


def as_projected(runner: Runner, space: str, views: Sequence[str]) -> ReadContext:
    """For background work: it stands where the views have got to, and neither wakes them nor waits."""
    state = state_of_namespace(runner.log.database, space, views)
    instances = {name: serving(state.instances, runner.views[name]) for name in views}
    reached = min(state.positions[instance.id] for instance in instances.values())
    return ReadContext(runner.log, space, reached, state.head, instances, stale=reached < state.head)
