"""Checks before an edit: what bears on it, which rules it breaks, and what it goes against."""

from typing import Annotated

from pydantic import Field

from ..domain.rules import Rule
from ..domain.values import Stage
from . import limits
from .base import Model, Read, ReadAnswer
from .fields import EMPTY, FilePath, FilePaths, KeyOrEmpty, Keys, Name, Sentences, Text, Word, about
from .rows import DecisionRow

MOST_TEXTS, MOST_TEXT_CHARACTERS = 2_000, 1_000
RepoFilter = Annotated[Word, about("The repository that the paths are in; empty is any.")]
Kept = Annotated[str, about("Where it is kept.")]


class BearsOn(Model):
    memory_key: str
    title: Annotated[str, about("The first line of its scenario.")]
    passage: Annotated[str, about("The part of its text that matters here.")]
    why: Annotated[str, about("The evidence for which it was chosen.")]
    score: Annotated[float, about("The strength of that evidence, from 0 to 1.")]
    path: Annotated[str, about("The file that it bears on most; empty if it bears on the words.")] = ""
    governs: Annotated[bool, about("Its `files` cover that path.")] = False
    stage: Stage
    source: Annotated[str, about("The file or address that it was taken from, if any.")] = ""
    version: Annotated[str, about("Changes whenever what the decision says does.")]
    in_doubt: Annotated[list[str], about("The codes of review's reasons.")] = EMPTY
    namespace: Kept = ""


class Broken(Model):
    memory_key: str
    kind: Annotated[str, about("`rule` for one of its rules; for a package, `rejected` or `conflict`.")]
    is_exact: Annotated[bool, about("False for a guess from a package's name, which stops nothing.")]
    words: Annotated[str, about("The rule in short, the rejected alternative, or else the outcome.")]
    outcome: str
    reasoning: str
    message: str
    path: Annotated[str, about("Empty for a command.")]
    line: Annotated[int, about("In the edit's `after`, counted from 1; 0 for a command.")]
    text: Annotated[str, about("The line or the command that breaks it.")]
    rule: Rule | None
    namespace: Kept = ""


class GoverningRow(DecisionRow):
    matched_files: Annotated[list[str], about("Those of the given paths that it governs.")]


class RejectedBefore(Model):
    memory_key: str
    alternative: str
    similarity: float
    outcome: Annotated[str, about("What was chosen instead.")]
    reasoning: str
    namespace: Kept = ""


class GoesAgainst(Model):
    memory_key: str
    kind: Annotated[str, about("`rejected`: it was considered and turned down. `conflict`: it undoes the outcome.")]
    words: Annotated[str, about("The rejected alternative or proposal, or else the outcome.")]
    outcome: Annotated[str, about("What stands under that key.")]
    reasoning: Annotated[str, about("The decision's, or the reason why the proposal was rejected.")]
    namespace: Kept = ""
    proposal_id: Annotated[str, about("Given when it is a proposal that was rejected.")] = ""


class TextAgainst(GoesAgainst):
    index: Annotated[int, about("Which of the request's `texts` goes against it, counted from 0.")]


class CheckedText(Model):
    text: Annotated[str, Field(max_length=MOST_TEXT_CHARACTERS), about("One line, such as one that a diff adds.")]
    path: Annotated[FilePath | None, about("The file that it is in, which says how to read it.")] = None


class Edit(Model):
    path: FilePath
    before: Annotated[str, about("The file's text as it is; empty for a new file.")] = ""
    after: Annotated[str, about("Its text as it will be. Only what this adds is checked.")]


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
    bears_on: Annotated[list[BearsOn], about("At most three, the best first; none when nothing is close.")] = EMPTY
    broken: Annotated[list[Broken], about("The rules that the edits, the texts or the action break.")] = EMPTY
    governing: Annotated[list[GoverningRow], about("Active decisions on these files.")]
    similar: Annotated[list[DecisionRow], about("Active decisions close to the action.")]
    rejected_before: list[RejectedBefore]
    goes_against: Annotated[list[GoesAgainst], about("What the action or the draft goes against.")] = EMPTY
    texts_against: Annotated[list[TextAgainst], about("What each of the texts goes against, in their order.")] = EMPTY
    truncated: bool


class CheckRequest(Read[CheckAnswer]):
    """See which decisions bear on a change, and which rules it breaks. Call it before an edit."""

    op = "decision.check"

    action: Annotated[Sentences, about("What is about to be done: a plan or a shell command.")] = ""
    prompt: Annotated[Text, about("A task as its user worded it. It counts only for `bears_on`.")] = ""
    files: Annotated[FilePaths, about("The paths about to change, from the repository's root.")] = EMPTY
    texts: Annotated[list[CheckedText], Field(max_length=MOST_TEXTS), about("Lines about to be added.")] = EMPTY
    edits: Annotated[list[Edit], Field(max_length=limits.LIST), about("Whole files, before and after.")] = EMPTY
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
