"""Decisions that come to you: doubt and conflicts."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..domain.doubt import ReasonCode as ReasonCode
from .base import AgentFilter, Model, Read, ReadAnswer, Write, WriteAnswer
from .fields import (
    Cursor,
    FilledText,
    Key,
    Name,
    Position,
    Word,
    about,
)
from .filters import CategoryFilter
from .rows import DecisionRow, SettlementRow

QUOTED_CHARACTERS = 2_000
ConflictStatus = Literal["candidate", "confirmed", "dismissed"]
Path = Annotated[list[str], about("The keys from the source of the doubt to this decision, both included.")]


class Affected(Model):
    memory_key: str
    scenario: str
    path: Path


class ImpactAnswer(ReadAnswer):
    memory_key: str
    affected: Annotated[list[Affected], about("Nearest first.")]
    truncated: bool


class ImpactRequest(Read[ImpactAnswer]):
    """List the active decisions that rest on a key, at any depth. Call it before you change a premise."""

    op = "decision.impact"

    memory_key: Key
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000


class Reason(Model):
    code: ReasonCode
    premise: Annotated[str, about("The key that gives cause; empty if the cause lies in the decision itself.")]
    path: Path
    cause: Annotated[str, about("The code for what happened at the start of the path.")] = ""
    since: Annotated[int, about("The position at which it arose.")] = 0
    was: Annotated[str, about("If the start of the path has changed: the opening of what it said when relied on.")] = ""
    now: Annotated[str, about("The opening of what it says now. Either is empty if it was redacted.")] = ""


class ReviewItem(Model):
    memory_key: str
    reasons: list[Reason]
    decision: DecisionRow


class ReviewAnswer(ReadAnswer):
    items: Annotated[list[ReviewItem], about("Oldest first, so a cause comes before what rests on it.")]
    next_cursor: str | None


class ReviewRequest(Read[ReviewAnswer]):
    """List the active decisions that need another look, each with why."""

    op = "decision.review"
    filters_by_agent = True

    agent: AgentFilter = "*"
    category: CategoryFilter = ""
    decision_maker: Word = ""
    memory_key: Annotated[Key | None, about("Only this decision.")] = None
    code: Annotated[ReasonCode | None, about("Only reasons with this code.")] = None
    conflicts: Annotated[
        Literal["all", "confirmed", "none"],
        about("Which conflicts count as reasons. `confirmed` leaves out the candidates that wait for a person."),
    ] = "all"
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    cursor: Cursor = ""


class RejectedProposal(Model):
    proposal_id: str
    memory_key: str
    scenario: str
    outcome: str
    reason: Annotated[str, about("Why it was rejected.")]


class ConflictRow(Model):
    status: ConflictStatus
    decision: Annotated[DecisionRow, about("The later of the two decisions.")]
    other: Annotated[DecisionRow | None, about("The earlier one, unless the other side is a rejected proposal.")]
    rejected_proposal: Annotated[RejectedProposal | None, about("The proposal that the decision seems to repeat.")]
    since: Annotated[int, about("The position at which it arose.")]
    settled: Annotated[SettlementRow | None, about("The last verdict on it, with who gave it, when and why.")]


class ConflictsAnswer(ReadAnswer):
    conflicts: Annotated[list[ConflictRow], about("Each pair once, oldest first.")]
    next_cursor: str | None


class ConflictsRequest(Read[ConflictsAnswer]):
    """List the pairs of active decisions that seem to go against each other, or that someone confirmed do."""

    op = "decision.conflicts"

    status: Annotated[
        Literal["open", ConflictStatus, "any"], about("`open` is the candidates and the confirmed ones.")
    ] = "open"
    category: Annotated[CategoryFilter, about("Only pairs of which either side has this category.")] = ""
    decision_maker: Annotated[Word, about("Only pairs of which either side has this maker.")] = ""
    memory_key: Annotated[Key | None, about("Only the pairs of this decision.")] = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    cursor: Cursor = ""


class SettleAnswer(WriteAnswer):
    memory_key: str
    other: Annotated[str, about("The other side's key.")]
    verdict: Literal["confirmed", "dismissed"]


class SettleRequest(Write[SettleAnswer]):
    """Say whether two decisions conflict. Confirming puts both in doubt; dismissing lets both stand."""

    op = "decision.settle"
    role = "writer"
    idempotent = False

    memory_key: Key
    other: Annotated[Key | None, about("The other decision.")] = None
    proposal_id: Annotated[Name | None, about("In place of `other`: a rejected proposal.")] = None
    verdict: Literal["confirmed", "dismissed"]
    reason: Annotated[FilledText, about("Why they do, or do not, go against each other.")]
    seen: Annotated[Position | None, about("The `position` at which you read them; a later change refuses.")] = None

    @model_validator(mode="after")
    def _names_one_other_side(self) -> Self:
        if (self.other is None) == (self.proposal_id is None):
            raise ValueError("give either other, a decision's key, or proposal_id, and not both")
        return self
