"""Importing the decisions that a Git history states."""

from pathlib import Path

from ....formats.adr import Step
from ....formats.commits import read_history
from ....formats.output.terminal import note
from ....repository.config import find_root, read_repository
from .report import Report
from .sender import Sender
from .steps import Operation, StepsImport


class HistoryImport(StepsImport):
    def __init__(self, path: Path, repo: str | None, report: Report) -> None:
        repository = read_repository(find_root(path.resolve()) or path.resolve())
        history = read_history(repository.root, repo or repository.repo or repository.root.name)
        super().__init__(str(path), history, report)
        if not (history.adrs or history.problems):
            note(f"{repository.root}: no commit has a `Decision:` trailer, and no revert gives a reason")

    def request_for(self, step: Step, sender: Sender) -> Operation | None:
        """Each step runs once, though a rebase gives its commit another hash."""
        return step.request | {"receipt": {"slot": step.slot, "digest": "commit"}}
