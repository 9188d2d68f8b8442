"""Reading JSON Lines of write requests, in memory that does not grow with the file."""

import io
import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from hashlib import blake2b
from typing import Any, BinaryIO, NamedTuple, TextIO

from ..contract import limits
from ..contract.decisions import RecordRequest
from ..contract.parsing import load_object, parse
from ..contract.stages import RUN, stage
from ..contract.writes import WRITES, write_named
from ..domain.errors import LedgerError, Malformed, PayloadTooLarge
from ..domain.keys import derive_key

_FIELDS = {op: frozenset(kind.model_fields) | {"op"} for op, kind in WRITES.items()}
_ASCII_WORD = re.compile("[0-9A-Za-z]")
_TOO_LONG = "the line is longer than 1 MiB; shorten it, and put each request on a line of its own"
_NOT_UTF8 = "it is not UTF-8 text; save the file as UTF-8"
# Receipts are stored for good, so this form may never change.
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


class Line(NamedTuple):
    number: int
    operation: dict[str, Any]  # as ledger.batch takes it, with its `op` and its `receipt`
    unknown: dict[str, Any]  # the fields that were taken out of it
    size: int


class BadLine(NamedTuple):
    number: int
    message: str


class _Read(NamedTuple):
    fields: dict[str, Any]
    size: int
    digest: bytes = b""


def read_jsonl(file: BinaryIO) -> Iterator[Line | BadLine]:
    """Each line that is not blank. Its receipt comes from what it says, and how often that was said."""
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
    try:
        with closing(_Occurrences()) as occurrences:
            for run in _runs(_filled_lines(text)):
                checked = stage(_checked, stage(_decoded, run.values()))
                for number, line in zip(run, stage(_digested, checked), strict=True):
                    if isinstance(line, LedgerError):
                        yield BadLine(number, line.message)
                    else:
                        yield _with_receipt(number, line, occurrences)
    finally:
        if not text.closed:
            text.detach()  # the file is the caller's to close


def _runs(lines: Iterator[tuple[int, str | LedgerError]]) -> Iterator[dict[int, str | LedgerError]]:
    """Lines by their numbers. A long line ends a run, which keeps runs small."""
    run: dict[int, str | LedgerError] = {}
    for number, line in lines:
        run[number] = line
        if len(run) == RUN or isinstance(line, LedgerError) or len(line) > limits.BODY // RUN:
            yield run
            run = {}
    yield run


def _filled_lines(text: TextIO) -> Iterator[tuple[int, str | LedgerError]]:
    is_first = True
    for number, line in enumerate(_lines(text), 1):
        if line is None:
            yield number, PayloadTooLarge(_TOO_LONG)
        elif not (line := line.lstrip("\ufeff").strip()):  # joined files keep their BOMs
            continue
        elif is_first and (reason := _why_not_json_lines(line)):
            yield number, Malformed(reason)
            return
        else:
            yield number, line
        is_first = False


def _lines(text: TextIO) -> Iterator[str | None]:
    """None stands for a line past the limit, which is passed over a piece at a time."""
    while line := text.readline(limits.BODY + 1):
        if len(line) <= limits.BODY or line.endswith("\n"):
            yield line
        else:
            yield None
            while line and not line.endswith("\n"):
                line = text.readline(limits.BODY)


def _why_not_json_lines(first: str) -> str | None:
    """One message for a file of another kind, in place of one for each of its lines."""
    if "\0" in first:
        return _NOT_UTF8
    if first == "{" or first.startswith("["):
        program = "." if first == "{" else ".[]"
        return f"this is not one JSON object a line; if it is a JSON document, `jq -c '{program}'` converts it"
    return None


def _decoded(line: str) -> _Read:
    try:
        size = len(line.encode())
    except UnicodeEncodeError:
        raise Malformed(_NOT_UTF8) from None
    if size > limits.BODY:
        raise PayloadTooLarge(_TOO_LONG)
    return _Read({name: value for name, value in load_object(line).items() if value is not None}, size)


def _checked(line: _Read) -> _Read:
    request = parse(write_named(line.fields.setdefault("op", RecordRequest.op)), line.fields)
    if (
        isinstance(request, RecordRequest)
        and not request.memory_key
        and not (_ASCII_WORD.search(request.category) and _ASCII_WORD.search(request.scenario))
    ):
        derive_key(request.category, request.scenario)  # it refuses texts that give no key
    return line


def _digested(line: _Read) -> _Read:
    return _Read(line.fields, line.size, blake2b(_canonical(line.fields).encode(), digest_size=16).digest())


def _with_receipt(number: int, line: _Read, occurrences: "_Occurrences") -> Line:
    fields = line.fields
    unknown = {name: fields.pop(name) for name in fields.keys() - _FIELDS[fields["op"]]}
    fields["receipt"] = {"slot": f"{line.digest.hex()} {occurrences.count(line.digest)}", "digest": "line"}
    return Line(number, fields, unknown, line.size)


class _Occurrences:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary file, behind a cache of fixed size
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA cache_size = -4000;"
            "CREATE TABLE seen (content BLOB PRIMARY KEY, times INT) WITHOUT ROWID"
        )

    def count(self, content: bytes) -> int:
        """How often it has come, this time included."""
        run = self._database.execute
        if run("INSERT OR IGNORE INTO seen VALUES (?, 1)", (content,)).rowcount:
            return 1
        run("UPDATE seen SET times = times + 1 WHERE content = ?", (content,))
        return run("SELECT times FROM seen WHERE content = ?", (content,)).fetchone()[0]

    def close(self) -> None:
        self._database.close()
