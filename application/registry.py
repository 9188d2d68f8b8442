"""The registry of operations. Every way in, the client's reference and the OpenAPI document come from it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ..contract.base import Answer, Read, ReadAnswer, Request, Write
from ..domain import keys
from ..domain.commands import Command
from ..domain.values import Author
from ..projections.engine.read_context import ReadContext
from .identity import Caller
from .services import Services

R = TypeVar("R", bound=Request[Any])
ReadR = TypeVar("ReadR", bound=Read[Any])
WriteR = TypeVar("WriteR", bound=Write[Any])


@dataclass(slots=True)
class RequestContext:
    """One request on its way through, once its caller is known and its fields are checked."""

    ledger: Services
    caller: Caller
    author: Author
    body: dict[str, Any]
    replayed: bool = False

    @property
    def space(self) -> str:
        return keys.space_id(self.author.org, self.author.namespace)


@dataclass(frozen=True, slots=True)
class Operation:
    request_type: type[Request[Any]]
    command: Callable[[Any, Author], Command] | None = None  # a plain write, which a batch may hold
    handler: Callable[[Any, RequestContext], Answer] | None = None  # anything else; it runs on a thread
    long_running: bool = False  # it may wait long, so it keeps off the threads that serve reads

    @property
    def name(self) -> str:
        return self.request_type.op

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.request_type.__doc__ or "")

    @property
    def read_only(self) -> bool:
        return self.request_type.role == "viewer"


OPERATIONS: dict[str, Operation] = {}


def write(request_type: type[WriteR]) -> Callable[[Callable[[WriteR, Author], Command]], Operation]:
    """Declare a write by the command that it stands for. The command's result is its answer."""
    return lambda command: _add(Operation(request_type, command=command))


def serve(
    request_type: type[R], *, long_running: bool = False
) -> Callable[[Callable[[R, RequestContext], Answer]], Operation]:
    return lambda handler: _add(Operation(request_type, handler=handler, long_running=long_running))


def read(
    request_type: type[ReadR], *views: str
) -> Callable[[Callable[[ReadR, ReadContext, RequestContext], ReadAnswer]], Operation]:
    """Declare a read of these views. It sees every write before it, or stands where `as_of` says."""

    def declare(query: Callable[[ReadR, ReadContext, RequestContext], ReadAnswer]) -> Operation:
        def handler(request: ReadR, context: RequestContext) -> Answer:
            return context.ledger.read(
                context.space,
                views,
                lambda read_context: _placed(query(request, read_context, context), read_context),
                request.as_of,
            )

        return _add(Operation(request_type, handler=handler))

    return declare


def _placed(answer: ReadAnswer, read_context: ReadContext) -> ReadAnswer:
    answer.position, answer.stale = read_context.position, read_context.stale
    answer.warnings += read_context.warnings
    return answer


def _add(operation: Operation) -> Operation:
    OPERATIONS[operation.name] = operation
    return operation
