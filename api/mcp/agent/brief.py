"""Making answers brief: only the fields that say something, in the room that the caller has."""

from typing import Any, cast

import orjson

from ..calls import Json

DEFAULT_ROOM, LEAST_ROOM = 3_600, 600
ROW_TEXT = 240

_NEVER_CUT = ("memory_key", "namespace", "proposal_id", "next", "more")
_MOST_IN_A_ROW = 5


def filled(fields: Json) -> Json:
    """False says something, as in `success`."""
    return {name: value for name, value in fields.items() if value is False or value}


def picked(row: Json, *names: str) -> Json:
    return filled({name: row.get(name) for name in names})


def decision(row: Json, *more: str) -> Json:
    said = picked(row, "memory_key", "namespace", "scenario", "outcome", "reasoning", "alternatives", *more)
    unusual = {name: row[name] for name, usual in (("status", "active"), ("stage", "decided")) if row[name] != usual}
    return said | picked(row, "realized_outcome", "success", "in_doubt") | unusual


def excerpts(row: Json) -> Json:
    return _shortened(row, ROW_TEXT, _MOST_IN_A_ROW)


def _shortened(value: Any, length: int, count: int) -> Any:
    if isinstance(value, str):
        return value if len(value) <= length else value[: length - 1].rstrip() + "…"
    if isinstance(value, list):
        items = cast(list[Any], value)
        kept = [_shortened(item, length, count) for item in items[:count]]
        return [*kept, "…"] if items[count:] and isinstance(items[0], str) else kept
    if isinstance(value, dict):
        fields = cast(Json, value).items()
        return {name: item if name in _NEVER_CUT else _shortened(item, length, count) for name, item in fields}
    return value


def _size(answer: Json) -> int:
    return len(orjson.dumps(answer).decode())


def within(room: int, answer: Json, *, can_repeat: bool) -> Json:
    """Long texts are cut first, then rows are dropped from the end, so the most pressing must come first."""
    whole = _size(answer)
    if whole <= room:
        return answer
    remedy = f"Call again with max_chars {whole} for the rest." if can_repeat else "decisis_show reads any key whole."
    answer = answer | {"more": f"Cut to fit. {remedy}"}
    length = room
    while _size(brief := _shortened(answer, length, max(length // 20, _MOST_IN_A_ROW * 4))) > room and length > 100:
        length = length * 9 // 10
    rows = [name for name, value in brief.items() if isinstance(value, list)]
    while _size(brief) > room and rows:
        # Each list keeps its first row for as long as any other has two.
        name = next((name for name in reversed(rows) if brief[name][1:]), rows[-1])
        brief[name].pop()
        if not brief[name]:
            rows.remove(name)
            del brief[name]
    return brief if _size(brief) <= room else picked(brief, "memory_key", "proposal_id", "more")
