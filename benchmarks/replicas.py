"""How much of a search's work is left to the primary once a streaming replica serves it."""

import tempfile
from pathlib import Path

import psycopg

from benchmarks.cluster import wait_for
from benchmarks.harness import WORK, Postgres, Server, report, serve, times_of
from benchmarks.ledgers import ledger_of
from benchmarks.reads import precedents_reader
from benchmarks.standby import streaming_replica
from decisis.store.embedded import EmbeddedPostgres

_BACKENDS = "SELECT pid FROM pg_stat_activity WHERE application_name = 'decisis'"


def primary_share(postgres: Postgres, size: int = 10_000, searches: int = 1_000) -> None:
    """In a cluster of its own, since a standby would otherwise copy every other benchmark's ledger."""
    with (
        EmbeddedPostgres(WORK / "primary") as url,
        tempfile.TemporaryDirectory(dir=WORK) as folder,
        streaming_replica(primary := ledger_of(Postgres(url), size), Path(folder)) as (_, replica),
    ):
        with serve(*primary.flags) as server:
            [alone] = _milliseconds_a_search(server, searches, primary)
        with serve(*primary.flags, "--replica-url", replica.url) as server:
            wait_for("the replica", lambda: not any(it["error"] for it in server.call("views.status")["workers"]))
            left, moved = _milliseconds_a_search(server, searches, primary, replica)
    measured = f"{left:.2f} ms against {alone:.2f} ms with no replica: {left / alone:.0%}; the replica {moved:.2f} ms"
    report(f"the primary's processor time for a search, {size:,} decisions", measured, "under 20%", 5 * left < alone)


def _milliseconds_a_search(server: Server, searches: int, *databases: Postgres) -> list[float]:
    """Of the processor time of the server's backends in each database, whatever they were doing."""
    read = precedents_reader(server)
    times_of(read, range(300))
    before = [_nanoseconds(database) for database in databases]
    times_of(read, range(searches))
    return [
        sum(spent - earlier.get(pid, 0) for pid, spent in _nanoseconds(database).items()) / searches / 1e6
        for database, earlier in zip(databases, before, strict=True)
    ]


def _nanoseconds(database: Postgres) -> dict[int, int]:
    with psycopg.connect(database.url) as connection:
        pids: list[int] = [pid for (pid,) in connection.execute(_BACKENDS)]
    return {pid: int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids}
