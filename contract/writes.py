"""The writes that a batch, and so an imported line, may hold."""

from typing import Any

from ..domain.errors import Problem, ValidationFailed
from .base import Request
from .decisions import OutcomeRequest, ReaffirmRequest, RecordRequest, SupersedeRequest
from .memories import DeleteRequest, LinkRequest, MemorySetRequest, RunBeginRequest, RunCompleteRequest

WRITES: dict[str, type[Request[Any]]] = {
    kind.op: kind
    for kind in (
        RecordRequest,
        OutcomeRequest,
        SupersedeRequest,
        ReaffirmRequest,
        MemorySetRequest,
        LinkRequest,
        DeleteRequest,
        RunBeginRequest,
        RunCompleteRequest,
    )
}


def write_named(op: object) -> type[Request[Any]]:
    if not isinstance(op, str) or op not in WRITES:
        raise ValidationFailed.of([Problem("op", f"must be one of {', '.join(WRITES)}")])
    return WRITES[op]
