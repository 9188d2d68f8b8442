"""From the model's rows to CortexDB's messages."""

from datetime import datetime
from typing import Any

from ...projections.graph.premises import ROOM, text_share
from ...store.database import Row
from .wire import message_type

CUT_MARK = "… [cut]"

# CortexDB's name for each field of the model.
NAMES = {
    "memory_key": "id",
    "category": "kind",
    "decision_maker": "actor",
    "reasoning": "note",
    "outcome": "verdict",
} | {name: name for name in ("subject", "grade", "source", "producer", "state", "why")}

_Decision = message_type("Decision")


def decision_message(row: Row, text_limit: int | None = None) -> tuple[Any, bool]:
    """The decision, and whether it had to be cut to fit into an answer on its own."""
    premises = {premise["memory_key"]: _premise(premise) for premise in row["premises"]}
    decision = _Decision(
        **{theirs: row[ours] for ours, theirs in NAMES.items()},
        at=row["valid_at_as_written"] or _instant(row["valid_at"]),
        premises=premises.values(),
        supersedes=dict.fromkeys(row["supersedes"]).keys(),
    )
    if text_limit is None and decision.ByteSize() <= ROOM:
        return decision, False
    _cut(decision, text_limit or text_share(len(premises)))
    return decision, True


def _instant(moment: datetime | str) -> str:
    """The view and the log both give UTC."""
    parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return parsed.isoformat().replace("+00:00", "Z")


def _premise(row: Row) -> dict[str, Any]:
    kind = row["kind"]
    premise = {"id": row["memory_key"], "edge": kind == "link", "decision": kind == "decision"}
    if row["deleted"]:
        return premise | {"missing": True}
    return premise | {
        "type": row.get("memory_type") or row.get("relation") or kind,
        "content": row["content"],
        "from": row.get("from_key"),
        "to": row.get("to_key"),
        "grade": row["grade"],
        "source": row["source"],
    }


def _cut(decision: Any, limit: int) -> None:
    for premise in decision.premises:
        for name in ("content", "source"):
            if len(text := getattr(premise, name)) > limit:
                setattr(premise, name, text[:limit] + CUT_MARK)
    # Only thousands of the longest names come to this.
    while decision.ByteSize() > ROOM:
        longer = max(decision.premises, decision.supersedes, key=len)
        del longer[len(longer) * 9 // 10 :]
