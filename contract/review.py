"""Decisions that come to you: doubt, conflicts, and checks before an edit."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..domain.doubt import ReasonCode as ReasonCode
from .base import AgentFilter, Model, Read, ReadAnswer, Write, WriteAnswer
from .fields import (
    EMPTY,
    Cursor,
    FilePath,
    FilePaths,
    FilledText,
    Key,
    KeyOrEmpty,
    Keys,
    Name,
    Position,
    Sentences,
    Text,
    Word,
    about,
)
from .filters import CategoryFilter
from .rows import DecisionRow, SettlementRow

QUOTED_CHARACTERS = 2_000
ConflictStatus = Literal["candidate", "confirmed", "dismissed"]
MOST_TEXTS, MOST_TEXT_CHARACTERS = 2_000, 1_000
Path = Annotated[list[str], about("The keys from the source of the doubt to this decision, both included.")]
RepoFilter = Annotated[Word, about("The repository that the paths are in; empty is any.")]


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


class GoverningRow(DecisionRow):
    matched_files: Annotated[list[str], about("Those of the given paths that it governs.")]


class RejectedBefore(Model):
    memory_key: str
    alternative: str
    similarity: float
    outcome: Annotated[str, about("What was chosen instead.")]
    reasoning: str
    namespace: Annotated[str, about("Where it is kept.")] = ""


class GoesAgainst(Model):
    memory_key: str
    kind: Annotated[str, about("`rejected`: it was considered and turned down. `conflict`: it undoes the outcome.")]
    words: Annotated[str, about("The rejected alternative or proposal, or else the outcome.")]
    outcome: Annotated[str, about("What stands under that key.")]
    reasoning: Annotated[str, about("The decision's, or the reason why the proposal was rejected.")]
    namespace: Annotated[str, about("Where it is kept.")] = ""
    proposal_id: Annotated[str, about("Given when it is a proposal that was rejected.")] = ""


class TextAgainst(GoesAgainst):
    index: Annotated[int, about("Which of the request's `texts` goes against it, counted from 0.")]


class CheckedText(Model):
    text: Annotated[str, Field(max_length=MOST_TEXT_CHARACTERS), about("One line, such as one that a diff adds.")]
    path: Annotated[FilePath | None, about("The file that it is in, which says how to read it.")] = None


class Draft(Model):
    """A decision as it would be recorded."""

    memory_key: Annotated[KeyOrEmpty, about("The key that it would go under, if that is known.")] = ""
    scenario: Sentences = ""
    outcome: Text = ""
    reasoning: Text = ""
    supersedes: Keys = EMPTY

    def elsewhere(self) -> "Draft":
        """As another namespace sees it, where its keys mean nothing."""
        return self.model_copy(update={"memory_key": "", "supersedes": []})


class CheckAnswer(ReadAnswer):
    governing: Annotated[list[GoverningRow], about("Active decisions on these files.")]
    similar: Annotated[list[DecisionRow], about("Active decisions close to the action.")]
    rejected_before: list[RejectedBefore]
    goes_against: Annotated[list[GoesAgainst], about("What the action or the draft goes against.")] = EMPTY
    texts_against: Annotated[list[TextAgainst], about("What each of the texts goes against, in their order.")] = EMPTY
    truncated: bool


class CheckRequest(Read[CheckAnswer]):
    """See which decisions govern some files, and what an action goes against. Call it before an edit."""

    op = "decision.check"

    action: Annotated[Sentences, about("What is about to be done.")] = ""
    files: Annotated[FilePaths, about("The paths about to change, from the repository's root.")] = EMPTY
    texts: Annotated[list[CheckedText], Field(max_length=MOST_TEXTS), about("Lines about to be added.")] = EMPTY
    draft: Annotated[Draft | None, about("A decision about to be recorded.")] = None
    also: Annotated[list[Name], Field(max_length=20), about("Other namespaces of the org to check too.")] = EMPTY
    repo: RepoFilter = ""


class FileHit(Model):
    memory_key: str
    value: str
    tags: list[str]
    matched_files: Annotated[list[str], about("Its own entries in `files` that match the path.")]
    source_resource_id: str


class ForFileAnswer(ReadAnswer):
    path: str
    total: int
    hits: Annotated[list[FileHit], about("The closest match first, then the newest.")]
    rendered: Annotated[str, about("The hits as lines for a prompt, within token_budget.")]
    truncated: bool


class ForFileRequest(Read[ForFileAnswer]):
    """Recall the active decisions and memories that concern one file."""

    op = "memory.for_file"

    path: FilePath
    repo: RepoFilter = ""
    top_k: Annotated[int, Field(ge=1, le=500)] = 8
    token_budget: Annotated[int, Field(ge=0, le=100_000)] = 300
