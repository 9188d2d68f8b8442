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
from ..contract.base import Request
from ..contract.decisions import OutcomeRequest, ReaffirmRequest, RecordRequest, SupersedeRequest
from ..contract.memories import (
    DeleteRequest,
    LinkRequest,
    MemorySetRequest,
    RunBeginRequest,
    RunCompleteRequest,
)
from ..contract.parsing import load_object, parse
from ..domain.errors import LedgerError, Malformed, PayloadTooLarge, Problem, ValidationFailed
from ..domain.keys import derive_key

WRITES: dict[str, type[Request[Any]]] = {
    kind.op: kind
    for kind in (
        RecordRequest,
        OutcomeRequest,
        SupersedeRequest,
        ReaffirmRequest,
        MemorySetRequest,
        LinkRequest,
        DeleteRequest,
        RunBeginRequest,
        RunCompleteRequest,
    )
}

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


def read_jsonl(file: BinaryIO) -> Iterator[Line | BadLine]:
    """Each line that is not blank. Its receipt comes from what it says, and how often that was said."""
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
    try:
        with closing(_Occurrences()) as occurrences:
            is_first = True
            for number, line in enumerate(_lines(text), 1):
                if line is None:
                    yield BadLine(number, _TOO_LONG)
                elif not (line := line.lstrip("\ufeff").strip()):  # joined files keep their BOMs
                    continue
                elif is_first and (reason := _why_not_json_lines(line)):
                    yield BadLine(number, reason)
                    return
                else:
                    try:
                        yield _read_line(number, line, occurrences)
                    except LedgerError as refusal:
                        yield BadLine(number, refusal.message)
                is_first = False
    finally:
        if not text.closed:
            text.detach()  # the file is the caller's to close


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


def _read_line(number: int, line: str, occurrences: "_Occurrences") -> Line:
    try:
        size = len(line.encode())
    except UnicodeEncodeError:
        raise Malformed(_NOT_UTF8) from None
    if size > limits.BODY:
        raise PayloadTooLarge(_TOO_LONG)
    fields = {name: value for name, value in load_object(line).items() if value is not None}
    op = fields.setdefault("op", RecordRequest.op)
    if not isinstance(op, str) or op not in WRITES:
        raise ValidationFailed.of([Problem("op", f"must be one of {', '.join(WRITES)}")])
    request = parse(WRITES[op], fields)
    if (
        isinstance(request, RecordRequest)
        and not request.memory_key
        and not (_ASCII_WORD.search(request.category) and _ASCII_WORD.search(request.scenario))
    ):
        derive_key(request.category, request.scenario)  # it refuses texts that give no key

    content = blake2b(_canonical(fields).encode(), digest_size=16).digest()
    unknown = {name: fields.pop(name) for name in fields.keys() - _FIELDS[op]}
    fields["receipt"] = {"slot": f"{content.hex()} {occurrences.count(content)}", "digest": "line"}
    return Line(number, fields, unknown, size)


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
