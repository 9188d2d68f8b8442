"""What a long history, or many namespaces, cost."""

import os
import time
from pathlib import Path
from typing import Any

from benchmarks.harness import Postgres, report, serve, with_children

_DECISION = {"category": "c", "scenario": "Which queue?", "outcome": "SQS", "agent": "a", "memory_key": "k"}
_SIZE = """SELECT sum(pg_relation_size(oid))::bigint FROM pg_class
           WHERE relkind = 'r' AND relnamespace::regnamespace::text ~ '^decisis(_graph|$)'"""


def _outcome_and_correction(number: int) -> list[dict[str, Any]]:
    return [
        {"op": "decision.outcome", "memory_key": "k", "realized_outcome": f"Week {number}"},
        {"op": "decision.record", **_DECISION, "reasoning": f"Wording {number}", "corrects": True},
    ]


def _overwrite_and_revert(number: int) -> list[dict[str, Any]]:
    return [
        {"op": "decision.outcome", "memory_key": "k", "realized_outcome": f"Week {number}"},
        {"op": "decision.record", **_DECISION | {"outcome": f"Queue {number}"}, "reasoning": "A slip"},
        {"op": "decision.revert", "memory_key": "k", "reason": "It was a slip"},
    ]


def growth(postgres: Postgres, sizes: tuple[int, int] = (100, 1_000)) -> None:
    """One key's history, and one ten times as long."""
    for step in (_outcome_and_correction, _overwrite_and_revert):
        costs: list[tuple[float, int]] = []
        for size in sizes:
            database = postgres.fresh("scratch")
            with serve(*database.flags, "--conflict-model", "off", "--read-wait", "600") as server:
                server.call("decision.record", **_DECISION, reasoning="At first")
                server.call("decision.get", memory_key="k")
                [(empty,)], started = database.execute(_SIZE), time.perf_counter()
                for number in range(size):
                    results = server.call("ledger.batch", operations=step(number))["results"]
                    if any("detail" in result for result in results):
                        raise RuntimeError(results)
                server.call("decision.get", memory_key="k")
                costs.append((time.perf_counter() - started, database.execute(_SIZE)[0][0] - empty))
        seconds, space = (large / small for small, large in zip(*costs, strict=True))
        work = f"{step.__name__.strip('_').replace('_', ' ')}, {sizes[1]:,} times against {sizes[0]:,}"
        report(work, f"{seconds:.1f} times as long, {space:.1f} times the space", "15 times", max(seconds, space) <= 15)


def _cpu_seconds(pids: list[int]) -> float:
    ticks = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13] for pid in pids)
    return sum(int(count) for counts in ticks for count in counts) / os.sysconf("SC_CLK_TCK")


def idle(postgres: Postgres, namespaces: int = 10_000, seconds: float = 10) -> None:
    """With no embedding model, so that every namespace has a backlog which cannot be worked off."""
    with serve(*postgres.fresh("scratch").flags, "--embedding-model", "/no/such/model") as server:
        for number in range(namespaces):
            server.call("decision.record", **_DECISION, reasoning="Because", namespace=f"n{number}")
        while b'decisis_worker_backlog{worker="doubt"} 0' not in server.get("/metrics"):
            time.sleep(2)
        time.sleep(seconds)
        pids = with_children(server.pid)
        before = _cpu_seconds(pids)
        time.sleep(seconds)
        share = (_cpu_seconds(pids) - before) / seconds
    report(f"an idle server and projector, {namespaces:,} namespaces and no model", f"{share:.0%} of a core")
