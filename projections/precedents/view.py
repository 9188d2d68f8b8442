"""From events to the rows that a search reads."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ...domain.events import DecisionRecorded, Event
from ...store.database import Row, as_array, as_json
from ..lifecycle import as_rows, milestones, places, redacted_places
from ..view import Tables, View
from .words import statement, term_ids, text_digest

# Two made-up terms keep a namespace's totals beside its frequencies.
DECISIONS, TERMS = -1, -2

_REACH_MILESTONES = """
UPDATE entries e
SET retired_at = coalesce(e.retired_at, m.retired_at), outcome_at = coalesce(e.outcome_at, m.outcome_at)
FROM json_to_recordset(%s::json) AS m (space uuid, position bigint, retired_at bigint, outcome_at bigint),
    LATERAL (SELECT ctid FROM entries WHERE space = m.space AND position = m.position OFFSET 0) found
WHERE e.ctid = found.ctid
RETURNING e.space, CASE WHEN e.retired_at = m.retired_at THEN e.terms END AS no_longer_active
"""

_ADD_FREQUENCIES = """
INSERT INTO frequencies AS f SELECT %s, * FROM unnest(%s::int[], %s::bigint[])
ON CONFLICT (space, term) DO UPDATE SET count = f.count + excluded.count
"""


class PrecedentsView(View):
    name = "precedents"
    namespaces_apart = True
    tables = """
        CREATE TABLE entries (
            space uuid NOT NULL,
            key_id uuid NOT NULL,
            digest uuid NOT NULL,
            position bigint NOT NULL,
            retired_at bigint,
            outcome_at bigint,
            category text COLLATE "C" NOT NULL,
            agent text COLLATE "C" NOT NULL,
            terms integer[] NOT NULL,
            PRIMARY KEY (space, position)
        );
        CREATE INDEX ON entries (digest, position);
        CREATE INDEX ON entries (space, category);
        CREATE INDEX ON entries (space, agent);
        CREATE INDEX ON entries (space, outcome_at) WHERE outcome_at IS NOT NULL;
        CREATE INDEX ON entries (space, retired_at) WHERE retired_at IS NOT NULL;
        CREATE INDEX entries_terms ON entries USING gin (terms) WITH (gin_pending_list_limit = 1024);

        -- How many active decisions hold each term.
        CREATE TABLE frequencies (
            space uuid NOT NULL,
            term integer NOT NULL,
            count bigint NOT NULL,
            PRIMARY KEY (space, term)
        ) WITH (fillfactor = 50);
    """

    def apply(self, tables: Tables, events: Sequence[Event]) -> None:
        marks = milestones(events)
        change = _FrequencyChange()
        entries: list[Row] = []
        for event in events:
            if isinstance(event, DecisionRecorded) and not event.redacted:
                entries.append(entry := _entry(event) | marks.pop((event.space, event.position), {}))
                if "retired_at" not in entry:
                    change.add(event.space, entry["terms"])
        tables.insert("entries", entries)

        left = tables.rows(_REACH_MILESTONES, [as_json(as_rows(marks))]) if marks else []
        if redacted := redacted_places(events):
            left += tables.rows(
                f"DELETE FROM entries WHERE {places('entries')} "
                "RETURNING space, CASE WHEN retired_at IS NULL THEN terms END AS no_longer_active",
                [as_json(redacted)],
            )
        for row in left:
            if row["no_longer_active"] is not None:
                change.remove(row["space"], row["no_longer_active"])
        change.save(tables)

    def tidy(self, tables: Tables) -> None:
        # Every search scans the index's list of recent entries.
        tables.run("SELECT gin_clean_pending_list('entries_terms'::regclass)")


def _entry(decision: DecisionRecorded) -> Row:
    text = statement(decision)
    return {
        "space": decision.space,
        "position": decision.position,
        "key_id": decision.stream_id,
        "digest": text_digest(decision.space, text),
        "category": decision.category.casefold(),
        "agent": decision.agent,
        "terms": term_ids(decision.space, text),
    }


class _FrequencyChange:
    def __init__(self) -> None:
        self._by_space: dict[str, Counter[int]] = defaultdict(Counter)

    def add(self, space: str, ids: list[int]) -> None:
        self._by_space[space].update({DECISIONS, *ids})
        self._by_space[space][TERMS] += len(ids)

    def remove(self, space: str, ids: list[int]) -> None:
        self._by_space[space].subtract({DECISIONS, *ids})
        self._by_space[space][TERMS] -= len(ids)

    def save(self, tables: Tables) -> None:
        for space, change in self._by_space.items():
            changed = sorted(term for term, count in change.items() if count)
            tables.run(_ADD_FREQUENCIES, [space, as_array(changed), as_array([change[term] for term in changed])])
            if fewer := [term for term in changed if change[term] < 0]:
                sql = "DELETE FROM frequencies WHERE space = %s AND term = ANY(%s::int[]) AND count = 0"
                tables.run(sql, [space, as_array(fewer)])
