"""Replaying the log into a scratch copy of a view, and comparing that with the live copy."""

import secrets
from collections.abc import Iterator

from psycopg import sql

from ...domain.errors import Unavailable
from ...formats.audit.checker import Finding
from ...projections.engine.instances import ViewInstance, create_tables
from ...projections.engine.positions import positions_of
from ...projections.runner.status import Report
from ...projections.vectors.view import VectorsView
from ...projections.view import View
from ...store.database import Row, Session, as_json
from .snapshot import Snapshot

_BATCH = 4000  # larger than a projector's: one transaction keeps every version of a row that it updates

_PRIMARY_KEY = """
SELECT attname FROM pg_index, unnest(indkey::int[]) WITH ORDINALITY AS k (number, place), pg_attribute
WHERE indrelid = %s::text::regclass AND indisprimary AND attrelid = indrelid AND attnum = number
ORDER BY place
"""
_COLUMNS = """
SELECT attname FROM pg_attribute
WHERE attrelid = %s::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""

# Counting, where EXCEPT would compare sets, also finds a row that is there twice.
_FIRST_DIFFERENCE = """
SELECT to_jsonb(differing) - 'digest of row' AS key FROM (
    SELECT {key}, "digest of row" FROM (
        SELECT {key}, {digest} AS "digest of row", 1 AS "side of row" FROM {live} t
        UNION ALL SELECT {key}, {digest}, -1 FROM {replayed} t
    ) sides GROUP BY {key}, "digest of row" HAVING sum("side of row") <> 0 ORDER BY {key} LIMIT 1
) differing
"""
_DIGEST = "sha256(convert_to(ROW(t.*)::text, 'UTF8'))"

_VECTOR_FAULTS = {
    "statements": (
        "has no vector, and is not in the backlog",
        "NOT EXISTS (SELECT FROM {schema}.embeddings WHERE digest = t.digest) AND NOT EXISTS "
        "(SELECT FROM {schema}.backlog WHERE digest = t.digest)",
    ),
    "embeddings": (
        "is of no statement",
        "NOT EXISTS (SELECT FROM {schema}.statements WHERE digest = t.digest)",
    ),
}


def compare_view(snapshot: Snapshot, view: View, report: Report) -> None:
    instance, session = snapshot.instances[view.name], snapshot.session
    if instance.error_space:
        raise Finding(f"the view {view.name} has stopped: {instance.error}")
    last_id = session.value("SELECT coalesce(max(notification_id), 0) FROM decisis.events")
    if instance.last_notification_id > last_id:
        raise Finding(f"the view {view.name} has read past the end of the log, by decisis.tracking")

    with session.connection.transaction(force_rollback=True):
        scratch = "decisis_scratch_" + secrets.token_hex(8)
        _replay(snapshot, view, instance, scratch, report)
        # The usual settings favour indexes, and from here on every row is read.
        session.run("SET LOCAL enable_seqscan = on")
        present = snapshot.tables_in(instance.schema)
        for table in snapshot.tables_in(scratch):
            if table not in present:
                problem = "the table is missing"
            elif table in view.unverified:
                continue
            else:
                problem = _difference(session, _quoted(instance.schema, table), _quoted(scratch, table))
            if problem:
                raise _finding(view, table, problem)
        if isinstance(view, VectorsView):
            for table, problem in _vector_faults(session, instance):
                raise _finding(view, table, problem)


def _finding(view: View, table: str, problem: str) -> Finding:
    return Finding(f"view {view.name}, table {table}: {problem}. `decisis rebuild {view.name}` mends it")


def _replay(snapshot: Snapshot, view: View, instance: ViewInstance, scratch: str, report: Report) -> None:
    tables, reached = create_tables(snapshot.session, view, scratch), 0
    taken, done = positions_of(snapshot.session, instance), 0
    total = sum(taken.values())
    while done < total and (page := snapshot.log.page(tables, reached, _BATCH)):
        entries = [entry for entry in page if entry.position <= taken.get(entry.space, 0)]
        try:
            if entries:
                view.project(tables, entries)
        except Unavailable:
            raise
        except Exception as error:
            if snapshot.session.connection.closed:
                raise
            raise Finding(f"the view {view.name} cannot replay the log: {type(error).__name__}") from error
        reached, done = page[-1].id, done + len(entries)
        report(view.name, done, total)
    if done < total:
        raise Finding(f"the view {view.name} has read past the end of the log, by decisis.view_positions")


def _difference(session: Session, live: str, replayed: str) -> str | None:
    columns = _names(session, _COLUMNS, replayed)
    if columns != _names(session, _COLUMNS, live):
        return "its columns are not those that the view defines"
    primary = _names(session, _PRIMARY_KEY, replayed)
    key = ", ".join(map(_quoted, primary)) or '"whole row"'
    sides = [name if primary else f'(SELECT ROW(t.*)::text AS "whole row" FROM {name} t)' for name in (live, replayed)]
    found: Row | None = session.value(
        _FIRST_DIFFERENCE.format(key=key, digest=_DIGEST, live=sides[0], replayed=sides[1])
    )
    if found is None:
        return None
    if not primary:
        return f"the row {found['whole row']:.300} is there more or less often than the log says"

    row = _described(session, {name: found[name] for name in primary})
    held, due = (_row_at(session, table, key, found) for table in (live, replayed))
    if held is None or due is None:
        return f"the row {row} " + ("is missing" if held is None else "does not follow from the log")
    changed = [name for name in columns if held[name] != due[name]]
    return f"the row {row} differs from the log in {', '.join(changed) or 'how often it is there'}"


def _row_at(session: Session, table: str, key: str, values: Row) -> Row | None:
    wanted = f"SELECT {key} FROM jsonb_populate_record(NULL::{table}, {sql.quote(as_json(values))})"
    return session.value(f"SELECT to_jsonb(t.*) FROM {table} t WHERE ({key}) = ({wanted}) LIMIT 1")


def _vector_faults(session: Session, instance: ViewInstance) -> Iterator[tuple[str, str]]:
    for table, (problem, condition) in _VECTOR_FAULTS.items():
        key = "space, position" if table == "statements" else "space, digest"
        for row in session.rows(
            f"SELECT {key} FROM {instance.schema}.{table} t WHERE {condition.format(schema=instance.schema)} "
            f"ORDER BY {key} LIMIT 1"
        ):
            yield table, f"the row {_described(session, row)} {problem}"


def _described(session: Session, key: Row) -> str:
    """With a namespace's name in place of its id."""
    query = "SELECT org || '/' || namespace FROM decisis.heads WHERE replace(space::text, '-', '') = %s"
    if "space" in key and (name := session.value(query, [str(key["space"]).replace("-", "")])):
        key = key | {"space": name}
    return "(" + ", ".join(f"{column} {value!s:.300}" for column, value in key.items()) + ")"


def _names(session: Session, query: str, table: str) -> list[str]:
    return [row["attname"] for row in session.rows(query, [table])]


def _quoted(*names: str) -> str:
    return sql.Identifier(*names).as_string()
