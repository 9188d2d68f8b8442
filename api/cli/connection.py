"""Calling operations the same way on a server and on a ledger that the command has opened."""

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from ..ledger import Ledger


class Connection(Protocol):
    def call(self, op: str, **fields: Any) -> dict[str, Any]:
        """The answer as JSON. Raises a LedgerError."""
        ...


class LocalConnection:
    def __init__(self, ledger: "Ledger", identity: dict[str, str]) -> None:
        self.ledger = ledger
        self._identity = identity

    def call(self, op: str, **fields: Any) -> dict[str, Any]:
        return self.ledger.call(op, self._identity | fields).model_dump(mode="json")
