"""`decisis verify` on a database: the log first, then every view against it."""

from typing import NamedTuple

from ...domain.errors import PreconditionFailed
from ...formats.audit.checker import Covered
from ...formats.audit.trust import Trust
from ...projections.runner.runner import Runner
from ...projections.runner.status import Report
from .replay import compare_view
from .snapshot import settled_snapshot
from .stored_log import check_log, pinned_key


class Verified(NamedTuple):
    covered: list[Covered]
    views: list[str]
    notes: list[str]


def verify_database(
    runner: Runner, trust: Trust | None = None, report: Report = lambda _name, _done, _total: None
) -> Verified:
    """Raises a Finding at the first fault. It signs nothing, and changes only how far the views have read."""
    trust = trust or Trust()
    with settled_snapshot(runner, report) as snapshot:
        notes = trust.weigh(pinned_key(snapshot.session))
        total = snapshot.session.value("SELECT coalesce(sum(position), 0)::float FROM decisis.heads")
        done = 0

        def advance(events: int) -> None:
            nonlocal done
            done += events
            report("the log", done, int(total))

        covered = check_log(snapshot, trust, advance)
        for name in snapshot.instances:
            compare_view(snapshot, runner.views[name], report)
    if snapshot.foreign:
        raise PreconditionFailed(
            f"the log is sound, but these views were not compared: {', '.join(snapshot.foreign)}; "
            "give each one's file with --view, or let its rebuild finish"
        )
    return Verified(covered, list(snapshot.instances), notes)
