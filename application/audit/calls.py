"""What the writers of exports ask of a ledger, which may be across a network."""

from collections.abc import Mapping
from typing import Any, Protocol

from ...domain.errors import Problem, Unavailable, ValidationFailed
from ...domain.values import NOBODY

STALLS = 5  # answers in a row that find a view behind the log and no further on


class Call(Protocol):
    def __call__(self, op: str, /, **fields: Any) -> dict[str, Any]:
        """The answer as JSON. Raises a LedgerError."""
        ...


def current_checkpoint(call: Call, place: Mapping[str, str]) -> dict[str, Any]:
    """One that covers every write so far, however long the tree takes to get there."""
    answer = call("ledger.checkpoint", **place)
    if answer["stale"]:
        wait_for_views(call, place, call("views.status", **place)["position"], "ledger.checkpoint", "size")
        answer = call("ledger.checkpoint", **place)
    return answer


def wait_for_views(call: Call, place: Mapping[str, str], needed: int, op: str, reached: str, **fields: Any) -> None:
    """Repeat a read, which waits a while each time, until the field `reached` of its answer has got that far."""
    before, stalls = -1, 0
    while (now := call(op, **place, **fields)[reached]) < needed:
        before, stalls = now, stalls + 1 if now == before else 0
        if stalls == STALLS:
            raise Unavailable(f"a view is stuck at position {now} of {needed}; see `decisis status`")


def strict_filters(filters: Mapping[str, Any]) -> dict[str, Any]:
    """A list takes a blank or a stand-in for "anyone". Here that would hand over every person's cases."""
    for name in ("user_id", "of_user_id", "subject"):
        if name in filters and filters[name].strip() in ("", NOBODY, "*"):
            raise ValidationFailed.of([Problem(name, "names nobody; give a name, or leave it out to select everyone")])
    if filters.get("session_id"):
        raise ValidationFailed.of([Problem("session_id", "is no filter; select by user_id, subject or trace_id")])
    strict = dict(filters)
    if "user_id" in strict and strict.setdefault("of_user_id", strict["user_id"]) != strict.pop("user_id"):
        raise ValidationFailed.of([Problem("user_id", "differs from of_user_id; give one of them")])
    return strict
