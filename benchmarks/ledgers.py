"""Ledgers of the corpus at each size, imported by the real command and kept for later runs."""

import json
import time
from pathlib import Path
from typing import NamedTuple

import orjson
import psycopg

from benchmarks import corpus
from benchmarks.harness import WORK, Postgres, run
from benchmarks.vector_cache import vector_cache
from decisis.api.settings import LedgerSettings
from decisis.application.bootstrap import open_database
from decisis.projections.engine.instances import all_instances, find
from decisis.projections.precedents.words import statement
from decisis.projections.vectors import backlog
from decisis.projections.vectors.view import EMBED
from decisis.store.log import Log

MOST_WITH_VECTORS = 100_000

_GRAPH_POSITION = """
SELECT notification_id FROM decisis.tracking JOIN decisis.view_copies ON schema = application_name WHERE name = 'graph'
"""


class Imported(NamedTuple):
    seconds_to_chain_view: float
    seconds_in_all: float
    peak_mb: float


def lines_file(count: int) -> Path:
    path = WORK / f"corpus-{count}.jsonl"
    if not path.exists():
        with path.with_suffix(".part").open("wb") as file:
            file.writelines(orjson.dumps(line) + b"\n" for line in corpus.decisions(count))
        path.with_suffix(".part").rename(path)
    return path


def import_lines(database: Postgres, count: int) -> Imported:
    path = lines_file(count)
    run("status", *database.flags)
    reached: dict[int, float] = {}
    with psycopg.connect(database.url, autocommit=True) as watcher:
        started = time.perf_counter()

        def watch() -> None:
            for (position,) in watcher.execute(_GRAPH_POSITION):
                reached.setdefault(position, time.perf_counter() - started)

        usage = run("import", path, "--no-embed", *database.flags, meanwhile=watch)
        watch()
    return Imported(reached[max(reached)], usage.seconds, usage.peak_mb)


def name_of(count: int) -> str:
    return f"corpus_{count}"


def how_imported(postgres: Postgres, count: int) -> Imported | None:
    sql = f"SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = '{name_of(count)}'"
    return next((Imported(*json.loads(note)) for (note,) in postgres.execute(sql) if note), None)


def ledger_of(postgres: Postgres, count: int) -> Postgres:
    """At rest: every view has caught up, and the model has nothing left to do."""
    if how_imported(postgres, count) is None:
        database = postgres.fresh(name_of(count))
        imported = import_lines(database, count)
        _finish_backlog(database, with_vectors=count <= MOST_WITH_VECTORS)
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")
        postgres.execute(f"COMMENT ON DATABASE {name_of(count)} IS '{json.dumps(imported)}'")
    return postgres.database(name_of(count))


def _finish_backlog(postgres: Postgres, with_vectors: bool) -> None:
    """The embedder's own steps, fed from the cache. Pairing for conflicts is skipped, as no search reads it."""
    with open_database(LedgerSettings(postgres.url)) as database, vector_cache() as cache:
        log, instance = Log(database), find(all_instances(database), "vectors", "live")
        assert instance
        while with_vectors and (items := backlog.claim(log, instance, EMBED, 100)):
            backlog.store_embeddings(log, instance, [(digest, cache.embed(statement(it))) for digest, it in items])
        postgres.execute(f"TRUNCATE {instance.schema}.backlog, {instance.schema}.pending")
