"""Asking `decision.check` about more files and lines than one call takes."""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, TypeVar

from ..application.connection import Connection
from ..contract import limits
from .changes import Line
from .config import Repository

Json = dict[str, Any]
T = TypeVar("T")

_CHARACTERS_A_CALL = limits.BODY // 16  # for files and for lines; as JSON, a character takes up to six bytes
_LONGEST_TEXT = 1_000


def ask_check(
    connection: Connection,
    repository: Repository,
    files: Sequence[str],
    action: str,
    lines: Sequence[Line],
    as_of: str | None = None,
) -> Json:
    """One joined answer, in which each row of `texts_against` has the `path`, `line` and `text` that it is about."""
    pieces = [
        line._replace(text=line.text[start : start + _LONGEST_TEXT].replace("\0", " "))
        for line in lines
        for start in range(0, len(line.text), _LONGEST_TEXT)
    ]
    common: Json = {"repo": repository.repo, "as_of": as_of} | ({"also": repository.also} if repository.also else {})
    answers: list[Json] = []
    portions = zip_longest(_portions(files, len), _portions(pieces, lambda it: len(it.path) + len(it.text)))
    for some_files, some_lines in portions:
        asked: Json = {"files": some_files, "action": None if answers else action}
        if some_lines:
            asked["texts"] = [{"text": line.text, "path": line.path} for line in some_lines]
        answer = connection.call("decision.check", **asked, **common)
        for row in answer.setdefault("texts_against", []):
            line = some_lines[int(row.pop("index"))]
            row |= {"path": line.path, "line": line.number, "text": line.text}
        answers.append(answer)
    return _joined(answers)


def objections(answer: Json) -> list[Json]:
    """All that the action and the lines go against, in the shape of `goes_against`."""
    rows: list[Json] = [*answer.get("goes_against", ()), *answer["texts_against"]]
    known = {(row["memory_key"], row["words"]) for row in answer.get("goes_against", ())}
    earlier = (row | {"kind": "rejected", "words": row["alternative"]} for row in answer["rejected_before"])
    return [row for row in earlier if (row["memory_key"], row["words"]) not in known] + rows


def _portions(items: Sequence[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    portion: list[T] = []
    size = 0
    for item in items:
        if len(portion) == limits.LIST or size > _CHARACTERS_A_CALL:
            yield portion
            portion, size = [], 0
        portion.append(item)
        size += size_of(item)
    yield portion


def _joined(answers: list[Json]) -> Json:
    answer, *rest = answers
    governing = {row["record_id"]: row for row in answer["governing"]}
    for more in rest:
        for row in more["governing"]:
            if (known := governing.setdefault(row["record_id"], row)) is not row:
                known["matched_files"] += row["matched_files"]
        answer["texts_against"] += more["texts_against"]
        answer["warnings"] += [warning for warning in more["warnings"] if warning not in answer["warnings"]]
        for flag in ("truncated", "stale"):
            answer[flag] |= more[flag]
    return answer | {"governing": list(governing.values())}
