"""One gRPC call, as each method sees it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...application.identity import Caller
from ...application.ledger import Ledger
from ...application.registry import Operation
from ...contract.base import Answer


@dataclass(slots=True)
class Call:
    ledger: Ledger
    caller: Caller
    identity: dict[str, str]  # the org and the namespace that the metadata names
    size: int  # of the request, in bytes
    when_ended: Callable[[Callable[[], None]], object]  # the client may hang up before it has its answer
    trailers: dict[str, str] = field(default_factory=dict[str, str])

    def ask(self, operation: Operation, **fields: Any) -> Answer:
        pending = self.ledger.start(operation, self.identity | fields, self.caller, self.size)
        self.when_ended(pending.cancel)
        return pending.wait().answer


Method = Callable[[Call, Any], dict[str, Any]]  # from a request message to the fields of its response
