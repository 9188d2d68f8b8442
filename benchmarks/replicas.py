"""How much of a search's work is left to the primary once a streaming replica serves it."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psycopg

from benchmarks.cluster import wait_for
from benchmarks.harness import WORK, Postgres, report, serve, times_of
from benchmarks.ledgers import ledger_of
from benchmarks.reads import Read, precedents_reader
from benchmarks.standby import streaming_replica
from decisis.store.embedded import EmbeddedPostgres

_BACKENDS = "SELECT pid FROM pg_stat_activity WHERE application_name = 'decisis'"


class Cost(NamedTuple):
    """Milliseconds of processor time a search, in the server's backends in one database."""

    total: float
    idle: float  # what they spend on polling in as long a time without searches


def primary_share(postgres: Postgres, size: int = 10_000, searches: int = 1_000) -> None:
    """In a cluster of its own, since a standby would otherwise copy every other benchmark's ledger."""
    with (
        EmbeddedPostgres(WORK / "primary") as url,
        tempfile.TemporaryDirectory(dir=WORK) as folder,
        streaming_replica(primary := ledger_of(Postgres(url), size), Path(folder)) as (_, replica),
    ):
        with serve(*primary.flags) as server:
            [alone] = _costs(precedents_reader(server, size), searches, primary)
        with serve(*primary.flags, "--replica-url", replica.url) as server:
            wait_for("the replica", lambda: not any(it["error"] for it in server.call("views.status")["workers"]))
            left, moved = _costs(precedents_reader(server, size), searches, primary, replica)
    share, without_polling = left.total / alone.total, (left.total - left.idle) / (alone.total - alone.idle)
    measured = f"{left.total:.2f} ms against {alone.total:.2f} ms with no replica: {share:.0%}"
    measured += f", or {without_polling:.0%} less idle polling; the replica takes {moved.total:.2f} ms"
    report(f"the primary's processor time for a search, {size:,} decisions", measured, "under 20%", share < 0.2)


def _costs(read: Read, searches: int, *databases: Postgres) -> list[Cost]:
    def spent_on(work: Callable[[], object]) -> list[float]:
        before = [_nanoseconds(database) for database in databases]
        work()
        return [
            sum(spent - earlier.get(pid, 0) for pid, spent in _nanoseconds(database).items()) / searches / 1e6
            for database, earlier in zip(databases, before, strict=True)
        ]

    times_of(read, range(searches // 4))
    times: list[float] = []
    totals = spent_on(lambda: times.extend(times_of(read, range(searches))))
    return list(map(Cost, totals, spent_on(lambda: time.sleep(sum(times) / 1000))))


def _nanoseconds(database: Postgres) -> dict[int, int]:
    with psycopg.connect(database.url) as connection:
        pids: list[int] = [pid for (pid,) in connection.execute(_BACKENDS)]
    return {pid: int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids}
