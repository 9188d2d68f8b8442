"""The registry of operations. Every way in, the client's reference and the OpenAPI document come from it."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

from ..contract.base import Answer, Read, ReadAnswer, Request, Write
from ..domain import keys
from ..domain.commands import Command
from ..domain.values import Author
from ..projections.engine.read_context import ReadContext
from ..projections.near_names import warn_of_near_namespace, warn_of_near_repo
from .identity import Caller, identify
from .services import Services

T = TypeVar("T")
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

    def within(self, namespace: str) -> "RequestContext":
        """The same caller in another namespace of its org. A token that is bound to its own is refused."""
        allowed = identify(self.caller, Request[Answer](org=self.author.org, namespace=namespace))
        return replace(self, author=self.author._replace(namespace=allowed.namespace))

    def read(self, views: Sequence[str], query: Callable[[ReadContext], T], as_of: int | datetime | None = None) -> T:
        def for_its_person(read_context: ReadContext) -> T:
            read_context.person = self.author.user_id
            return query(read_context)

        return self.ledger.read(self.space, views, for_its_person, as_of)


@dataclass(frozen=True, slots=True)
class Operation:
    request_type: type[Request[Any]]
    command: Callable[[Any, Author], Command] | None = None  # a plain write, which a batch may hold
    handler: Callable[[Any, RequestContext], Answer] | None = None  # anything else; it runs on a thread
    long_running: bool = False  # it may wait long, so it keeps off the threads that serve reads
    then: Callable[[Any, Any, RequestContext], Answer] | None = None  # a write's follow-up
    when: Callable[[Any], bool] | None = None  # which requests get it; None is all

    def follows_up(self, request: Request[Any]) -> bool:
        return self.then is not None and (self.when is None or self.when(request))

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


def write(
    request_type: type[WriteR],
    *,
    then: Callable[[WriteR, Any, RequestContext], Answer] | None = None,
    when: Callable[[WriteR], bool] | None = None,
) -> Callable[[Callable[[WriteR, Author], Command]], Operation]:
    """Declare a write by the command that it stands for. The command's result is its answer.

    For the requests that `when` picks, `then` adds to that answer, on a read thread after the commit.
    """
    return lambda command: _add(Operation(request_type, command=command, then=then, when=when))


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
            def answer(read_context: ReadContext) -> ReadAnswer:
                _warn_of_slips(request, read_context, context)
                return placed(query(request, read_context, context), read_context)

            return context.read(views, answer, request.as_of)

        return _add(Operation(request_type, handler=handler))

    return declare


def _warn_of_slips(request: Read[Any], read_context: ReadContext, context: RequestContext) -> None:
    if not (context.caller.token and context.caller.token.namespace):  # a bound token may not learn of others
        warn_of_near_namespace(read_context, context.author.org, context.author.namespace)
    if "graph" in read_context.instances:
        warn_of_near_repo(read_context, getattr(request, "repo", ""))


def placed(answer: ReadAnswer, read_context: ReadContext) -> ReadAnswer:
    answer.position, answer.stale = read_context.position, read_context.stale
    answer.warnings += read_context.warnings
    return answer


def _add(operation: Operation) -> Operation:
    OPERATIONS[operation.name] = operation
    return operation
