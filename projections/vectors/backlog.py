"""Taking texts from the backlog, and storing what the model made of them."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ...domain.events import DecisionRecorded
from ...store.database import as_array, as_json
from ...store.locks import briefly, locked
from ...store.log import Log
from ...store.mapper import to_event
from ..engine.instances import ViewInstance
from ..engine.read_context import ReadContext
from ..precedents.candidates import Scope, as_text, nearest
from ..view import Tables
from .models import Vector
from .view import EMBED, PAIR

TWIN_SIMILARITY = 0.75  # below what review calls a conflict, so that can be tuned with no rebuild
_NEIGHBOURS = 10
_CLAIM_SECONDS = 10


class Item(NamedTuple):
    digest: str
    decision: DecisionRecorded


def claim(log: Log, instance: ViewInstance, stage: int, count: int) -> list[Item]:
    """The newest first, since they are the likeliest to be looked for. A claim lapses by itself."""
    with briefly(log.database) as session:
        session.run("SET LOCAL synchronous_commit = off")  # a lost claim costs nothing
        rows = session.rows(
            f"""UPDATE {instance.schema}.backlog SET claimed_until = now() + interval '{_CLAIM_SECONDS} s'
                WHERE ctid = ANY(ARRAY(
                    SELECT ctid FROM {instance.schema}.backlog
                    WHERE stage = {stage} AND (claimed_until > now()) IS NOT TRUE
                    ORDER BY turn DESC LIMIT {count} FOR UPDATE SKIP LOCKED
                )) RETURNING digest, space, position"""
        )
        entries = [(row["digest"], log.entry_at(session, row["space"], row["position"])) for row in rows]
    events = ((digest, to_event(entry)) for digest, entry in entries if entry)
    return [
        Item(digest, event) for digest, event in events if isinstance(event, DecisionRecorded) and not event.redacted
    ]


def release(log: Log, instance: ViewInstance, items: Sequence[Item]) -> None:
    with _writing(log, instance) as tables:
        sql = "UPDATE backlog SET claimed_until = NULL WHERE digest = ANY(%s::uuid[])"
        tables.run(sql, [[item.digest for item in items]])


@contextmanager
def _writing(log: Log, instance: ViewInstance) -> Generator[Tables]:
    """Under the projector's lock, so that a vector cannot slip in after its text's redaction."""
    with locked(log.database, instance.id) as session:
        yield Tables.of(session, instance.schema)


def store_embeddings(log: Log, instance: ViewInstance, made: Sequence[tuple[str, Vector]]) -> None:
    with _writing(log, instance) as tables:
        if not tables.value("SELECT to_regclass('embeddings_nearest')"):
            tables.run(
                "CREATE INDEX embeddings_nearest ON embeddings "
                f"USING hnsw ((embedding::halfvec({len(made[0][1])})) halfvec_ip_ops)"
            )
        tables.run(
            f"""WITH moved AS (
                    UPDATE backlog b SET stage = {PAIR}, claimed_until = NULL
                    FROM json_each_text(%s::json) AS made,
                        LATERAL (SELECT ctid FROM backlog WHERE digest = made.key::uuid LIMIT 1) found
                    WHERE b.ctid = found.ctid AND b.stage + 0 = {EMBED}
                    RETURNING digest, space, made.value::halfvec
                ), stored AS (INSERT INTO embeddings SELECT * FROM moved)
                UPDATE pending p SET count = p.count - done.count
                FROM (SELECT space, count(*) FROM moved GROUP BY space) done WHERE p.space = done.space""",
            [as_json({digest: as_text(vector) for digest, vector in made})],
        )


def store_scenarios(log: Log, instance: ViewInstance, made: Sequence[tuple[str, Vector]]) -> None:
    with _writing(log, instance) as tables:
        tables.run(
            "INSERT INTO scenarios SELECT key::uuid, value::halfvec FROM json_each_text(%s::json) "
            "WHERE (SELECT true FROM backlog WHERE digest = key::uuid) ON CONFLICT DO NOTHING",
            [as_json({digest: as_text(vector) for digest, vector in made})],
        )


def find_twins(context: ReadContext, digest: str, scenario: Vector) -> list[dict[str, object]]:
    """A statement opens with its scenario, so the statements nearest to a scenario include its twins.

    Of two twins, whichever comes second finds the other's scenario stored.
    """
    rows = context.rows(
        """SELECT DISTINCT s.digest AS twin, -(s.embedding <#> %(vector)s::halfvec) AS similarity
           FROM unnest(%(near)s::bigint[]) AS place, LATERAL (
               SELECT * FROM {vectors}.scenarios
               WHERE digest = (
                   SELECT digest FROM {precedents}.entries WHERE space = %(space)s AND position = place
               )
               LIMIT 1
           ) s""",
        near=as_array(nearest(context, scenario, Scope(), _NEIGHBOURS).positions.tolist()),
        vector=as_text(scenario),
    )
    close = [row for row in rows if row["twin"] != digest and row["similarity"] >= TWIN_SIMILARITY]
    return [
        {"space": context.space, "digest": one, "twin": other, "similarity": row["similarity"]}
        for row in close
        for one, other in ((digest, row["twin"]), (row["twin"], digest))
    ]


def store_twins(log: Log, instance: ViewInstance, digests: Sequence[str], twins: Sequence[dict[str, object]]) -> None:
    with _writing(log, instance) as tables:
        tables.run(
            "INSERT INTO twins SELECT * FROM json_populate_recordset(NULL::twins, %s::json) t "
            "WHERE (SELECT count(*) FROM scenarios WHERE digest IN (t.digest, t.twin)) = 2 "
            "ON CONFLICT DO NOTHING",
            [as_json(twins)],
        )
        tables.run(f"DELETE FROM backlog WHERE digest = ANY(%s::uuid[]) AND stage + 0 = {PAIR}", [list(digests)])
