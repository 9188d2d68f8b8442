"""One key: its latest record with what that rests on, and its earlier ones."""

from collections import defaultdict
from collections.abc import Sequence

from ...contract.lookups import GetAnswer, HistoryAnswer, HistoryRequest
from ...contract.memories import MemoryGetAnswer, MemoryHistoryAnswer, MemoryHistoryRequest
from ...contract.rows import PremiseRow, RecordRow
from ...domain.errors import NotFound, Unavailable
from ...domain.keys import decision_key
from ...store.database import Row, as_json
from ..budget import Budget
from ..cursors import next_cursor, resume
from ..engine.reading import Reading
from ..lifecycle import holds
from . import records

_MOST_PREMISES = 2_000
_REMARKS_A_FETCH = 100


def decision(reading: Reading, key: str) -> Row:
    record = next(records.by_keys(reading, [decision_key(key)]), None)
    if record is None and reading.stale:
        raise Unavailable(f"the views are behind, so it is not yet known whether {key} exists; try again shortly")
    if record is None:
        raise NotFound(f"memory_key {key} is no decision in this namespace; decision.list shows those there are")
    return record


def get(reading: Reading, key: str) -> GetAnswer:
    record, budget = decision(reading, key), Budget()
    budget.admits(record)
    rests_on = premises(reading, record["memory_key"], budget)
    truncated = budget.spent or len(rests_on) > _MOST_PREMISES
    return GetAnswer(decision=records.decision_row(record), premises=rests_on[:_MOST_PREMISES], truncated=truncated)


def premises(reading: Reading, key: str, budget: Budget | None = None) -> list[PremiseRow]:
    """What a key rests on, in the order in which it was named, each once."""
    links: dict[str, Row] = {}
    for link in reading.rows(
        f"SELECT up_key, relation, saw FROM {{graph}}.links l WHERE down_id = %(id)s AND {holds('l', 'ended_at')} "
        f"ORDER BY position, ordinal LIMIT {_MOST_PREMISES + 1}",
        id=reading.key_id(key),
    ):
        links.setdefault(link["up_key"], link)
    return [_premise(record, links[record["memory_key"]]) for record in records.by_keys(reading, list(links), budget)]


def _premise(record: Row, link: Row) -> PremiseRow:
    shown = {
        "relation": link["relation"],
        "type": record["memory_type"] or record["relation"] or "decision",
        "content": record["value"] or record["reasoning"],
        "from_key": record["from_key"] or "",
        "to_key": record["to_key"] or "",
        "changed": record["record_id"] != link["saw"],
    }
    return PremiseRow.model_validate(record | shown)


def decision_history(reading: Reading, request: HistoryRequest) -> HistoryAnswer:
    before = resume(reading, request.cursor)
    key = decision(reading, request.memory_key)["memory_key"]
    positions = _versions(reading, key, before, request.limit + 1)
    links = _own_links(reading, positions[: request.limit])
    budget, rows, truncated = Budget(), list[RecordRow](), False
    for record in records.by_positions(reading, positions[: request.limit], budget):
        made = {"evidence": record["record_id"], "confidence": record["confidence"] or 1.0}
        record["links"] = [link | made for link in links[record["position"]]]
        budget.admits(record["links"])
        record |= _remarks(reading, record, budget)
        if budget.spent and rows:
            break
        truncated = budget.spent
        rows.append(RecordRow.model_validate(record))
    cursor = next_cursor(reading, rows[-1].position) if len(rows) < len(positions) else None
    return HistoryAnswer(memory_key=key, records=rows, next_cursor=cursor, truncated=truncated)


def _versions(reading: Reading, key: str, before: int | None, limit: int) -> list[int]:
    return reading.value(
        "SELECT ARRAY(SELECT position FROM {graph}.records WHERE key_id = %(id)s AND position <= %(last)s "
        f"ORDER BY position DESC LIMIT {limit})",
        id=reading.key_id(key),
        last=reading.position if before is None else min(before - 1, reading.position),
    )


def _own_links(reading: Reading, positions: Sequence[int]) -> dict[int, list[Row]]:
    links: dict[int, list[Row]] = defaultdict(list)
    for link in reading.rows(
        "SELECT l.* FROM json_array_elements_text(%(positions)s::json) AS wanted, LATERAL ("
        "SELECT position, up_key AS memory_key, relation, saw FROM {graph}.links "
        "WHERE space = %(space)s AND position = wanted::bigint ORDER BY ordinal) l",
        positions=as_json(positions),
    ):
        links[link["position"]].append(link)
    return links


def _remarks(reading: Reading, record: Row, budget: Budget) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {"outcomes": [], "reaffirmations": []}
    after = 0
    while True:
        page = reading.rows(
            "SELECT position, at, type, agent, success, coalesce(text, '') AS text FROM {graph}.remarks "
            "WHERE space = %(space)s AND record = %(record)s AND type <> 'Deleted' "
            f"AND position + 0 > %(after)s AND position + 0 <= %(at)s ORDER BY position + 0 LIMIT {_REMARKS_A_FETCH}",
            record=record["position"],
            after=after,
        )
        for remark in page:
            if not budget.admits(remark):
                return found
            if remark["type"] == "OutcomeRealized":
                found["outcomes"].append(remark | {"realized_outcome": remark["text"]})
            else:
                found["reaffirmations"].append(remark | {"note": remark["text"]})
        if len(page) < _REMARKS_A_FETCH:
            return found
        after = page[-1]["position"]


def memory(reading: Reading, key: str) -> MemoryGetAnswer:
    record = records.resolve(reading, key)
    if record is None:
        return MemoryGetAnswer(found=False, memory_key=key)
    if record["status"] == "deleted":
        return MemoryGetAnswer(
            found=False, memory_key=record["memory_key"], version=record["version"], status="deleted"
        )
    [credit] = reading.rows(
        "SELECT count(*) FILTER (WHERE success) AS credited, count(*) FILTER (WHERE NOT success) AS marked FROM ("
        "SELECT DISTINCT ON (decision_id) success FROM {graph}.credits WHERE memory_id = %(id)s AND position <= %(at)s "
        "ORDER BY decision_id DESC, position DESC) latest",
        id=reading.key_id(record["memory_key"]),
    )
    return MemoryGetAnswer.model_validate(vars(records.memory_row(record)) | credit | {"found": True})


def memory_history(reading: Reading, request: MemoryHistoryRequest) -> MemoryHistoryAnswer:
    before = resume(reading, request.cursor)
    newest = records.resolve(reading, request.memory_key)
    positions = _versions(reading, newest["memory_key"], before, request.limit + 1) if newest else []
    rows = [records.memory_row(row) for row in records.by_positions(reading, positions[: request.limit], Budget())]
    cursor = next_cursor(reading, rows[-1].position) if len(rows) < len(positions) else None
    return MemoryHistoryAnswer(rows=rows, next_cursor=cursor)
