"""DecisionService: its three methods, each of which asks one operation."""

from operator import methodcaller
from typing import Any, cast

from ...application.cortexdb.reading import CHAIN, PRECEDENTS, DecisionsAnswer
from ...application.cortexdb.recording import RECORD, RecordedAnswer
from ...application.registry import Operation
from ...domain.values import NOBODY
from .calls import Call, Method
from .messages import ROOM, ROOM_FOR_TEXTS, Dialect, Row, at_as_written, decision_messages

_PROTOBUF = Dialect(at_as_written, "decision", methodcaller("ByteSize"))


def record_decision(call: Call, message: Any, dialect: Dialect = _PROTOBUF) -> dict[str, Any]:
    said, token = _trimmed(message), call.caller.token
    # A proposer decides only in its own name. A token that is bound to an agent puts that one in place of NOBODY.
    agent = said["actor"] if token and token.role == "proposer" and not token.agent else ""
    answer = cast(RecordedAnswer, call.ask(RECORD, agent=agent or NOBODY, decision=said))
    return {"decision": _shown(call, [answer.decision], dialect)[0]}


def decision_chain(call: Call, message: Any, dialect: Dialect = _PROTOBUF) -> dict[str, Any]:
    found = _look_up(call, CHAIN, message)
    fields = _listed(call, found, dialect)
    hops = found.decisions[len(fields["decisions"]) - 1]["hops"]
    return {"root": fields["decisions"][0].id, "depth": hops} | fields


def precedents(call: Call, message: Any, dialect: Dialect = _PROTOBUF) -> dict[str, Any]:
    fields = _listed(call, _look_up(call, PRECEDENTS, message), dialect)
    return fields | {"count": len(fields["decisions"])}


METHODS: dict[str, Method] = {
    "RecordDecision": record_decision,
    "DecisionChain": decision_chain,
    "Precedents": precedents,
}


def _trimmed(message: Any) -> dict[str, Any]:
    def trim(value: Any) -> Any:
        if isinstance(value, int):
            return value
        return value.strip() if isinstance(value, str) else [item.strip() for item in value]

    return {field.name: trim(getattr(message, field.name)) for field in message.DESCRIPTOR.fields}


def _look_up(call: Call, operation: Operation, message: Any) -> DecisionsAnswer:
    given = {name: value for name, value in _trimmed(message).items() if value}
    return cast(DecisionsAnswer, call.ask(operation, **given, room=ROOM, room_for_texts=ROOM_FOR_TEXTS))


def _listed(call: Call, found: DecisionsAnswer, dialect: Dialect) -> dict[str, Any]:
    decisions = _shown(call, found.decisions, dialect, abridged=found.abridged)
    return {"decisions": decisions, "truncated": found.truncated or len(decisions) < len(found.decisions)}


def _shown(call: Call, rows: list[Row], dialect: Dialect, *, abridged: bool = False) -> list[Any]:
    shown = decision_messages(rows, dialect, abridged=abridged)
    if shown.cut:
        call.trailers["x-decisis-cut"] = "true"
    return shown.decisions
