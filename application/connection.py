"""Calling operations the same way on a server and on a ledger that the command has opened."""

from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

import click

if TYPE_CHECKING:
    from .ledger import Ledger


class Connection(Protocol):
    def call(self, op: str, /, **fields: Any) -> dict[str, Any]:
        """The answer as JSON. Raises a LedgerError."""
        ...

    def within(self, namespace: str) -> "Connection":
        """The same ledger, in this namespace unless it is empty."""
        ...


class _Scoped:
    identity: dict[str, str]

    def within(self, namespace: str) -> Self:
        scoped = copy(self)
        scoped.identity = self.identity | ({"namespace": namespace} if namespace else {})
        return scoped


class LocalConnection(_Scoped):
    def __init__(self, ledger: "Ledger", identity: dict[str, str]) -> None:
        self.ledger = ledger
        self.identity = identity

    def call(self, op: str, /, **fields: Any) -> dict[str, Any]:
        return self.ledger.call(op, self.identity | fields).model_dump(mode="json")


class RemoteConnection(_Scoped):
    def __init__(
        self,
        url: str,
        token: str | None,
        identity: dict[str, str],
        ca_file: Path | None = None,
        timeout: float | None = None,
    ) -> None:
        """With a timeout, a call is tried only once."""
        from ..client.wire import Server, Wire

        try:
            self._wire = Wire(Server(url, token, ca_file, timeout, 0) if timeout else Server(url, token, ca_file))
        except ValueError as error:
            raise click.UsageError(str(error)) from None
        self.identity = identity

    def call(self, op: str, /, **fields: Any) -> dict[str, Any]:
        return self._wire.post(op, self.identity | fields)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._wire.http.close()


def pages(connection: Connection, op: str, /, **fields: Any) -> Iterator[dict[str, Any]]:
    """Every page of a read. The cursor keeps them all at the position of the first."""
    while True:
        page = connection.call(op, **fields)
        yield page
        if not page["next_cursor"]:
            return
        fields["cursor"] = page["next_cursor"]
