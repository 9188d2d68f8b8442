"""The graph view: it adds each event's rows, and updates those that an event changes."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ...domain.events import AMENDABLE, FREE_TEXT, Amended, DecisionRecorded, Event, LinkCut, ProposalClosed
from ...domain.values import NOBODY
from ...store.database import Row, as_json
from ..lifecycle import as_rows, milestones, places, record_position, redacted_places
from ..view import Tables, View
from .records import sets
from .rows import TEXT_COLUMNS, rows_of

_REACH_MILESTONES = """
UPDATE records r
SET replaced_at = coalesce(r.replaced_at, m.replaced_at), retired_at = coalesce(r.retired_at, m.retired_at),
    deleted_at = coalesce(r.deleted_at, m.deleted_at), outcome_at = coalesce(r.outcome_at, m.outcome_at),
    overridden_at = coalesce(r.overridden_at, m.overridden_at)
FROM json_to_recordset(%s::json) AS m (
        space uuid, position bigint, replaced_at bigint, retired_at bigint, deleted_at bigint, outcome_at bigint,
        overridden_at bigint
    ), LATERAL (SELECT ctid FROM records WHERE space = m.space AND position = m.position OFFSET 0) found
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

_RESTATE = """
UPDATE records SET restated_at = %(new)s WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM records WHERE space = %(space)s AND position = %(origin)s AND restated_at IS NULL
    UNION ALL SELECT ctid FROM records
    WHERE space = %(space)s AND origin = %(origin)s AND origin <> position AND restated_at IS NULL
        AND position + 0 < %(new)s
))
"""
_ORIGIN = "(SELECT origin FROM records WHERE space = remarks.space AND position = remarks.record)"
_FILE_UNDER_ORIGIN = f"UPDATE remarks SET record = {_ORIGIN} WHERE {places('remarks')} AND record <> {_ORIGIN}"

_REVISED = ", ".join([*AMENDABLE, "file_anchors", "folded_tags"])
_KEEP_FIRST_REVISION = f"""
INSERT INTO revisions (space, position, record, at, agent, redacted, changed, {_REVISED})
SELECT space, position, position, at, agent, redacted, ARRAY{list(AMENDABLE)}, {_REVISED}
FROM records WHERE {places("records")} AND amended_at IS NULL
"""

_REVISIONS = "FROM revisions v WHERE v.space = records.space AND v.record = records.position"
_LATEST_REVISIONS = ", ".join(
    f"{name} = (SELECT {name} {_REVISIONS} AND {sets(name)} ORDER BY position DESC LIMIT 1)"
    for name in (*AMENDABLE, "folded_tags")
)
_REVISE = f"""
UPDATE records SET {_LATEST_REVISIONS}, amended_at = (SELECT max(position) {_REVISIONS}),
    file_anchors = (SELECT array_agg(DISTINCT anchor) FROM (SELECT unnest(file_anchors) {_REVISIONS}) u (anchor))
WHERE {places("records")}
"""

_REDACT_RECORDS = f"""
UPDATE records SET redacted = true, file_anchors = NULL, user_id = CASE WHEN signed_identity THEN user_id END,
    folded_maker = NULL, folded_tags = NULL, {", ".join(f"{column} = NULL" for column in TEXT_COLUMNS)}
WHERE {places("records")}
"""
_REDACT_REMARKS = f"UPDATE remarks SET text = NULL, trace_id = NULL, metrics = NULL WHERE {places('remarks')}"
_REDACT_REVISIONS = f"""
UPDATE revisions SET redacted = true, tags = NULL, folded_tags = NULL, files = NULL, file_anchors = NULL,
    alternatives = NULL, rules = NULL
WHERE {places("revisions")}
RETURNING space, record AS position
"""
_REDACT_PROPOSALS = f"""
UPDATE proposals SET redacted = true, user_id = NULL, content = content - %s::text[] WHERE {places("proposals")}
"""
_REDACT_CLOSINGS = f"UPDATE proposals SET reason = NULL WHERE {places('proposals', 'closed_at')}"


class GraphView(View):
    name = "graph"
    version = 4
    tables = Path(__file__).with_name("tables.sql").read_text("utf-8")
    published = Path(__file__).with_name("published.sql").read_text("utf-8")
    namespaces_apart = True

    def apply(self, tables: Tables, events: Sequence[Event]) -> None:
        _add_rows(tables, events)
        for event in events:
            _update_rows(tables, event)
        amended = [
            {"space": event.space, "position": record_position(event.record_id)}
            for event in events
            if isinstance(event, Amended)
        ]
        if amended:
            tables.run(_KEEP_FIRST_REVISION, [as_json(amended)])
        if redacted := redacted_places(events):
            for statement in (_REDACT_RECORDS, _REDACT_REMARKS, _REDACT_CLOSINGS):
                tables.run(statement, [as_json(redacted)])
            tables.run(_REDACT_PROPOSALS, [sorted(FREE_TEXT), as_json(redacted)])
            amended += tables.rows(_REDACT_REVISIONS, [as_json(redacted)])
        if amended:
            tables.run(_REVISE, [as_json(amended)])


def _add_rows(tables: Tables, events: Sequence[Event]) -> None:
    marks = milestones(events)
    ends = {place: mark for place, mark in marks.items() if "replaced_at" in mark or "deleted_at" in mark}
    new: dict[str, list[Row]] = defaultdict(list)
    for event in events:
        for table, row in rows_of(event):
            row["space"], row["position"] = event.space, event.position
            if table == "records":  # taking its milestones now saves updating a row that is only just written
                row |= marks.pop((event.space, event.position), {})
            new[table].append(row)
    for table, rows in new.items():
        tables.insert_strictly(table, rows)
    if remarks := [{"space": row["space"], "position": row["position"]} for row in new.get("remarks", ())]:
        tables.run(_FILE_UNDER_ORIGIN, [as_json(remarks)])
    if marks:
        tables.run(_REACH_MILESTONES, [as_json(as_rows(marks))])
    if ends:
        tables.run(_END_LINKS, [as_json(as_rows(ends))])


def _update_rows(tables: Tables, event: Event) -> None:
    if isinstance(event, DecisionRecorded):
        if event.stands_for:
            tables.run(_RESTATE, {"space": event.space, "origin": event.origin, "new": event.position})
    elif isinstance(event, LinkCut):
        tables.run(
            "UPDATE links SET ended_at = least(ended_at, %s) "
            "WHERE space = %s AND position = %s AND up_key = %s AND relation = %s",
            [event.position, event.space, record_position(event.record_id), event.from_key, event.relation],
        )
    elif isinstance(event, ProposalClosed):
        closer = event.token_name if event.agent == NOBODY else event.agent
        tables.run(
            "UPDATE proposals SET closed_at = %s, status = %s, closed_by = %s, reason = nullif(%s, '') "
            "WHERE space = %s AND position = %s",
            [event.position, event.status, closer, event.reason, event.space, record_position(event.record_id)],
        )
