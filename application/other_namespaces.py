"""Reading an org's other namespaces beside one's own."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from ..projections.engine.read_context import ReadContext
from .registry import RequestContext

T = TypeVar("T")


def read_also(
    context: RequestContext,
    own: ReadContext,
    namespaces: Sequence[str],
    as_of: int | datetime | None,
    views: Sequence[str],
    query: Callable[[RequestContext, ReadContext], T],
) -> dict[str, T]:
    """What the query gives in each other namespace. Their warnings and staleness join the read's own."""
    others = {name: context.within(name) for name in namespaces if name != context.author.namespace}
    if others and isinstance(as_of, int):  # a position means nothing elsewhere, so its event's time stands for it
        sql = "SELECT at FROM decisis.events WHERE space = %(space)s AND position = %(at)s"
        as_of = own.value(sql) or datetime.min.replace(tzinfo=UTC)

    def ask(name: str, other: ReadContext) -> T:
        found = query(others[name], other)
        if not other.head:
            own.warn("empty_namespace", f"also names {name!r}, which holds nothing; check its spelling")
        own.stale |= other.stale
        own.warnings += [warning for warning in other.warnings if warning not in own.warnings]
        return found

    return {name: other.read(views, partial(ask, name), as_of) for name, other in others.items()}
