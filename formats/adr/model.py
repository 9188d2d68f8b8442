"""What reading a folder of ADRs takes and yields."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ..vocabulary import Status

RelationKind = Literal["supersedes", "amends"]


@dataclass(frozen=True)
class Step:
    """One ledger operation of an import.

    It can be skipped when its `slot` last ran with the same `request` and `revision`, unless a
    slot in `follows` has run in this import: a new record undoes the steps that followed the old one.
    """

    slot: str
    source: str
    request: dict[str, Any]
    revision: str = ""
    follows: tuple[str, ...] = ()
    otherwise: tuple[dict[str, Any], ...] = ()  # what to try in turn if the ledger's state does not allow the request


@dataclass(frozen=True)
class Relation:
    """The ADR at the path `newer` replaces or changes the one at `older`."""

    newer: str
    relation: RelationKind
    older: str
    partial: bool


@dataclass(frozen=True)
class Adr:
    title: str
    path: str
    key: str
    status: Status
    date: str | None
    relations: tuple[Relation, ...]
    scenario: str
    outcome: str
    reasoning: str
    alternatives: list[str]
    files: list[str]
    rules: list[dict[str, Any]]


@dataclass(frozen=True)
class AdrFolder:
    steps: list[Step] = field(default_factory=list[Step])
    left_out: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])
    warnings: list[str] = field(default_factory=list[str])
    problems: list[str] = field(default_factory=list[str])
    adrs: list[Adr] = field(default_factory=list[Adr])
    relations: list[Relation] = field(default_factory=list[Relation])
    # By key, the text of each file that people wrote.
    texts: dict[str, str] = field(default_factory=dict[str, str], compare=False)
    unreadable: list[str] = field(default_factory=list[str])  # the files, folders and log entries in `problems`

    def refuse(self, path: str, cause: str) -> None:
        self.problems.append(f"{path}: {cause}")
        self.unreadable.append(path)
