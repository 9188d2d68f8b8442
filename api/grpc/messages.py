"""From the ledger's rows to CortexDB's messages, within the size that a client accepts."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ...application.cortexdb.fields import NAMES
from .wire import message_type

ROOM = (4 << 20) - (64 << 10)  # a gRPC client takes 4 MiB by default
ROOM_FOR_TEXTS = ROOM // 16  # characters: half the room, for two texts a premise at up to four bytes each
CUT_MARK = "… [cut]"

Row = dict[str, Any]

_Decision = message_type("Decision")


class Dialect(NamedTuple):
    """How a service writes a decision."""

    at: Callable[[Row], str]
    decision_type: str  # the `type` of a premise that is a decision
    size: Callable[[Any], int]  # of the message once it is encoded


def at_as_written(row: Row) -> str:
    return row["valid_at_as_written"] or _valid_at(row).isoformat().replace("+00:00", "Z")


def at_in_utc_seconds(row: Row) -> str:
    return _valid_at(row).isoformat(timespec="seconds").replace("+00:00", "Z")


def _valid_at(row: Row) -> datetime:
    moment = row["valid_at"]
    return (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).astimezone(UTC)


class Shown(NamedTuple):
    decisions: list[Any]
    cut: bool  # the first was too large to show whole


def decision_messages(rows: list[Row], dialect: Dialect, *, abridged: bool = False) -> Shown:
    """As many as fit. The first is always shown, and is cut if it is too large by itself."""
    decisions: list[Any] = []
    left = ROOM
    for row in rows:
        decision = _decision(row, dialect)
        left -= dialect.size(decision)
        if not decisions and (abridged or left < 0):
            _cut(decision, dialect)
            return Shown([decision], cut=True)
        if left < 0:
            break
        decisions.append(decision)
    return Shown(decisions, cut=False)


def _decision(row: Row, dialect: Dialect) -> Any:
    premises = {premise["memory_key"]: _premise(premise, dialect) for premise in row["premises"]}
    return _Decision(
        **{theirs: row[ours] for ours, theirs in NAMES.items()},
        at=dialect.at(row),
        premises=premises.values(),
        supersedes=dict.fromkeys(row["supersedes"]).keys(),
    )


def _premise(row: Row, dialect: Dialect) -> Row:
    kind = row["kind"]
    premise = {"id": row["memory_key"], "edge": kind == "link", "decision": kind == "decision"}
    if row["deleted"]:
        return premise | {"missing": True}
    return premise | {
        "type": dialect.decision_type if kind == "decision" else row.get("memory_type") or row.get("relation"),
        "content": row["content"],
        "from": row.get("from_key"),
        "to": row.get("to_key"),
        "grade": row["grade"],
        "source": row["source"],
    }


def _cut(decision: Any, dialect: Dialect) -> None:
    most = ROOM_FOR_TEXTS // max(len(decision.premises), 1)
    for premise in decision.premises:
        for name in ("content", "source"):
            if len(text := getattr(premise, name)) > most:
                setattr(premise, name, text[:most] + CUT_MARK)
    # Only thousands of very long keys still leave it too large.
    while dialect.size(decision) > ROOM and (longer := max(decision.premises, decision.supersedes, key=len)):
        del longer[len(longer) * 9 // 10 :]
