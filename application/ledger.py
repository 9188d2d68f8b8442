"""An open ledger, as the adapters see it: they hand it requests, and it answers."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, TypeVar, cast

from ..contract.base import Answer, Request
from ..domain.errors import NotFound
from ..store.readers import Reader
from . import dispatch
from .admission import Lane
from .handlers import OPERATIONS
from .identity import OWNER, Caller
from .registry import Operation
from .services import Services
from .traffic import Traffic

T = TypeVar("T")
A = TypeVar("A", bound=Answer)


def operation_named(op: str) -> Operation:
    if op not in OPERATIONS:
        hint = "".join(f"; did you mean {near}?" for near in get_close_matches(op[:100], OPERATIONS, n=1))
        raise NotFound(f"there is no operation {op[:100]!r}{hint}")
    return OPERATIONS[op]


@dataclass
class Ledger(Services):
    traffic: Traffic = field(default_factory=Traffic)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._admission_threads = ThreadPoolExecutor(4, "admission")

    def start(
        self,
        operation: Operation,
        body: dict[str, Any],
        caller: Caller,
        size: int | None = None,
        *,
        metered: bool = True,
    ) -> dispatch.Pending:
        """Give `size` if the way in has held the body to its limit already. A page meters only its first call."""
        if metered and caller.token:
            self.limiter.spend(caller.token.token_id)
        self.runner.note_request()
        return dispatch.start(self, operation, body, caller, size)

    def call(self, op: str, body: dict[str, Any], caller: Caller = OWNER) -> Answer:
        return self.start(operation_named(op), body, caller).wait().answer

    def send(self, request: Request[A], caller: Caller = OWNER) -> A:
        return cast(A, self.call(request.op, request.model_dump(mode="json", exclude_unset=True), caller))

    async def admit(self, secret: str | None, *, own_user: bool) -> Caller:
        return self.authenticator.recall(secret, own_user) or await dispatch.result_async(
            self._admission_threads.submit(self.authenticator.admit, secret, own_user)
        )

    async def on_a_thread(self, org: str, work: Callable[[], T], lane: Lane = "long work") -> T:
        """For work that is too long for the event loop, such as parsing a large body. It waits its org's turn."""
        return await dispatch.result_async(self.limiter.submit(lane, Reader(org), "", work))
