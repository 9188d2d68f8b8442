"""Running the planned steps of an import: those of ADRs, of a decision log or of a Git history."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ....application.connection import pages
from ....domain.errors import NotFound
from ....domain.keys import digest
from ....formats.adr import AdrFolder, Step
from ....formats.output.terminal import note
from .report import Report
from .sender import Sender, Space, is_full

Operation = dict[str, Any]

ALREADY_IMPORTED = {"already_imported": True}
_TEXTS = ("scenario", "reasoning", "outcome")
# Each phase needs the results of those before it.
_PHASES = (
    ("decision.record", "decision.propose"),
    ("decision.outcome", "memory.link"),
    ("decision.supersede",),
    ("memory.delete",),
)


class StepsImport:
    def __init__(self, name: str, folder: AdrFolder, report: Report) -> None:
        self.name, self.folder, self.report = name, folder, report
        self.ops = Counter[str](step.request["op"] for step in folder.steps)
        self.spaces = {Space()}
        self._results: dict[str, dict[str, Any]] = {}
        self._steps = {step.slot: step for step in folder.steps}
        for file, reason in folder.left_out:
            note(f"left out: {file}: {reason}")
        for warning in folder.warnings:
            note(f"warning: {warning}")
        for problem in folder.problems:
            (report.invalid if folder.adrs or report.skips_invalid else report.problem)(problem)

    def request_for(self, step: Step, sender: Sender) -> Operation | None:
        """What to send for the step, or None if the ledger needs nothing. It may name its own receipt."""
        return step.request

    def send(self, sender: Sender, advance: Callable[[int], None]) -> None:
        for ops in _PHASES:
            steps = [step for step in self.folder.steps if step.request["op"] in ops]
            due = [(step, operation) for step in steps if (operation := self._operation(step, sender))]
            for (step, operation), result in zip(due, send_all(sender, [it for _, it in due]), strict=True):
                self._take(step, self._finished(step, operation, result, sender))
                advance(1)

    def _operation(self, step: Step, sender: Sender) -> Operation | None:
        request = self.request_for(step, sender)
        if request is None:
            return self._take(step, ALREADY_IMPORTED)
        if request["op"] == "decision.outcome":
            record = self._results[step.follows[0]]
            if "detail" in record:  # it must not land on some other record
                return self._take(step, record)
            request = request | {"record_id": record.get("record_id") or self._earlier_record_id(sender, step)}
        said = json.dumps(step.request, sort_keys=True)
        return {"receipt": {"slot": step.slot, "digest": digest(said, step.revision)}} | request

    def _finished(self, step: Step, operation: Operation, result: dict[str, Any], sender: Sender) -> dict[str, Any]:
        """A receipt does not count once a new record has undone the step."""
        follows_new_record = any(self._results[slot].get("created") for slot in step.follows)
        if result.get("already_imported") and follows_new_record:
            operation = operation | {"receipt": None}
            [result] = send_all(sender, [operation])
        if operation["op"] == "memory.link" and result.get("status") == 404:
            # Only decisions in force can be linked. Two old records were linked before one of them ended.
            if follows_new_record:
                note(
                    f"warning: {step.source}: {operation['from_key']} or {operation['to_key']} is no longer in force, "
                    "so the two are not linked"
                )
            return ALREADY_IMPORTED
        for request in step.otherwise:
            if result.get("status") == 409:
                [result] = send_all(sender, [request | {"receipt": operation["receipt"]}])
        return result

    def _take(self, step: Step, result: dict[str, Any]) -> None:
        self._results[step.slot] = result
        # A new record supersedes by itself, which leaves its own step nothing to do, or to tell.
        if result.get("superseded") != []:
            self.report.take(step.source, result)

    def _earlier_record_id(self, sender: Sender, step: Step) -> str | None:
        """The record that an earlier import made of this file. Without one the outcome is refused, and named."""
        said = self._steps[step.follows[0]].request
        records = history(sender, said["memory_key"])
        return next((it["record_id"] for it in records if all(it[name] == said[name] for name in _TEXTS)), None)


def send_all(sender: Sender, operations: list[Operation]) -> Iterator[dict[str, Any]]:
    start = size = 0
    for end, operation in enumerate(operations, 1):
        size += len(json.dumps(operation))
        if is_full(end - start, size) or end == len(operations):
            yield from sender.prepare(Space(), operations[start:end])()
            start, size = end, 0


def history(sender: Sender, key: str) -> Iterator[dict[str, Any]]:
    """The key's records, newest first."""
    try:
        for page in pages(sender.connection, "decision.history", memory_key=key, limit=20):
            yield from page["records"]
    except NotFound:
        return
