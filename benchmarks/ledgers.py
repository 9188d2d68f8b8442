"""Ledgers of the corpus at each size, imported by the real command and kept for later runs."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import orjson
import psycopg

from benchmarks import corpus
from benchmarks.harness import WORK, Postgres, run
from benchmarks.vector_cache import vector_cache
from decisis.application.bootstrap import open_database
from decisis.application.settings import LedgerSettings
from decisis.domain.keys import digest
from decisis.projections.catalog import all_views
from decisis.projections.engine.instances import all_instances, find
from decisis.projections.vectors import backlog
from decisis.store.log import Log

MOST_WITH_VECTORS = 100_000

_GRAPH_POSITION = """
SELECT position FROM decisis.view_positions JOIN decisis.view_copies ON id = copy_id WHERE name = 'graph'
"""


class Corpus(Protocol):
    """A module that invents decisions."""

    __name__: str

    def decisions(self, count: int, /) -> Iterator[dict[str, Any]]: ...
    def queries(self, count: int, seed: int, /) -> Iterator[str]: ...


class Imported(NamedTuple):
    seconds_to_graph_view: float
    seconds_in_all: float
    peak_mb: float


def lines_file(count: int, source: Corpus = corpus) -> Path:
    path = WORK / f"{name_of(count, source)}.jsonl"
    if not path.exists():
        with path.with_suffix(".part").open("wb") as file:
            file.writelines(orjson.dumps(line) + b"\n" for line in source.decisions(count))
        path.with_suffix(".part").rename(path)
    return path


def import_lines(database: Postgres, count: int, source: Corpus = corpus) -> Imported:
    path = lines_file(count, source)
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


def name_of(count: int, source: Corpus = corpus) -> str:
    return f"{source.__name__.rpartition('.')[2]}_{count}"


def _shape() -> str:
    return digest(*(f"{view.version} {view.schema_hash}" for view in all_views()))


def how_imported(postgres: Postgres, count: int, source: Corpus = corpus) -> Imported | None:
    """None also for a ledger whose views have changed since, which a server would rebuild while it is measured."""
    sql = f"SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = '{name_of(count, source)}'"
    notes = [json.loads(note) for (note,) in postgres.execute(sql) if note]
    return next((Imported(*note[1:]) for note in notes if note[0] == _shape()), None)


def ledger_of(postgres: Postgres, count: int, source: Corpus = corpus) -> Postgres:
    """At rest: every view has caught up, and the model has nothing left to do."""
    name, with_vectors = name_of(count, source), count <= MOST_WITH_VECTORS
    if how_imported(postgres, count, source) is None:
        database = postgres.fresh(name)
        imported = import_lines(database, count, source)
        _finish_backlog(database, with_vectors)
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")
        postgres.execute(f"COMMENT ON DATABASE {name} IS '{json.dumps([_shape(), *imported])}'")
    else:  # an earlier benchmark may have recorded in it
        _finish_backlog(postgres.database(name), with_vectors)
    return postgres.database(name)


def _finish_backlog(postgres: Postgres, with_vectors: bool) -> None:
    """The embedder's own steps, fed from the cache."""
    with open_database(LedgerSettings(postgres.url)) as database, vector_cache() as cache:
        log, instance = Log(database), find(all_instances(database), "vectors", "live")
        assert instance
        while with_vectors and (space := database.value(f"SELECT space FROM {instance.schema}.backlog LIMIT 1")):
            items = backlog.claim(log, instance, space, 100)
            backlog.store_embeddings(log, instance, [(item.digest, cache.embed(item.text)) for item in items])
        postgres.execute(f"TRUNCATE {instance.schema}.backlog, {instance.schema}.pending")
        conflicts = find(all_instances(database), "conflicts", "live")
        assert conflicts
        postgres.execute(f"TRUNCATE {conflicts.schema}.backlog")  # or the judge would be at work while it is measured
