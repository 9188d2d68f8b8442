"""Writing: single records from many clients, and imports."""

import sys
import time
from itertools import islice
from statistics import mean

from benchmarks import baselines, corpus
from benchmarks.harness import Postgres, free_port, listening, report, serve, suspended
from benchmarks.ledgers import import_lines
from benchmarks.load import answers_a_second

CLIENTS, ROUNDS = 64, 5


def record(postgres: Postgres) -> None:
    """In turns with the baseline, since a shared machine's speed drifts from one minute to the next."""
    port, rounds = free_port(), list[tuple[float, float, float]]()
    command = [sys.executable, "-m", "benchmarks.baselines", postgres.fresh("baseline").url, str(port)]
    their_lines, our_lines = corpus.decisions(10**6), corpus.decisions(10**6)
    with listening(command, port, "/openapi.json"), serve(*postgres.fresh("scratch").flags) as server:
        server.call("decision.precedents", query="wait until the model has loaded")
        for _ in range(ROUNDS):
            with suspended(server):  # or it would embed while the baseline runs
                baseline = answers_a_second(port, "decision.record", islice(their_lines, 1_500), CLIENTS)
            ours = answers_a_second(server.port, "decision.record", islice(our_lines, 6_000), CLIENTS)
            ended = time.perf_counter()
            server.settle()
            rounds.append((ours, baseline, time.perf_counter() - ended))
    ours, baseline, behind = map(mean, zip(*rounds, strict=True))
    measured = f"{ours:,.0f}/s against {baseline:,.0f}/s: {ours / baseline:.1f}×; views level {behind:.1f} s later"
    report(f"decision.record, {CLIENTS} clients", measured, "3×", ours >= 3 * baseline)


def bulk_import(postgres: Postgres, count: int = 100_000) -> None:
    def saves_a_second() -> float:
        return baselines.saves_a_second(postgres.fresh("baseline").url, corpus.decisions(5_000))

    before = saves_a_second()
    imported = import_lines(postgres.fresh("scratch"), count)
    baseline = mean([before, saves_a_second()])
    ours = count / imported.seconds_to_chain_view
    measured = f"{ours:,.0f}/s against {baseline:,.0f}/s: {ours / baseline:.1f}×"
    measured += f"; all views in {imported.seconds_in_all:.0f} s"
    report(f"import, {count:,} lines, until the chain view has them", measured, "5×", ours >= 5 * baseline)
