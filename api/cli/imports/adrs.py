"""Importing a folder of ADRs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ....domain.keys import digest
from ....formats.adr import Step, read_adrs
from ....formats.dates import Order
from ....formats.output.terminal import note
from ....repository.config import find_root, read_repository
from ....repository.files.conventions import read_conventions
from ....repository.files.rereading import is_of_same_text, says, was_read_as_ended
from .report import Report
from .sender import Sender
from .steps import Operation, StepsImport, history, send_all

_USUAL_FOLDERS = {"adr", "adrs", "architecture", "decisions", "doc", "docs"}


def _root_of(path: Path) -> Path:
    """Never the current folder, since a file's key must not depend on where the command is run."""
    folder = path if path.is_dir() else path.parent
    named = (f for f in (folder, *folder.parents) if f.name.lower() not in _USUAL_FOLDERS)
    return find_root(folder) or next(named)


def _replacing(stored: dict[str, Any]) -> dict[str, str]:
    """An edited file may go back to an earlier date or stage, which the ledger takes only on purpose."""
    return {"expected_record_id": stored["record_id"]}


class AdrImport(StepsImport):
    def __init__(self, path: Path, repo: str | None, report: Report, order: Order | None = None) -> None:
        repository = read_repository(_root_of(path.resolve()))
        repo = repo or repository.repo or repository.root.name
        known, usual_order = read_conventions(repository)
        folder = read_adrs(path, root=repository.root, repo=repo, known=known, order=order or usual_order)
        note(f"{path}: {len(folder.adrs):,} ADRs of the repo {repo!r}")
        super().__init__(str(path), folder, report)
        if not (folder.adrs or folder.problems):
            report.problem(f"{path}: it holds no ADR; name a folder of ADRs, or another kind of file itself")
        self._files = {adr.key: adr.files for adr in folder.adrs if adr.key in folder.texts}
        self._rules = {adr.key: adr.rules for adr in folder.adrs}
        self._retired = {it.request["memory_key"] for it in folder.steps if it.request["op"] == "memory.delete"}
        self._ended = self._retired | {key for step in folder.steps for key in step.request.get("supersedes", ())}

    def request_for(self, step: Step, sender: Sender) -> Operation | None:
        request, key = step.request, step.request.get("memory_key", "")
        if request["op"] != "decision.record" or key not in self.folder.texts:
            return request
        files, is_latest = self._files[key], True
        for stored in history(sender, key):
            if stored["source_resource_id"] == step.source:
                kept = {"files": files or stored["files"]}
                if stored["redacted"] or not is_of_same_text(stored, request, self.folder.texts[key]):
                    self._retired |= {key} if stored["redacted"] else set()
                    return request | kept | ({} if stored["redacted"] or not is_latest else _replacing(stored))
                return self._mending(stored, request | kept) if is_latest else self._leave(key)
            is_latest = False
        return request | {"files": files}

    def _mending(self, stored: dict[str, Any], request: Operation) -> Operation | None:
        key = request["memory_key"]
        if stored["status"] != "active" and key not in self._ended and not was_read_as_ended(stored):
            return self._leave(key)
        is_same = says(stored, request, apart_from=("alternatives", "files"))
        if is_same and stored["retired_reason"].startswith("The ADR is superseded") and key not in self._retired:
            return {"op": "decision.revert", "memory_key": key, "reason": "Its successor is known", "receipt": None}
        if is_same and stored["status"] != "deleted":
            return {"op": "decision.amend", "memory_key": key, "alternatives": request["alternatives"]}
        return request | {"corrects": True} | _replacing(stored)

    def _leave(self, key: str) -> None:
        """Someone has replaced or retired the decision since, and an unchanged file does not undo that."""
        self._retired.add(key)

    def send(self, sender: Sender, advance: Callable[[int], None]) -> None:
        super().send(sender, advance)
        # Each has a receipt of its own, so that what someone has amended stays until the ADR's own entry changes.
        amendments = [
            {"op": "decision.amend", "memory_key": key, name: value}
            | {"receipt": {"slot": digest(key, name), "digest": digest(*map(str, value))}}
            for name, values in (("files", self._files), ("rules", self._rules))
            for key, value in values.items()
            if value and key not in self._retired
        ]
        for amendment, result in zip(amendments, send_all(sender, amendments), strict=True):
            if result.get("changed") or "detail" in result:
                self.report.take(str(amendment["memory_key"]), result)
