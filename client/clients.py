"""The two clients. They differ only in whether a call is awaited."""

import os
from abc import ABC, abstractmethod
from typing import Any, Generic, Self, TypeVar, cast

from ..contract.base import Answer, Request
from .answers import read_answer
from .operations import REQUEST_TYPES, Awaited, Blocking, Decisions, Ledgers, Memories, Ops, Runs, Views
from .wire import AsyncWire, Server, Wire

A = TypeVar("A", bound=Answer)
C = TypeVar("C")

DEFAULT_URL = "http://127.0.0.1:8470"


def _setting(name: str, given: str | os.PathLike[str] | None) -> str:
    return os.environ.get(f"DECISIS_{name}", "") if given is None else os.fspath(given)


class _Base(ABC, Generic[C]):
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        org: str | None = None,
        namespace: str | None = None,
        agent: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float = 120,
        retries: int = 4,
    ) -> None:
        """A text left out comes from its DECISIS_ variable. `agent` never filters a read."""
        self._org, self._namespace = _setting("ORG", org), _setting("NAMESPACE", namespace)
        self._agent = _setting("AGENT", agent)
        url = _setting("URL", url) or DEFAULT_URL
        self._open(Server(url, _setting("TOKEN", token), _setting("CA_FILE", ca_file), timeout, retries))
        self.decision = Decisions[C](self._run)
        self.memory = Memories[C](self._run)
        self.run = Runs[C](self._run)
        self.ledger = Ledgers[C](self._run)
        self.views = Views[C](self._run)
        self.ops = Ops[C](self._run)

    @abstractmethod
    def _open(self, server: Server) -> None: ...

    @abstractmethod
    def _run(self, request_type: type[Request[Any]], fields: dict[str, Any]) -> Any: ...

    def _body(self, op: str, fields: dict[str, Any]) -> dict[str, Any]:
        defaults = {"org": self._org, "namespace": self._namespace}
        if op in REQUEST_TYPES and not REQUEST_TYPES[op].filters_by_agent:
            defaults["agent"] = self._agent
        return fields | {name: value for name, value in defaults.items() if value and not fields.get(name)}


def _fields(request: Request[Any]) -> dict[str, Any]:
    # Not exclude_unset, which would drop what was appended to a default list.
    return request.model_dump(mode="json", exclude_defaults=True)


class Client(_Base[Blocking]):
    """Calls a Decisis server. Threads may share one."""

    def _open(self, server: Server) -> None:
        self._wire = Wire(server)

    def call(self, op: str, /, *, idempotency_key: str | None = None, **fields: Any) -> dict[str, Any]:
        """Any operation by its name, with its answer as JSON."""
        return self._wire.post(op, self._body(op, fields), idempotency_key)

    def send(self, request: Request[A], *, idempotency_key: str | None = None) -> A:
        return self._run(type(request), _fields(request) | {"idempotency_key": idempotency_key})

    def _run(self, request_type: type[Request[A]], fields: dict[str, Any]) -> A:
        return cast(A, read_answer(request_type.answer_type, self.call(request_type.op, **fields)))

    def close(self) -> None:
        self._wire.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Base[Awaited]):
    """Calls a Decisis server from asyncio."""

    def _open(self, server: Server) -> None:
        self._wire = AsyncWire(server)

    async def call(self, op: str, /, *, idempotency_key: str | None = None, **fields: Any) -> dict[str, Any]:
        """Any operation by its name, with its answer as JSON."""
        return await self._wire.post(op, self._body(op, fields), idempotency_key)

    async def send(self, request: Request[A], *, idempotency_key: str | None = None) -> A:
        return await self._run(type(request), _fields(request) | {"idempotency_key": idempotency_key})

    async def _run(self, request_type: type[Request[A]], fields: dict[str, Any]) -> A:
        return cast(A, read_answer(request_type.answer_type, await self.call(request_type.op, **fields)))

    async def close(self) -> None:
        await self._wire.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
