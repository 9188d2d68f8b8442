"""From events to the graph's rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...domain import keys
from ...domain.events import (
    DecisionRecorded,
    Deleted,
    Event,
    LinkCut,
    Linked,
    OutcomeRealized,
    Reaffirmed,
    Record,
    Superseded,
)
from ...domain.values import CHAIN_RELATIONS
from ...store.database import Row, as_json
from ..lifecycle import Place, as_rows, milestones, places, record_position, redacted_places
from ..view import Tables, View
from .patterns import anchors_of_patterns

_TEXT_COLUMNS = (
    *("decision_maker", "tags", "files", "file_anchors", "source", "why", "source_resource_id"),
    *("outcome", "scenario", "alternatives", "reasoning", "value"),
)

_REACH_MILESTONES = """
UPDATE records r
SET replaced_at = coalesce(r.replaced_at, m.replaced_at), retired_at = coalesce(r.retired_at, m.retired_at),
    deleted_at = coalesce(r.deleted_at, m.deleted_at), outcome_at = coalesce(r.outcome_at, m.outcome_at)
FROM json_to_recordset(%s::json)
    AS m (space uuid, position bigint, replaced_at bigint, retired_at bigint, deleted_at bigint, outcome_at bigint),
    LATERAL (SELECT ctid FROM records WHERE space = m.space AND position = m.position OFFSET 0) found
WHERE r.ctid = found.ctid
"""

# A deleted decision keeps its links, so that a chain still shows what it rested on.
_END_LINKS = """
UPDATE links l SET ended_at = found.ended_at
FROM json_to_recordset(%s::json) AS m (space uuid, position bigint, replaced_at bigint, deleted_at bigint),
    LATERAL (
        SELECT ctid, least(ended_at, m.replaced_at, CASE WHEN NOT by_decision THEN m.deleted_at END) AS ended_at
        FROM links WHERE space = m.space AND position = m.position OFFSET 0
    ) found
WHERE l.ctid = found.ctid AND found.ended_at IS NOT NULL
"""


class GraphView(View):
    name = "graph"
    tables = Path(__file__).with_name("tables.sql").read_text("utf-8")

    def apply(self, tables: Tables, events: Sequence[Event]) -> None:
        marks = milestones(events)
        ends = {place: mark for place, mark in marks.items() if "replaced_at" in mark or "deleted_at" in mark}
        new: dict[str, list[Row]] = defaultdict(list)
        for event in events:
            for table, row in _rows(event, marks):
                new[table].append(row)
        for table, rows in new.items():
            tables.insert(table, rows)
        if marks:
            tables.run(_REACH_MILESTONES, [as_json(as_rows(marks))])
        if ends:
            tables.run(_END_LINKS, [as_json(as_rows(ends))])
        for cut in (event for event in events if isinstance(event, LinkCut)):
            tables.run(
                "UPDATE links SET ended_at = least(ended_at, %s) "
                "WHERE space = %s AND position = %s AND up_key = %s AND relation = %s",
                [cut.position, cut.space, record_position(cut.record_id), cut.from_key, cut.relation],
            )
        if redacted := redacted_places(events):
            blanks = ", ".join(f"{column} = NULL" for column in _TEXT_COLUMNS)
            tables.run(f"UPDATE records SET redacted = true, {blanks} WHERE {places('records')}", [as_json(redacted)])
            tables.run(f"UPDATE remarks SET text = NULL WHERE {places('remarks')}", [as_json(redacted)])


def _rows(event: Event, marks: dict[Place, Row]) -> Iterator[tuple[str, Row]]:
    place: Row = {"space": event.space, "position": event.position}
    match event:
        case Record():
            # Taking its milestones now saves updating a row that this batch has only just written.
            yield "records", _record(event) | place | marks.pop((event.space, event.position), {})
            for ordinal, link in enumerate(_links(event)):
                yield "links", link | place | {"ordinal": ordinal}
        case Superseded() if event.by_key != event.memory_key:
            records = {
                "record": record_position(event.record_id),
                "by_record": record_position(event.by_record_id),
            }
            yield "supersessions", place | records | {"memory_key": event.memory_key, "by_key": event.by_key}
        case OutcomeRealized():
            verdict = {"success": event.success, "verdict": event.verdict}
            yield "remarks", place | _remark(event, event.realized_outcome) | verdict
            for memory in event.credited:
                between = {"memory_id": keys.key_id(event.space, memory), "decision_id": event.stream_id}
                yield "credits", place | between | {"success": event.success}
        case Reaffirmed():
            yield "remarks", place | _remark(event, event.note)
        case Deleted():
            yield "remarks", place | _remark(event, event.reason)
        case _:
            pass


def _record(event: Record) -> Row:
    row = dict(vars(event))
    row |= {"kind": event.kind, "key_id": event.stream_id, "valid_at": row.get("valid_at") or event.at}
    if isinstance(event, DecisionRecorded):
        del row["links"]
        row["folded_category"] = event.category.casefold()
        row["subject_id"] = keys.key_id(event.space, event.subject) if event.subject else None
    if row.get("files"):
        row["file_anchors"] = anchors_of_patterns(event.space, row["files"])
    for column in _TEXT_COLUMNS:
        if not row.get(column):
            row.pop(column, None)
    return row


def _links(event: Record) -> Iterator[Row]:
    if isinstance(event, DecisionRecorded):
        for link in event.links:
            yield _link(event, link.memory_key, link.relation, event.memory_key, link.saw)
    elif isinstance(event, Linked) and event.relation == "derived_from":
        yield _link(event, event.to_key, event.relation, event.from_key, event.to_record_id)
    elif isinstance(event, Linked) and event.relation in CHAIN_RELATIONS:
        yield _link(event, event.from_key, event.relation, event.to_key, event.from_record_id)


def _link(maker: Record, upstream: str, relation: str, downstream: str, saw: str) -> Row:
    return {
        "up_id": keys.key_id(maker.space, upstream),
        "down_id": keys.key_id(maker.space, downstream),
        "up_key": upstream,
        "down_key": downstream,
        "relation": relation,
        "saw": saw,
        "by_decision": maker.kind == "decision",
    }


def _remark(event: Event, text: str) -> Row:
    record = record_position(event.record_id)
    return {"record": record, "at": event.at, "type": event.topic, "agent": event.agent, "text": text or None}
