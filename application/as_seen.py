"""Running several writes in one commit, on condition that some keys are as their author saw them."""

from collections.abc import Sequence
from typing import Any

from ..contract.base import Answer
from ..domain.as_seen import AsSeen
from ..domain.commands import Command
from . import dispatch
from .identity import Caller
from .ledger import Ledger, operation_named


def write_as_seen(
    ledger: Ledger, caller: Caller, seen: int, shown: Sequence[str], writes: Sequence[tuple[str, dict[str, Any]]]
) -> Answer:
    """Each write is an operation's name with its fields. Returns the last one's answer."""
    operations = [(operation_named(op), body) for op, body in writes]
    admitted = [dispatch.admit(ledger, operation, body, caller) for operation, body in operations]
    commands: list[Command] = []
    for (operation, _), (request, context) in zip(operations, admitted, strict=True):
        assert operation.command
        commands.append(operation.command(request, context.author))
    request, context = admitted[-1]
    size = sum(dispatch.size_of(operation, body) for operation, body in operations)
    submission = dispatch.submission_for(context, request.op, AsSeen(seen, tuple(shown), tuple(commands)), size)
    return dispatch.answer_of(type(request), dispatch.result_of(context, ledger.submit(submission).result()))
