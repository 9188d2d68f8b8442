"""Sending an import's batches, to a server or to the ledger that the command has opened."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, cast

from ....application.connection import Connection, LocalConnection
from ....contract import limits
from ....contract.ledger import BatchRequest
from ....domain.errors import AuthInsufficient
from ....formats.output.terminal import note

Results = list[dict[str, Any]]

BATCH_BYTES = 2 << 20  # far below the limit of a batch, which keeps memory small
_DEFAULT_AGENT = "import"


class Space(NamedTuple):
    """An org and a namespace. An empty one is the command's."""

    org: str = ""
    namespace: str = ""

    def may_be(self, other: "Space") -> bool:
        return all(ours == theirs or not (ours and theirs) for ours, theirs in zip(self, other, strict=True))


def is_full(operations: int, size: int) -> bool:
    return operations >= limits.BATCH_OPERATIONS or size >= BATCH_BYTES


class Sender:
    def __init__(self, connection: Connection, spaces: Iterable[Space], agent: str | None) -> None:
        """Raises, before anything is written, unless the caller may write in every one of the spaces."""
        self.connection = connection
        self._agent = agent or _DEFAULT_AGENT
        for space in spaces:
            try:
                self.prepare(space, [])()
            except AuthInsufficient:
                if agent:
                    raise
                self._agent = ""  # the token may be bound to an agent, which then fills it
                self.prepare(space, [])()

    def prepare(self, space: Space, operations: list[dict[str, Any]]) -> Callable[[], Results]:
        """Do what needs no writing now. Calling the result writes the batch."""
        named = {name: value for name, value in space._asdict().items() if value}
        body = named | {"agent": self._agent, "operations": operations}
        if not isinstance(self.connection, LocalConnection):
            return partial(self._post, body)

        from ....application import dispatch
        from ....application.handlers.batch import prepare_batch
        from ....application.identity import OWNER
        from ....application.ledger import operation_named

        operation = operation_named(BatchRequest.op)
        request, call = dispatch.admit(self.connection.ledger, operation, self.connection.identity | body, OWNER)
        write = prepare_batch(cast(BatchRequest, request), call)
        return lambda: _results(dict(write()))

    def _post(self, body: dict[str, Any]) -> Results:
        return _results(self.connection.call(BatchRequest.op, **body))


def _results(answer: dict[str, Any]) -> Results:
    if answer.get("truncated"):
        note("warning: a batch's answer was too large, so some skipped links and warnings are not counted")
    return answer["results"]
