"""`client.decision.record(…)` and its kin. Each takes its arguments and its answer from a request class."""

from collections.abc import Callable, Coroutine
from typing import Any, Generic, ParamSpec, Self, TypeVar, cast, overload

from ..contract import audit, capabilities, decisions, ledger, lookups, memories, proposals, redaction, review
from ..contract.base import Answer, Request
from ..contract.calibration import CalibrationRequest
from ..contract.check import CheckRequest, ForFileRequest

P = ParamSpec("P")
A = TypeVar("A", bound=Answer)
C = TypeVar("C", covariant=True)

REQUEST_TYPES: dict[str, type[Request[Any]]] = {}


class Blocking:
    """A client whose methods return their answer."""


class Awaited:
    """A client whose methods return a coroutine."""


class Group(Generic[C]):
    """`C` is the kind of client, which tells a type checker whether a method is awaited."""

    def __init__(self, run: Callable[[type[Request[Any]], dict[str, Any]], Any]) -> None:
        self.run_operation = run


class Method(Generic[P, A]):
    def __init__(self, request_type: Callable[P, Request[A]]) -> None:
        self.request_type = cast(type[Request[A]], request_type)
        REQUEST_TYPES[self.request_type.op] = self.request_type

    @overload
    def __get__(self, group: None, owner: Any) -> Self: ...
    @overload
    def __get__(self, group: Group[Blocking], owner: Any) -> Callable[P, A]: ...
    @overload
    def __get__(self, group: Group[Awaited], owner: Any) -> Callable[P, Coroutine[Any, Any, A]]: ...
    def __get__(self, group: Group[Any] | None, owner: Any) -> Any:
        if group is None:
            return self

        def method(**fields: Any) -> Any:
            return group.run_operation(self.request_type, fields)

        method.__qualname__, method.__doc__ = self.request_type.op, self.request_type.__doc__
        return method


class Decisions(Group[C]):
    record = Method(decisions.RecordRequest)
    outcome = Method(decisions.OutcomeRequest)
    supersede = Method(decisions.SupersedeRequest)
    reaffirm = Method(decisions.ReaffirmRequest)
    revert = Method(decisions.RevertRequest)
    amend = Method(decisions.AmendRequest)
    settle = Method(review.SettleRequest)
    propose = Method(proposals.ProposeRequest)
    accept = Method(proposals.AcceptRequest)
    reject = Method(proposals.RejectRequest)
    withdraw = Method(proposals.WithdrawRequest)
    precedents = Method(lookups.PrecedentsRequest)
    chain = Method(lookups.ChainRequest)
    get = Method(lookups.GetRequest)
    history = Method(lookups.HistoryRequest)
    list = Method(lookups.ListRequest)
    conflicts = Method(review.ConflictsRequest)
    impact = Method(review.ImpactRequest)
    check = Method(CheckRequest)
    calibration = Method(CalibrationRequest)
    # Last, since they hide their modules.
    proposals = Method(proposals.ProposalsRequest)
    review = Method(review.ReviewRequest)


class Memories(Group[C]):
    set = Method(memories.MemorySetRequest)
    bulk_set = Method(memories.BulkSetRequest)
    get = Method(memories.MemoryGetRequest)
    history = Method(memories.MemoryHistoryRequest)
    delete = Method(memories.DeleteRequest)
    link = Method(memories.LinkRequest)
    find = Method(lookups.FindRequest)
    for_file = Method(ForFileRequest)


class Runs(Group[C]):
    begin = Method(memories.RunBeginRequest)
    complete = Method(memories.RunCompleteRequest)


class Ledgers(Group[C]):
    batch = Method(ledger.BatchRequest)
    events = Method(ledger.EventsRequest)
    namespaces = Method(ledger.NamespacesRequest)
    tally = Method(ledger.TallyRequest)
    checkpoint = Method(audit.CheckpointRequest)
    proof = Method(audit.ProofRequest)
    export = Method(audit.ExportRequest)
    evidence = Method(audit.EvidenceRequest)
    redact = Method(redaction.RedactRequest)
    erase = Method(redaction.EraseRequest)


class Views(Group[C]):
    status = Method(ledger.StatusRequest)
    rebuild = Method(ledger.RebuildRequest)


class Ops(Group[C]):
    capabilities = Method(capabilities.CapabilitiesRequest)
