"""Which texts need a vector. The embedder works through that backlog."""

from collections.abc import Sequence

from ...domain.events import Event
from ...store.database import as_json
from ..lifecycle import places, redacted_places
from ..models.loading import DEFAULT_MODEL, is_url
from ..view import Tables, View
from .texts import is_findable, statement_digest

_NEARLY_LEVEL = 32  # texts; a search waits for a backlog this short

# A redaction and the embedder both begin with this, so that a vector cannot slip in after its text has gone.
LOCK_BACKLOGS = "SELECT FROM pending WHERE space = ANY({spaces}) ORDER BY space, kind FOR UPDATE"

_ENQUEUE = """
WITH given AS (
    SELECT * FROM json_to_recordset(%s::json) AS given (space uuid, position bigint, digest uuid, kind text)
), added AS (
    INSERT INTO statements SELECT space, position, digest FROM given
), queued AS (
    INSERT INTO backlog (digest, space, position, kind, inherited)
    SELECT digest, space, position, kind, {inherited} FROM given
    WHERE (SELECT true FROM embeddings WHERE digest = given.digest) IS NULL
    ON CONFLICT DO NOTHING RETURNING space, kind
)
INSERT INTO pending SELECT space, kind, count(*) FROM queued GROUP BY space, kind ORDER BY space, kind
ON CONFLICT (space, kind) DO UPDATE SET count = pending.count + excluded.count
"""

_EARLIER_RELEASES = """
SELECT old.schema, old.setting FROM decisis.view_copies old JOIN decisis.view_copies new USING (name, setting)
WHERE new.schema = current_schema() AND new.state = 'building' AND old.state = 'live' AND old.shape <> new.shape
"""


class VectorsView(View):
    """An instance's setting is its model, so the vectors of two models never share a table."""

    name = "vectors"
    version = 2
    namespaces_apart = True
    unverified = ("embeddings", "backlog", "pending")
    tables = """
        CREATE TABLE statements (
            space uuid NOT NULL,
            position bigint NOT NULL,
            digest uuid NOT NULL,
            PRIMARY KEY (space, position)
        );
        CREATE INDEX ON statements (digest);

        CREATE TABLE backlog (
            digest uuid PRIMARY KEY,
            space uuid NOT NULL,
            position bigint NOT NULL,
            claimed_until timestamptz,
            kind text NOT NULL,
            inherited halfvec -- what an earlier release stored, so that an upgrade need not ask the model again
        );
        CREATE INDEX ON backlog (space, position);
        CREATE TABLE pending (
            space uuid NOT NULL,
            kind text NOT NULL,
            count bigint NOT NULL,
            PRIMARY KEY (space, kind)
        ) WITH (fillfactor = 30);

        -- The HNSW index is added with the first vector, which gives the number of dimensions.
        CREATE TABLE embeddings (
            digest uuid PRIMARY KEY,
            space uuid NOT NULL,
            embedding halfvec NOT NULL,
            arrival bigserial -- drawn under its backlog's lock, so in a namespace it rises in the order of commits
        );
        CREATE INDEX ON embeddings (space, arrival);
    """

    def apply(self, tables: Tables, events: Sequence[Event]) -> None:
        statements = [
            {"space": event.space, "position": event.position, "digest": statement_digest(event), "kind": event.kind}
            for event in events
            if is_findable(event)
        ]
        if redacted := redacted_places(events):
            tables.run(LOCK_BACKLOGS.format(spaces="%s::uuid[]"), [list({place["space"] for place in redacted})])
        if statements:
            tables.run(_ENQUEUE.format(inherited=_inherited(tables)), [as_json(statements)])
        if redacted:
            sql = f"DELETE FROM statements WHERE {places('statements')} RETURNING digest"
            for digest in {row["digest"] for row in tables.rows(sql, [as_json(redacted)])}:
                _forget(tables, digest)

    def is_ready(self, tables: Tables) -> bool:
        """Under steady writes no backlog is ever empty, so being about level with the live instance will do."""
        live = tables.value(
            "SELECT schema FROM decisis.view_copies WHERE name = %s AND state = 'live' AND shape = %s",
            [self.name, self.schema_hash],
        )
        if not live:
            return True  # its tables have changed, so this instance is serving already
        left = tables.value("SELECT coalesce(sum(count), 0) FROM pending")
        allowed = tables.value(f"SELECT coalesce(sum(count), 0) FROM {live}.pending") + _NEARLY_LEVEL
        model_works = tables.value(
            "SELECT EXISTS (SELECT FROM embeddings) AND error IS NULL FROM decisis.view_copies "
            "WHERE schema = current_schema()"
        )
        return not left or (model_works and left <= allowed)


def _inherited(tables: Tables) -> str:
    """SQL for a text's vector from before an upgrade. Other local models may have been pooled wrongly then."""
    for old in tables.rows(_EARLIER_RELEASES):
        if old["setting"] == DEFAULT_MODEL or is_url(old["setting"]):
            return f"(SELECT embedding FROM {old['schema']}.embeddings WHERE digest = given.digest)"
    return "NULL"


def _forget(tables: Tables, digest: str) -> None:
    """Remove what was made from a text, unless another record still says the same."""
    if other := tables.value("SELECT max(position) FROM statements WHERE digest = %s", [digest]):
        tables.run("UPDATE backlog SET position = %s WHERE digest = %s", [other, digest])
        return
    for queued in tables.rows("DELETE FROM backlog WHERE digest = %s RETURNING space, kind", [digest]):
        tables.run("UPDATE pending SET count = count - 1 WHERE space = %(space)s AND kind = %(kind)s", queued)
    tables.run("DELETE FROM embeddings WHERE digest = %s", [digest])
