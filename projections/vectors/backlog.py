"""Taking texts from the backlog, and storing what the model made of them."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import orjson

from ...store.database import as_json
from ...store.locks import briefly, locked
from ...store.log import Log
from ...store.mapper import to_event
from ..engine.instances import ViewInstance
from ..models.model import Vector, as_text
from ..view import Tables
from .texts import is_findable, statement
from .view import LOCK_BACKLOGS

_CLAIM_SECONDS = 10
_CLAIM = """
UPDATE backlog SET claimed_until = now() + make_interval(secs => %(seconds)s)
WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM backlog WHERE space = %(space)s AND (claimed_until > now()) IS NOT TRUE
    ORDER BY position DESC LIMIT %(count)s FOR UPDATE SKIP LOCKED
)) RETURNING digest, space, position, inherited::text
"""

_STORE = """
WITH moved AS (
    DELETE FROM backlog b USING json_each_text(%s::json) AS made,
        LATERAL (SELECT ctid FROM backlog WHERE digest = made.key::uuid LIMIT 1) found
    WHERE b.ctid = found.ctid RETURNING digest, space, kind, made.value::halfvec AS embedding
), stored AS (INSERT INTO embeddings SELECT digest, space, embedding FROM moved ON CONFLICT DO NOTHING)
UPDATE pending p SET count = p.count - done.count
FROM (SELECT space, kind, count(*) FROM moved GROUP BY space, kind) done
WHERE p.space = done.space AND p.kind = done.kind
"""


class Item(NamedTuple):
    digest: str
    space: str
    text: str
    inherited: Vector | None


def claim(log: Log, instance: ViewInstance, space: str, count: int) -> list[Item]:
    """The newest, since they are the likeliest to be looked for. A claim lapses by itself."""
    with briefly(log.database) as session:
        session.run("SET LOCAL synchronous_commit = off")  # a lost claim costs nothing
        params = {"seconds": _CLAIM_SECONDS, "count": count, "space": space}
        rows = Tables.of(session, instance.schema).rows(_CLAIM, params)
        entries = [log.entry_at(session, row["space"], row["position"]) for row in rows]
    items: list[Item] = []
    for row, entry in zip(rows, entries, strict=True):
        if entry and is_findable(event := to_event(entry)):
            inherited = np.array(orjson.loads(row["inherited"]), np.float32) if row["inherited"] else None
            items.append(Item(row["digest"], row["space"], statement(event), inherited))
    return items


def release(log: Log, instance: ViewInstance, items: Sequence[Item]) -> None:
    digests = [item.digest for item in items]
    with _writing(log, instance, digests) as tables:
        tables.run("UPDATE backlog SET claimed_until = NULL WHERE digest = ANY(%s::uuid[])", [digests])


def store_embeddings(log: Log, instance: ViewInstance, made: Sequence[tuple[str, Vector]]) -> None:
    if not log.database.value("SELECT to_regclass(%s)", [f"{instance.schema}.embeddings_nearest"]):
        with locked(log.database, instance.id) as session:
            Tables.of(session, instance.schema).run(
                "CREATE INDEX IF NOT EXISTS embeddings_nearest ON embeddings "
                f"USING hnsw ((embedding::halfvec({len(made[0][1])})) halfvec_ip_ops)"
            )
    vectors = {digest: as_text(vector) for digest, vector in made}
    with _writing(log, instance, list(vectors)) as tables:
        tables.run(_STORE, [as_json(vectors)])


@contextmanager
def _writing(log: Log, instance: ViewInstance, digests: list[str]) -> Generator[Tables]:
    """It holds only the backlog that these texts are in, so another namespace's batch does not delay it."""
    with locked(log.database, instance.id, shared=True) as session:
        tables = Tables.of(session, instance.schema)
        tables.run(
            LOCK_BACKLOGS.format(spaces="ARRAY(SELECT space FROM backlog WHERE digest = ANY(%s::uuid[]))"), [digests]
        )
        yield tables
