"""What reading a folder of ADRs yields."""

from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["accepted", "proposed", "rejected", "deprecated", "superseded", "unclear", "unstated"]
RelationKind = Literal["supersedes", "amends"]


class UnreadableAdr(ValueError):
    """A file cannot be imported as it is. The message gives the cause and the remedy."""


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


@dataclass(frozen=True)
class AdrFolder:
    steps: list[Step] = field(default_factory=list[Step])
    left_out: list[tuple[str, str]] = field(default_factory=list[tuple[str, str]])
    warnings: list[str] = field(default_factory=list[str])
    problems: list[str] = field(default_factory=list[str])
    adrs: list[Adr] = field(default_factory=list[Adr])
    relations: list[Relation] = field(default_factory=list[Relation])
