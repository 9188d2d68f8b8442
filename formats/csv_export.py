"""Decisions as CSV that a spreadsheet opens safely, and that `decisis import` reads back."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson

from ..domain.tags import own_tags

COLUMNS = (
    *("memory_key", "record_id", "version", "status", "stage", "category", "scenario", "outcome", "reasoning"),
    *("alternatives", "confidence", "decision_maker", "agent", "user_id", "subject", "one_off", "attributes"),
    *("valid_at", "made_at", "review_by", "realized_outcome", "success", "metrics", "supersedes", "superseded_by"),
    *("tags", "files", "repo", "grade", "producer", "source", "state", "why", "run_id", "trace_id"),
    *("retired_reason", "redacted", "position"),
)

# Spreadsheets skip leading blanks, and some take the full-width signs. An apostrophe is guarded so that it survives.
_RISKY = re.compile(r"[\t\r\n']|[\s\x00-\x1f\u200b\ufeff]*[-=+@＝＋－＠]")


def guard(text: str) -> str:
    return "'" + text if _RISKY.match(text) else text


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell, 1) else cell


def heading() -> bytes:
    """Without the byte-order mark, Excel reads the file in the system's code page."""
    return "\ufeff".encode() + _lines([COLUMNS])


def rows(decisions: Iterable[Mapping[str, Any]]) -> bytes:
    """Takes the rows of decision.list."""
    return _lines(map(_cells, decisions))


def _cells(decision: Mapping[str, Any]) -> list[str]:
    own = {"agent": decision["recorded_by"]["agent"], "tags": own_tags(decision["tags"], decision["category"])}
    return [guard(_text(own[name] if name in own else decision.get(name))) for name in COLUMNS]


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    return "" if value in (None, (), [], {}) else orjson.dumps(value).decode()


def _lines(table: Iterable[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(table)
    return text.getvalue().encode()
