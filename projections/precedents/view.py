"""From events to the rows that a search reads."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby

from ...domain import events as kinds
from ...domain.events import Amended, Event, Redacted
from ...store.database import Row, as_array, as_json
from ..lifecycle import as_rows, milestones, record_position, redacted_places
from ..vectors.texts import Findable, alternatives_of, fixed_text, is_findable, statement_digest
from ..view import Tables, View
from .names import names_of_key
from .words import LENGTH, RECORDS, indexed_term_ids, name_ids

# Each kind of event is in one of these. A revert is a new record, and a proposal is not searched until it is accepted.
_HANDLED = (kinds.DecisionRecorded, kinds.MemorySet, Amended, kinds.Superseded, kinds.Deleted, Redacted)
_OF_NO_CONCERN = (
    *(kinds.Proposed, kinds.ProposalClosed, kinds.OutcomeRealized, kinds.Reaffirmed, kinds.ConflictSettled),
    *(kinds.Linked, kinds.LinkCut, kinds.RunBegun, kinds.RunCompleted, kinds.RevertExplained),
)

_OF_RECORD = "LATERAL (SELECT ctid FROM entries WHERE space = m.space AND record = m.position OFFSET 0) found"
_RETIRE = f"""
UPDATE entries e SET retired_at = m.retired_at
FROM json_to_recordset(%s::json) AS m (space uuid, position bigint, retired_at bigint), {_OF_RECORD}
WHERE e.ctid = found.ctid AND e.retired_at IS NULL AND m.retired_at IS NOT NULL
RETURNING e.space, kind, terms, length
"""
_REDACT = f"""
WITH gone AS (
    DELETE FROM entries e USING json_to_recordset(%s::json) AS m (space uuid, position bigint), {_OF_RECORD}
    WHERE e.ctid = found.ctid RETURNING e.*
)
SELECT space, kind, terms, length FROM gone WHERE retired_at IS NULL
"""
_END_WORDING = """
UPDATE entries SET amended_at = %(now)s, retired_at = coalesce(retired_at, %(now)s)
WHERE space = %(space)s AND record = %(record)s AND amended_at IS NULL RETURNING *
"""
_DROP_WORDING = "DELETE FROM entries WHERE space = %(space)s AND position = %(position)s RETURNING *"
_RESUME_WORDING = """
UPDATE entries SET amended_at = %(amended_at)s::bigint,
    retired_at = CASE WHEN retired_at < %(position)s THEN retired_at ELSE %(retired_at)s::bigint END
