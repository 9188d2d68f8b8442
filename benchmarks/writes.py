"""Writing: single records from many clients, and imports."""

import sys
import time

from benchmarks import baselines, corpus
from benchmarks.harness import Postgres, free_port, listening, report, serve
from benchmarks.ledgers import import_lines
from benchmarks.load import answers_a_second

CLIENTS = 64


def record(postgres: Postgres) -> None:
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.baselines", postgres.fresh("scratch").url, str(port)]
    with listening(command, port, "/openapi.json"):
        baseline = answers_a_second(port, "decision.record", corpus.decisions(6_000), CLIENTS)
    with serve(*postgres.fresh("scratch").flags) as server:
        server.call("decision.precedents", query="wait until the model has loaded")
        ours = answers_a_second(server.port, "decision.record", corpus.decisions(30_000), CLIENTS)
        ended = time.perf_counter()
        server.settle()
        behind = time.perf_counter() - ended
    measured = f"{ours:,.0f}/s against {baseline:,.0f}/s: {ours / baseline:.1f}×; views level {behind:.1f} s later"
    report(f"decision.record, {CLIENTS} clients", measured, "3×", ours >= 3 * baseline)


def bulk_import(postgres: Postgres, count: int = 100_000) -> None:
    baseline = baselines.saves_a_second(postgres.fresh("scratch").url, corpus.decisions(8_000))
    imported = import_lines(postgres.fresh("scratch"), count)
    ours = count / imported.seconds_to_chain_view
    measured = f"{ours:,.0f}/s against {baseline:,.0f}/s: {ours / baseline:.1f}×"
    measured += f"; all views in {imported.seconds_in_all:.0f} s"
    report(f"import, {count:,} lines, until the chain view has them", measured, "5×", ours >= 5 * baseline)
