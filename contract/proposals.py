"""Proposals: decisions that wait for someone who may make them."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..domain.rules import Trial
from ..domain.values import ProposalStatus
from .base import KeyedWrite, Model, Read, ReadAnswer, Write, WriteAnswer
from .decisions import DecisionWrite, RecordAnswer, RejectedBecause, SkippedLink, Warned
from .fields import EMPTY, Cursor, FilledText, Key, Name, Position, Text, Word, about
from .filters import CategoryFilter
from .rows import DecisionFields, DecisionRow


class ProposalAnswer(WriteAnswer):
    proposal_id: str
    memory_key: str
    status: ProposalStatus


class ProposeAnswer(ProposalAnswer):
    created: Annotated[bool, about("False when it only repeated an earlier proposal.")]
    skipped_links: list[SkippedLink]
    rejected_because: RejectedBecause = None
    goes_against: Warned = EMPTY


class ProposeRequest(DecisionWrite[ProposeAnswer]):
    """Propose a decision for someone else to accept. Until then it retires nothing and governs nothing."""

    op = "decision.propose"

    amends: Annotated[
        bool, about("Propose only its `files` and `rules`, for the decision under memory_key. Its texts explain them.")
    ] = False

    @model_validator(mode="after")
    def _amends_something(self) -> Self:
        if self.amends and (not self.memory_key or (self.files is None and self.rules is None)):
            raise ValueError("with amends, give a memory_key, and files, rules or both")
        if self.amends and (self.supersedes or self.alternatives or self.one_off):
            raise ValueError("with amends, only files and rules change; leave out supersedes, alternatives and one_off")
        return self


class Dependant(Model):
    memory_key: str
    scenario: str


class ProposalRow(DecisionFields):
    status: ProposalStatus
    valid_at: datetime | None
    premises: list[str]
    caused_by: list[str]
    influenced_by: list[str]
    replaces: Annotated[list[DecisionRow], about("While it is open: the active decisions that it would retire.")]
    affected: Annotated[list[Dependant], about("The active decisions that rest on those, nearest first.")]
    more_affected: Annotated[bool, about("There are more of them; decision.impact lists them all.")]
    moved: Annotated[bool, about("A key has changed since, so accepting needs `expected_record_id` or `seen`.")]
    amends: Annotated[list[str], about("If it only amends its decision: the fields that it would change.")] = EMPTY
    keeps: Annotated[list[str], about("The fields that it left out, which accepting leaves as they are.")] = EMPTY
    trials: Annotated[list[Trial], about("How each of its rules fared in its proposer's checkout.")] = EMPTY
    closed_by: str
    reason: Annotated[str, about("Why it was accepted, rejected or withdrawn.")]


class ProposalsAnswer(ReadAnswer):
    proposals: Annotated[list[ProposalRow], about("Oldest first.")]
    next_cursor: str | None


class ProposalsRequest(Read[ProposalsAnswer]):
    """List the open proposals, each with what it would replace and what rests on that."""

    op = "decision.proposals"

    proposed_by: Annotated[Word, about("Only those of this agent.")] = ""
    status: Literal[ProposalStatus, "any"] = "open"
    memory_key: Annotated[Key | None, about("Only those under this key.")] = None
    replaces: Annotated[Key | None, about("Only those under this key, or that would supersede it.")] = None
    category: CategoryFilter = ""
    decision_maker: Annotated[Word, about("In any letter case.")] = ""
    proposal_id: Annotated[Name | None, about("Only this one.")] = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    cursor: Cursor = ""


class AcceptRequest(KeyedWrite[RecordAnswer]):
    """Record a proposal exactly as it was made. Refused if what it replaces has changed since."""

    op = "decision.accept"
    role = "writer"

    proposal_id: Name
    seen: Annotated[Position | None, about("The `position` at which you read it; a later change refuses.")] = None
    reason: Text = ""


class RejectRequest(Write[ProposalAnswer]):
    """Turn a proposal down. From then on a check knows its outcome as rejected, and why."""

    op = "decision.reject"
    role = "writer"

    proposal_id: Name
    reason: FilledText


class WithdrawRequest(Write[ProposalAnswer]):
    """Take a proposal back. Nothing counts as rejected."""

    op = "decision.withdraw"

    proposal_id: Name
    reason: Text = ""
