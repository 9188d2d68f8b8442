"""Asking the agent, once, to record what it decided. It asks only if a session shows a sign of a decision."""

from ...checks.actions import is_manifest
from ...checks.changes import Change
from ...checks.rules import Matcher
from ...checks.work import Work
from ...formats.output.quoting import quoted
from ..checkout import Checkout
from ..files.stated import SYNC_AGENT
from .sessions import Session

_NO_DEPENDENCY = ("", "Dockerfile", "Brewfile")  # a container that is run, or a tool for this machine


def signs_in(work: Work, checkout: Checkout, session: Session) -> list[str]:
    if session.began_at is None:
        session.began_at = checkout.position
    session.needs_no_reminder |= any(checkout.repository.holds(change.path) for change in work.changes)
    manifests = [change for change in work.changes if is_manifest(change.path)]
    installs = [it.installation for it in work.commands if it.installation.manifest not in _NO_DEPENDENCY]
    added = [name for name, _ in Matcher(manifests).packages()] + [name for it in installs for name in it.added]
    undone = [Change(it.path, it.after, it.before) for it in manifests]
    removed = [name for name, _ in Matcher(undone).packages()] + [name for it in installs for name in it.removed]
    return [f"you added {name}" for name in added] + [f"you removed {name}" for name in removed]


def reminder(session: Session, checkout: Checkout) -> str:
    """Empty if something was recorded since the session's first step."""
    session.needs_no_reminder, after = True, session.began_at or 0
    while events := checkout.ledger.call("ledger.events", after=after, limit=1000)["events"]:
        if any(it["type"] in ("DecisionRecorded", "Proposed") and it["agent"] != SYNC_AGENT for it in events):
            return ""
        after = events[-1]["position"]
    return (
        f"Decisis: in this session {quoted('; '.join(session.signs), 400)}, and no decision was recorded. If that "
        "settled something that others might reopen, call decisis_record with the reason and what was turned down. "
        "If not, just finish."
    )
