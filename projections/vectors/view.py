"""Which texts need a vector. The embedder works through that backlog."""

from collections.abc import Sequence

from ...domain.events import DecisionRecorded, Event
from ...store.database import as_json
from ..lifecycle import places, redacted_places
from ..precedents.words import statement, text_digest
from ..view import Tables, View

EMBED, PAIR = 1, 2  # a text's two stages: its statement's vector, then its scenario's twins
_NEARLY_LEVEL = 32  # stages; a search waits for a backlog this short

_ENQUEUE = f"""
WITH added AS (
    INSERT INTO statements SELECT * FROM json_populate_recordset(NULL::statements, %s::json) RETURNING *
), queued AS (
    INSERT INTO backlog (digest, space, position, stage) SELECT digest, space, position, {EMBED} FROM added
    WHERE (SELECT true FROM embeddings WHERE digest = added.digest) IS NULL
    ON CONFLICT DO NOTHING RETURNING space
)
INSERT INTO pending SELECT space, count(*) FROM queued GROUP BY space
ON CONFLICT (space) DO UPDATE SET count = pending.count + excluded.count
"""


class VectorsView(View):
    """A copy's setting is its model, so the vectors of two models never share a table."""

    name = "vectors"
    unverified = ("embeddings", "scenarios", "twins", "backlog", "pending")
    tables = """
        CREATE TABLE statements (
            space uuid NOT NULL,
            position bigint NOT NULL,
            digest uuid NOT NULL,
            PRIMARY KEY (space, position)
        );
        CREATE INDEX ON statements (digest);

        CREATE TABLE backlog (
            turn bigserial,
            digest uuid PRIMARY KEY,
            space uuid NOT NULL,
            position bigint NOT NULL,
            stage integer NOT NULL,
            claimed_until timestamptz
        );
        CREATE INDEX ON backlog (stage, turn);
        CREATE INDEX ON backlog (space, stage, position);
        CREATE TABLE pending (space uuid PRIMARY KEY, count bigint NOT NULL) WITH (fillfactor = 30);

        -- The HNSW index is added with the first vector, which gives the number of dimensions.
        CREATE TABLE embeddings (digest uuid PRIMARY KEY, space uuid NOT NULL, embedding halfvec NOT NULL);
        CREATE TABLE scenarios (digest uuid PRIMARY KEY, embedding halfvec NOT NULL);

        -- Statements whose scenarios are nearly the same. Each pair stands both ways round.
        CREATE TABLE twins (
            space uuid NOT NULL,
            digest uuid NOT NULL,
            twin uuid NOT NULL,
            similarity real NOT NULL,
            PRIMARY KEY (digest, twin)
        );
        CREATE INDEX ON twins (space, similarity);
    """

    def apply(self, tables: Tables, events: Sequence[Event]) -> None:
        statements = [
            {
                "space": event.space,
                "position": event.position,
                "digest": text_digest(event.space, statement(event)),
            }
            for event in events
            if isinstance(event, DecisionRecorded) and not event.redacted
        ]
        if statements:
            tables.run(_ENQUEUE, [as_json(statements)])
        if redacted := redacted_places(events):
            sql = f"DELETE FROM statements WHERE {places('statements')} RETURNING digest"
            for digest in {row["digest"] for row in tables.rows(sql, [as_json(redacted)])}:
                _forget(tables, digest)

    def is_ready(self, tables: Tables) -> bool:
        """Under steady writes no backlog is ever empty, so being about level with the live copy will do."""
        live = tables.value(
            "SELECT schema FROM decisis.view_copies WHERE name = %s AND state = 'live' AND shape = %s",
            [self.name, self.schema_hash],
        )
        if not live:
            return True  # its tables have changed, so this copy is serving already
        steps = f"SELECT coalesce(sum({PAIR + 1} - stage), 0) FROM {{}}backlog"
        allowed = tables.value(steps.format(live + ".")) + _NEARLY_LEVEL
        left = tables.value(steps.format(f"(SELECT stage FROM backlog LIMIT {allowed + 1}) "))
        model_works = tables.value(
            "SELECT EXISTS (SELECT FROM embeddings) AND error IS NULL FROM decisis.view_copies "
            "WHERE schema = current_schema()"
        )
        return not left or (model_works and left <= allowed)


def _forget(tables: Tables, digest: str) -> None:
    """Remove what was made from a text, unless another record still says the same."""
    if other := tables.value("SELECT max(position) FROM statements WHERE digest = %s", [digest]):
        tables.run("UPDATE backlog SET position = %s WHERE digest = %s", [other, digest])
        return
    for queued in tables.rows("DELETE FROM backlog WHERE digest = %s RETURNING space, stage", [digest]):
        if queued["stage"] == EMBED:
            tables.run("UPDATE pending SET count = count - 1 WHERE space = %s", [queued["space"]])
    tables.run("DELETE FROM embeddings WHERE digest = %s", [digest])
    tables.run("DELETE FROM scenarios WHERE digest = %s", [digest])
    for pair in tables.rows("DELETE FROM twins WHERE digest = %s RETURNING twin", [digest]):
        tables.run("DELETE FROM twins WHERE digest = %s AND twin = %s", [pair["twin"], digest])
