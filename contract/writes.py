"""The writes that a batch, and so an imported line, may hold."""

from typing import Any

from ..domain.errors import Problem, ValidationFailed
from . import decisions, memories, proposals, review
from .base import Request, Write

WRITES: dict[str, type[Request[Any]]] = {
    kind.op: kind
    for module in (decisions, proposals, memories, review)
    for kind in vars(module).values()
    if hasattr(kind, "op") and Write in kind.__mro__
}


def write_named(op: object) -> type[Request[Any]]:
    if not isinstance(op, str) or op not in WRITES:
        raise ValidationFailed.of([Problem("op", f"must be one of {', '.join(WRITES)}")])
    return WRITES[op]
