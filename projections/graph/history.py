"""One key: its latest record with what that rests on, and its earlier ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ...contract.lookups import GetAnswer, HistoryAnswer, HistoryRequest
from ...contract.memories import MemoryGetAnswer, MemoryHistoryAnswer, MemoryHistoryRequest
from ...contract.rows import PremiseRow, RecordRow
from ...domain.errors import NotFound, Unavailable
from ...domain.keys import decision_key
from ...domain.memories import value_digest
from ...domain.ownership import may_see_sql
from ...store.database import Row, as_json
from ..budget import Budget
from ..cursors import next_cursor, resume
from ..engine.read_context import ReadContext
from ..lifecycle import holds
from . import records

_MOST_PREMISES = 2_000
_REMARKS_A_FETCH = 100


def decision(context: ReadContext, key: str) -> Row:
    record = next(records.by_keys(context, [decision_key(key)]), None)
    if record is None and context.stale:
        raise Unavailable(f"the views are behind, so it is not yet known whether {key} exists; try again shortly")
    if record is None:
        raise NotFound(f"memory_key {key} is no decision in this namespace; decision.list shows those there are")
    return record


def get(context: ReadContext, key: str) -> GetAnswer:
    record, budget = decision(context, key), Budget()
    budget.admits(record)
    rests_on = premises(context, record["memory_key"], budget)
    truncated = budget.spent or len(rests_on) > _MOST_PREMISES
    return GetAnswer(decision=records.decision_row(record), premises=rests_on[:_MOST_PREMISES], truncated=truncated)


def premises(context: ReadContext, key: str, budget: Budget | None = None) -> list[PremiseRow]:
    """What a key rests on, in the order in which it was named, each once."""
    links: dict[str, Row] = {}
    for link in context.rows(
        "SELECT up_key, relation, (SELECT origin FROM {graph}.records "
        "    WHERE space = l.space AND position = l.saw_position) AS saw_origin "
        f"FROM {{graph}}.links l WHERE down_id = %(id)s AND {holds('l', 'ended_at')} "
        f"ORDER BY position, ordinal LIMIT {_MOST_PREMISES + 1}",
        id=context.key_id(key),
    ):
        links.setdefault(link["up_key"], link)
    return [_premise(record, links[record["memory_key"]]) for record in records.by_keys(context, list(links), budget)]


def _premise(record: Row, link: Row) -> PremiseRow:
    shown = {
        "relation": link["relation"],
        "type": record["memory_type"] or record["relation"] or "decision",
        "content": record["value"] or record["reasoning"],
        "from_key": record["from_key"] or "",
        "to_key": record["to_key"] or "",
        "changed": record["origin"] != link["saw_origin"],
    }
    return PremiseRow.model_validate(record | shown)


def decision_history(context: ReadContext, request: HistoryRequest) -> HistoryAnswer:
    before = resume(context, request.cursor)
    key = decision(context, request.memory_key)["memory_key"]
    positions = _versions(context, key, before, request.limit + 1)
    links = _own_links(context, positions[: request.limit])
    budget, rows, truncated = Budget(), list[RecordRow](), False
    for record in records.by_positions(context, positions[: request.limit], budget):
        made = {"evidence": record["record_id"], "confidence": record["confidence"] or 1.0}
        record["links"] = [link | made for link in links[record["position"]]]
        budget.admits(record["links"])
        record |= _remarks(context, record, budget)
        record["amendments"] = list(takewhile(budget.admits, _amendments(context, record)))
        if budget.spent and rows:
            break
        truncated = budget.spent
        rows.append(RecordRow.model_validate(record))
    cursor = next_cursor(context, rows[-1].position) if len(rows) < len(positions) else None
    return HistoryAnswer(memory_key=key, records=rows, next_cursor=cursor, truncated=truncated)


def _versions(context: ReadContext, key: str, before: int | None, limit: int) -> list[int]:
    return context.value(
        "SELECT ARRAY(SELECT position FROM {graph}.records r WHERE key_id = %(id)s AND position <= %(last)s "
        f"AND {may_see_sql('r')} ORDER BY position DESC LIMIT {limit})",
        id=context.key_id(key),
        last=context.position if before is None else min(before - 1, context.position),
    )


def _own_links(context: ReadContext, positions: Sequence[int]) -> dict[int, list[Row]]:
    links: dict[int, list[Row]] = defaultdict(list)
    for link in context.rows(
        "SELECT l.* FROM json_array_elements_text(%(positions)s::json) AS wanted, LATERAL ("
        "SELECT position, up_key AS memory_key, relation, saw FROM {graph}.links "
        "WHERE space = %(space)s AND position = wanted::bigint ORDER BY ordinal) l",
        positions=as_json(positions),
    ):
        links[link["position"]].append(link)
    return links


def _remarks(context: ReadContext, record: Row, budget: Budget) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {"outcomes": [], "reaffirmations": [], "settled_conflicts": []}
    after = 0
    while True:
        page = context.rows(
            "SELECT position, at, type, agent, success, coalesce(text, '') AS text, "
            "confirmed, other_key, other_record_id, token_name, "
            "coalesce(trace_id, '') AS trace_id, coalesce(metrics, jsonb_build_object()) AS metrics "
            "FROM {graph}.remarks "
            "WHERE space = %(space)s AND record = %(record)s AND type NOT IN ('Deleted', 'RevertExplained') "
            f"AND position + 0 > %(after)s AND position + 0 <= %(last)s ORDER BY position + 0 LIMIT {_REMARKS_A_FETCH}",
            record=record["origin"],
            last=min(context.position, record["restated_at"] or context.position),
            after=after,
        )
        for remark in page:
            if not budget.admits(remark):
                return found
            if remark["type"] == "OutcomeRealized":
                found["outcomes"].append(remark | {"realized_outcome": remark["text"]})
            elif remark["type"] == "ConflictSettled":
                found["settled_conflicts"].append(remark | {"reason": remark["text"], "token": remark["token_name"]})
            else:
                found["reaffirmations"].append(remark | {"note": remark["text"]})
        if len(page) < _REMARKS_A_FETCH:
            return found
        after = page[-1]["position"]


def _amendments(context: ReadContext, record: Row) -> Iterator[Row]:
    after = record["position"]
    while record["amended"] and (
        page := context.rows(
            "SELECT * FROM {graph}.revisions WHERE space = %(space)s AND record = %(record)s "
            f"AND position > %(after)s AND position <= %(at)s ORDER BY position LIMIT {_REMARKS_A_FETCH}",
            record=record["position"],
            after=after,
        )
    ):
        for row in page:
            changes: Row = {name: row[name] or (None if name == "review_by" else []) for name in row["changed"]}
            yield {"changes": changes, "agent": row["agent"], "at": row["at"], "position": row["position"]}
        after = page[-1]["position"]


def memory(context: ReadContext, key: str) -> MemoryGetAnswer:
    record = records.resolve(context, key)
    if record is None:
        return MemoryGetAnswer(found=False, memory_key=key)
    if record["status"] == "deleted":
        return MemoryGetAnswer(
            found=False, memory_key=record["memory_key"], version=record["version"], status="deleted"
        )
    [credit] = context.rows(
        "SELECT count(*) FILTER (WHERE success) AS credited, count(*) FILTER (WHERE NOT success) AS marked FROM ("
        "SELECT DISTINCT ON (decision_id) success FROM {graph}.used_memories u "
        "JOIN {graph}.credits c ON c.space = u.space AND c.list = u.position "
        "WHERE memory_id = %(id)s AND c.position <= %(at)s ORDER BY decision_id DESC, c.position DESC) latest",
        id=context.key_id(record["memory_key"]),
    )
    own = {"found": True, "content_sha256": value_digest(record["value"]) if record["value"] else ""}
    return MemoryGetAnswer.model_validate(vars(records.memory_row(record)) | credit | own)


def memory_history(context: ReadContext, request: MemoryHistoryRequest) -> MemoryHistoryAnswer:
    before = resume(context, request.cursor)
    newest = records.resolve(context, request.memory_key)
    positions = _versions(context, newest["memory_key"], before, request.limit + 1) if newest else []
    rows = [records.memory_row(row) for row in records.by_positions(context, positions[: request.limit], Budget())]
    cursor = next_cursor(context, rows[-1].position) if len(rows) < len(positions) else None
    return MemoryHistoryAnswer(rows=rows, next_cursor=cursor)