WHERE space = %(space)s AND record = %(record)s AND amended_at = %(position)s RETURNING *
"""
_ADD_FREQUENCIES = """
INSERT INTO frequencies AS f SELECT %s, %s, * FROM unnest(%s::int[], %s::bigint[])
ON CONFLICT (space, kind, term) DO UPDATE SET count = f.count + excluded.count
"""
_DROP_UNUSED = "DELETE FROM frequencies WHERE space = %s AND kind = %s AND term = ANY(%s::int[]) AND count = 0"


class PrecedentsView(View):
    name = "precedents"
    version = 3
    namespaces_apart = True
    tables = """
        -- A row for each wording of a record: as it was recorded, and after each amendment of its alternatives.
        CREATE TABLE entries (
            space uuid NOT NULL,
            digest uuid NOT NULL, -- of the statement as recorded, whose vector every wording shares
            position bigint NOT NULL,
            record bigint NOT NULL,
            amended_at bigint,
            retired_at bigint, -- it was amended, or its record stopped being active
            length integer NOT NULL, -- how many of its terms are words
            fixed integer NOT NULL, -- how many of its terms come before those of its alternatives
            kind text NOT NULL,
            terms integer[] NOT NULL,
            PRIMARY KEY (space, position)
        );
        CREATE INDEX ON entries (space, record, position);
        CREATE INDEX ON entries (digest, position);
        CREATE INDEX ON entries (space, position) WHERE kind = 'memory';
        CREATE INDEX ON entries (space, retired_at) WHERE retired_at IS NOT NULL;
        CREATE INDEX entries_terms ON entries USING gin (terms) WITH (gin_pending_list_limit = 1024);

        -- How many active records hold each term.
        CREATE TABLE frequencies (
            space uuid NOT NULL,
            kind text NOT NULL,
            term integer NOT NULL,
            count bigint NOT NULL,
            PRIMARY KEY (space, kind, term)
        ) WITH (fillfactor = 50);

        -- A new row here tells each process to forget what it holds of the namespace in memory.
        CREATE TABLE redactions (space uuid NOT NULL, position bigint NOT NULL, PRIMARY KEY (space, position));
    """

    def apply(self, tables: Tables, events: Sequence[Event]) -> None:
        if unknown := next((it for it in events if not isinstance(it, _HANDLED + _OF_NO_CONCERN)), None):
            raise NotImplementedError(f"projections/precedents/view.py has no case for {unknown.topic}")
        change = _FrequencyChange()
        for are_amendments, run in groupby(events, lambda event: isinstance(event, Amended)):
            (_reword if are_amendments else _add_and_retire)(tables, list(run), change)
        if redacted := redacted_places(events):
            for entry in tables.rows(_REDACT, [as_json(redacted)]):
                change.remove(entry)
            for place in redacted:
                _undo_wording(tables, place, change)
            redactions = [{"space": it.space, "position": it.position} for it in events if isinstance(it, Redacted)]
            tables.insert_strictly("redactions", redactions)
        change.save(tables)

    def tidy(self, tables: Tables) -> None:
        # Every search in Postgres scans the index's list of recent entries.
        tables.run("SELECT gin_clean_pending_list('entries_terms'::regclass)")


def _add_and_retire(tables: Tables, events: Sequence[Event], change: "_FrequencyChange") -> None:
    marks = {place: mark for place, mark in milestones(events).items() if "retired_at" in mark}
    entries = [_entry(event) for event in events if is_findable(event)]
    for entry in entries:
        if mark := marks.pop((entry["space"], entry["position"]), None):
            entry["retired_at"] = mark["retired_at"]
        else:
            change.add(entry)
    tables.insert_strictly("entries", entries)
    for entry in tables.rows(_RETIRE, [as_json(as_rows(marks))]) if marks else ():
        change.remove(entry)


def _entry(record: Findable) -> Row:
    space, kind = record.space, record.kind
    terms = name_ids(space, kind, names_of_key(record.memory_key)) + indexed_term_ids(space, kind, fixed_text(record))
    place = {"space": space, "position": record.position, "record": record.position}
    return _worded(place | {"kind": kind, "digest": statement_digest(record)}, terms, alternatives_of(record))


def _worded(entry: Row, fixed: list[int], alternatives: Sequence[str]) -> Row:
    terms = fixed + indexed_term_ids(entry["space"], entry["kind"], "; ".join(alternatives))
    return entry | {"terms": terms, "fixed": len(fixed), "length": len([term for term in terms if term >= 0])}


def _reword(tables: Tables, events: Sequence[Event], change: "_FrequencyChange") -> None:
    for event in events:
        if isinstance(event, Amended) and "alternatives" in event.changed and not event.redacted:
            _replace_alternatives(tables, event, change)


def _replace_alternatives(tables: Tables, event: Amended, change: "_FrequencyChange") -> None:
    params = {"now": event.position, "space": event.space, "record": record_position(event.record_id)}
    for old in tables.rows(_END_WORDING, params):
        was_active = old["retired_at"] == event.position
        begun = {"position": event.position, "amended_at": None, "retired_at": None if was_active else event.position}
        new = _worded(old | begun, old["terms"][: old["fixed"]], event.alternatives)
        tables.insert_strictly("entries", [new])
        if was_active:
            change.remove(old)
            change.add(new)


def _undo_wording(tables: Tables, place: Row, change: "_FrequencyChange") -> None:
    """The wording before a redacted amendment lasts for as long as the amendment's did."""
    for gone in tables.rows(_DROP_WORDING, place):
        if gone["retired_at"] is None:
            change.remove(gone)
        for earlier in tables.rows(_RESUME_WORDING, gone):
            if earlier["retired_at"] is None:
                change.add(earlier)


class _FrequencyChange:
    def __init__(self) -> None:
        self._changes: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)

    def add(self, entry: Row) -> None:
        change = self._changes[entry["space"], entry["kind"]]
        change.update({RECORDS, *entry["terms"]})
        change[LENGTH] += entry["length"]

    def remove(self, entry: Row) -> None:
        change = self._changes[entry["space"], entry["kind"]]
        change.subtract({RECORDS, *entry["terms"]})
        change[LENGTH] -= entry["length"]

    def save(self, tables: Tables) -> None:
        for (space, kind), change in self._changes.items():
            changed = sorted(term for term, count in change.items() if count)
            tables.run(_ADD_FREQUENCIES, [space, kind, as_array(changed), as_array([change[it] for it in changed])])
            if fewer := [term for term in changed if change[term] < 0]:
                tables.run(_DROP_UNUSED, [space, kind, as_array(fewer)])
