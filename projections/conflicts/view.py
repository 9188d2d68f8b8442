"""The conflicts view: which decisions wait to be judged, what was found, and an index of what was turned down."""

from collections.abc import Iterable, Sequence
from zlib import crc32

from ...checks.packages import bare
from ...checks.stance import Words, left_by, option_of, stance
from ...domain.events import Amended, DecisionRecorded, Event, Proposed
from ...store.database import Row, as_json
from ..lifecycle import places, record_position, redacted_places
from ..view import Tables, View

_MOST_TERMS = 256  # of one decision


class ConflictsView(View):
    name = "conflicts"
    version = 2
    namespaces_apart = True
    unverified = ("backlog", "pairs")
    tables = """
        -- `position` is the event's: that of the record itself, or of an amendment of its alternatives.
        CREATE TABLE backlog (
            space uuid NOT NULL,
            position bigint NOT NULL,
            record bigint NOT NULL,
            claimed_until timestamptz,
            PRIMARY KEY (space, position)
        );

        -- A pair of decisions stands both ways round. `other` may also be a rejected proposal.
        CREATE TABLE pairs (
            space uuid NOT NULL,
            record bigint NOT NULL,
            other bigint NOT NULL,
            since bigint NOT NULL,
            rejected_by bigint, -- the one whose alternative the other chose, if that is the reason
            PRIMARY KEY (space, record, other, since)
        );

        -- The words of what a decision rejects or rules out, or of what a proposal asks for.
        CREATE TABLE refusals (
            space uuid NOT NULL,
            position bigint NOT NULL,
            record bigint NOT NULL,
            terms integer[] NOT NULL,
            PRIMARY KEY (space, position)
        );
        CREATE INDEX refusals_terms ON refusals USING gin (terms) WITH (gin_pending_list_limit = 256);
    """

    def apply(self, tables: Tables, events: Sequence[Event]) -> None:
        backlog, refusals = list[Row](), list[Row]()
        for event in events:
            if event.redacted or not isinstance(event, DecisionRecorded | Proposed | Amended):
                continue
            row = {"space": event.space, "position": event.position, "record": event.position}
            if isinstance(event, Amended):
                if "alternatives" not in event.changed:
                    continue
                row["record"], refused = record_position(event.record_id), _options(event.alternatives)
            elif event.one_off or (isinstance(event, Proposed) and event.amends):
                continue
            elif isinstance(event, Proposed):
                refused = _options([event.outcome or event.reasoning])
            else:
                refused = _options(event.alternatives) | left_by(event.outcome or event.reasoning)
            if refused:
                refusals.append(row | {"terms": term_ids(event.space, refused)[:_MOST_TERMS]})
            if not isinstance(event, Proposed):
                backlog.append(row)
        tables.insert_strictly("backlog", backlog)
        tables.insert_strictly("refusals", refusals)
        if redacted := redacted_places(events):
            tables.run(f"DELETE FROM refusals WHERE {places('refusals')}", [as_json(redacted)])

    def tidy(self, tables: Tables) -> None:
        tables.run("SELECT gin_clean_pending_list('refusals_terms'::regclass)")


def term_ids(space: str, words: Iterable[str]) -> list[int]:
    """They differ by namespace, so that tenants share no list."""
    return sorted({crc32(bare(word).encode(), int(space[:8], 16)) >> 1 for word in words})


def _options(alternatives: Sequence[str]) -> Words:
    return Words().union(*(stance(option_of(text)).takes for text in alternatives[:_MOST_TERMS]))
