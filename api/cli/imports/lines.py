"""Importing JSON Lines. What was checked is kept on disk, so exactly that is sent, even from a pipe."""

import marshal
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO

from ....contract.unknown_fields import ignored_fields
from ....contract.writes import WRITES
from ....formats.jsonl import BadLine, Line, read_jsonl
from ....formats.output.terminal import note
from ..output.answers import unknown_field
from .report import Report
from .sender import Results, Sender, Space, is_full

_MOST_UNKNOWN_FIELDS = 200


class LinesImport:
    def __init__(self, name: str, spool: BinaryIO, report: Report) -> None:
        """Several imports may share a spool, if each is checked before the next."""
        self.name = name
        self.ops: Counter[str] = Counter()
        self.spaces: set[Space] = set()
        self._spool, self._report = spool, report
        self._start, self._batches = spool.tell(), 0
        self._unknown: set[str] = set()

    def check(self, file: BinaryIO, repo: str, advance: Callable[[int], None]) -> None:
        # Order matters only within a namespace, so lines that alternate between two still fill batches.
        waiting: dict[Space, list[Line]] = {}
        count = size = 0
        for line in read_jsonl(file):
            if isinstance(line, BadLine):
                self._report.invalid(f"{self.name}:{line.number}: {line.message}")
                continue
            operation = line.operation
            if not line.unknown.keys() <= self._unknown:
                self._name_ignored_fields(line)
            if repo and operation.get("files"):
                operation.setdefault("repo", repo)
            space = Space(operation.pop("org", ""), operation.pop("namespace", ""))
            if is_full(count, size) or (space not in waiting and any(map(space.may_be, waiting))):
                self._keep(waiting)
                advance(count)
                waiting, count, size = {}, 0, 0
            waiting.setdefault(space, []).append(line)
            count, size = count + 1, size + line.size
        self._keep(waiting)

    def _name_ignored_fields(self, line: Line) -> None:
        if len(self._unknown) > _MOST_UNKNOWN_FIELDS:
            return
        warning = f"warning: {self.name}:{line.number}:"
        notes = ignored_fields(WRITES[line.operation["op"]], line.unknown)
        for name in sorted(line.unknown.keys() - self._unknown):
            self._unknown.add(name)
            if len(self._unknown) > _MOST_UNKNOWN_FIELDS:
                note(f"{warning} still more unknown fields are ignored")
                return
            if name in notes.get("ignored_args", ()):
                note(f"{warning} {unknown_field(name, notes['did_you_mean'].get(name))}")

    def _keep(self, batches: dict[Space, list[Line]]) -> None:
        if self._report.problems:
            return
        for space, lines in batches.items():
            self.spaces.add(space)
            self.ops.update(line.operation["op"] for line in lines)
            kept = marshal.dumps((tuple(space), [line.number for line in lines], [line.operation for line in lines]))
            self._spool.write(len(kept).to_bytes(4) + kept)
            self._batches += 1

    def _kept(self) -> Iterator[tuple[tuple[str, str], list[int], list[dict[str, Any]]]]:
        self._spool.seek(self._start)
        for _ in range(self._batches):
            yield marshal.loads(self._spool.read(int.from_bytes(self._spool.read(4))))

    def send(self, sender: Sender, advance: Callable[[int], None]) -> None:
        def write(numbers: list[int], prepared: Callable[[], Results]) -> None:
            for number, result in zip(numbers, prepared(), strict=True):
                self._report.take(f"{self.name}:{number}", result)
            advance(len(numbers))

        with ThreadPoolExecutor(1, "import") as thread:
            writing: Future[None] | None = None
            for space, numbers, operations in self._kept():
                prepared = sender.prepare(Space(*space), operations)
                if writing:
                    writing.result()  # a batch must not start unless the one before has ended well
                writing = thread.submit(write, numbers, prepared)
            if writing:
                writing.result()
