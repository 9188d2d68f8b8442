"""Importing a folder of ADRs."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ....domain.errors import NotFound
from ....domain.keys import digest
from ....formats.adr import Step, read_adrs
from ..connection import pages
from ..repository import find_root, read_repository
from ..terminal import note
from .report import Report, kind_of
from .sender import Sender, Space, is_full

_USUAL_FOLDERS = {"adr", "adrs", "architecture", "decisions", "doc", "docs"}
_TEXTS = ("scenario", "reasoning", "outcome")


def _root_of(path: Path) -> Path:
    """Never the current folder, since a file's key must not depend on where the command is run."""
    folder = path if path.is_dir() else path.parent
    named = (f for f in (folder, *folder.parents) if f.name.lower() not in _USUAL_FOLDERS)
    return find_root(folder) or next(named)


class AdrImport:
    def __init__(self, path: Path, repo: str | None, report: Report) -> None:
        root = _root_of(path.resolve())
        repo = repo or read_repository(root).repo or root.name
        self.name = str(path)
        self.folder = read_adrs(path, root=root, repo=repo)
        self.ops = Counter[str](step.request["op"] for step in self.folder.steps)
        self.spaces = {Space()}
        self._report = report
        self._results: dict[str, dict[str, Any]] = {}
        self._steps = {step.slot: step for step in self.folder.steps}

        note(f"{path}: {len(self.folder.adrs):,} ADRs of the repo {repo!r}")
        for file, reason in self.folder.left_out:
            note(f"left out: {file}: {reason}")
        for warning in self.folder.warnings:
            note(f"warning: {warning}")
        for problem in self.folder.problems:
            report.problem(problem)
        if not (self.folder.adrs or self.folder.problems):
            report.problem(f"{path}: it holds no ADR; name a folder of ADRs, or a JSON Lines file itself")

    def send(self, sender: Sender, advance: Callable[[int], None]) -> None:
        waiting: dict[str, dict[str, Any]] = {}
        size = 0

        def flush() -> None:
            nonlocal size
            if waiting:
                results = sender.prepare(Space(), list(waiting.values()))()
                for slot, result in zip(waiting, results, strict=True):
                    self._take(self._steps[slot], result)
            waiting.clear()
            size = 0

        for step in self.folder.steps:
            if is_full(len(waiting), size) or not waiting.keys().isdisjoint(step.follows):
                flush()
            said = json.dumps(step.request, sort_keys=True)
            operation = step.request | {"receipt": {"slot": step.slot, "digest": digest(said, step.revision)}}
            if step.request["op"] == "decision.outcome":
                record = self._results[step.follows[0]]
                if "detail" in record:  # it must not land on some other record
                    self._take(step, record)
                    continue
                operation["record_id"] = record.get("record_id") or self._earlier_record_id(sender, step)
            if any(kind_of(self._results[slot]) in ("recorded", "unchanged") for slot in step.follows):
                flush()
                self._take(step, _run_anyway(sender, operation))
            else:
                waiting[step.slot] = operation
                size += len(said)
        flush()
        advance(len(self.folder.steps))

    def _take(self, step: Step, result: dict[str, Any]) -> None:
        self._results[step.slot] = result
        # A new record supersedes by itself, which leaves its own step nothing to do, or to tell.
        if result.get("superseded") != []:
            self._report.take(step.source, result)

    def _earlier_record_id(self, sender: Sender, step: Step) -> str | None:
        """The record that an earlier import made of this file."""
        said = self._steps[step.follows[0]].request
        try:
            for page in pages(sender.connection, "decision.history", memory_key=said["memory_key"]):
                for record in page["records"]:
                    if all(record[name] == said[name] for name in _TEXTS):
                        return record["record_id"]
        except NotFound:
            pass  # the outcome is then refused, and named with its file
        return None


def _run_anyway(sender: Sender, operation: dict[str, Any]) -> dict[str, Any]:
    """With its receipt first, so that the slot ends up holding it either way."""
    [result] = sender.prepare(Space(), [operation])()
    if result.get("already_imported"):
        [result] = sender.prepare(Space(), [operation | {"receipt": None}])()
    return result
