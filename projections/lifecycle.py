"""The positions at which a record's standing changed. Keeping them is what makes `as_of` a query."""

from collections import defaultdict
from collections.abc import Sequence

from ..domain.events import DecisionRecorded, Deleted, Event, OutcomeRealized, Record, Redacted, Superseded
from ..domain.keys import position_of
from ..store.database import Row

Place = tuple[str, int]  # a space, and a position in it


def record_position(record_id: str) -> int:
    position = position_of(record_id)
    if position is None:
        raise ValueError("the event names no valid record")
    return position


def milestones(events: Sequence[Event]) -> dict[Place, Row]:
    """For each record that the events touch, the position at which each thing first happened to it."""
    reached: dict[Place, Row] = defaultdict(dict)
    for event in events:
        if isinstance(event, DecisionRecorded) and event.has_outcome:
            reached[event.space, event.position]["outcome_at"] = event.position
        match event:
            case Record() if event.previous_record_id:
                record_id, columns = event.previous_record_id, ("replaced_at", "retired_at")
            case Superseded():
                record_id, columns = (
                    event.record_id,
                    ("retired_at", "overridden_at") if event.overrides else ("retired_at",),
                )
            case Deleted():
                record_id, columns = event.record_id, ("deleted_at", "retired_at")
            case OutcomeRealized():
                record_id, columns = event.record_id, ("outcome_at",)
            case _:
                continue
        for column in columns:
            reached[event.space, record_position(record_id)].setdefault(column, event.position)
    return dict(reached)


def as_rows(marks: dict[Place, Row]) -> list[Row]:
    return [{"space": space, "position": position, **columns} for (space, position), columns in marks.items()]


def redacted_places(events: Sequence[Event]) -> list[Row]:
    redactions = (event for event in events if isinstance(event, Redacted))
    return [{"space": event.space, "position": position} for event in redactions for position in event.positions]


def places(table: str, column: str = "position") -> str:
    """SQL for the rows of a table that a JSON parameter names by space and position, found by its index."""
    return (
        "ctid = ANY(ARRAY(SELECT found.ctid FROM json_to_recordset(%s::json) AS named (space uuid, position bigint), "
        f"LATERAL (SELECT ctid FROM {table} WHERE space = named.space AND {column} = named.position OFFSET 0) found))"
    )


def holds(alias: str, end: str) -> str:
    """SQL: the row had begun, and had not reached its `end` column, at the position being read."""
    return f"{alias}.position <= %(at)s AND ({alias}.{end} <= %(at)s) IS NOT TRUE"
