"""Proposing a decision, and settling a proposal."""

from ...contract.proposals import (
    AcceptRequest,
    Dependant,
    ProposalsAnswer,
    ProposalsRequest,
    ProposeRequest,
    RejectRequest,
    WithdrawRequest,
)
from ...contract.review import ImpactRequest
from ...domain.proposals import Accept, Propose, Reject, Withdraw
from ...domain.succession import KEPT_WHEN_LEFT_OUT
from ...domain.values import Author
from ...projections.doubt.impact import impact
from ...projections.engine.read_context import ReadContext
from ...projections.graph.proposals import MOST_AFFECTED, list_proposals
from ..registry import RequestContext, read, write
from .decisions import add_goes_against, decision_of, derives_key, left_out, wants_check


@write(ProposeRequest, then=add_goes_against, when=wants_check)
def propose(request: ProposeRequest, author: Author) -> Propose:
    kept, trials = left_out(request), tuple(request.trials)
    amends = tuple(name for name in KEPT_WHEN_LEFT_OUT if request.amends and name not in kept)
    return Propose(
        *decision_of(request, author), request.expected_record_id, kept, derives_key(request), amends, trials
    )


@read(ProposalsRequest, "graph")
def proposals(request: ProposalsRequest, read_context: ReadContext, _: RequestContext) -> ProposalsAnswer:
    def dependants(key: str) -> tuple[list[Dependant], bool]:
        found = impact(read_context, ImpactRequest(memory_key=key, limit=MOST_AFFECTED))
        return [Dependant.model_validate(vars(row)) for row in found.affected], found.truncated

    return list_proposals(read_context, request, dependants)


@write(AcceptRequest)
def accept(request: AcceptRequest, _: Author) -> Accept:
    return Accept(request.proposal_id, request.expected_record_id, request.seen, request.reason)


@write(RejectRequest)
def reject(request: RejectRequest, _: Author) -> Reject:
    return Reject(request.proposal_id, request.reason)


@write(WithdrawRequest)
def withdraw(request: WithdrawRequest, _: Author) -> Withdraw:
    return Withdraw(request.proposal_id, request.reason)
