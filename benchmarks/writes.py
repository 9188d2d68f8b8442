"""Writing: single records from many clients, and imports."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import chain, islice
from statistics import mean, median
from typing import Any
from uuid import uuid4

import orjson
from eventsourcing.persistence import StoredEvent

from benchmarks import baselines, corpus
from benchmarks.harness import Postgres, free_port, in_turns, listening, report, serve, suspended, timed
from benchmarks.ledgers import import_lines
from benchmarks.load import answers_a_second
from decisis.application.bootstrap import open_ledger
from decisis.application.handlers.decisions import record_command
from decisis.application.settings import LedgerSettings
from decisis.contract.decisions import RecordRequest
from decisis.contract.parsing import load_object, parse
from decisis.contract.stages import RUN, stage
from decisis.domain.values import Author
from decisis.store.submissions import CommandEnvelope, Submission

CLIENTS, ROUNDS = 64, 5
_SLICE = 400  # lines that are timed at a stretch


def record(postgres: Postgres) -> None:
    _record(postgres, target=4.5)
    _record(postgres, "--workers=2", namespaces=8, target=4.5)
    _record(postgres, "--workers=2", "--no-projector", namespaces=8, target=8)


def _record(postgres: Postgres, *more: str, namespaces: int = 1, target: float, each_round: int = 6_000) -> None:
    """In turns with the baseline, which is one process, since a shared machine's speed drifts by the minute."""
    port, rounds = free_port(), list[tuple[float, float, float]]()
    command = [sys.executable, "-m", "benchmarks.baselines", postgres.fresh("baseline").url, str(port)]
    names, is_projecting = [f"team-{number}" for number in range(namespaces)], "--no-projector" not in more
    their_lines = corpus.decisions(10**6)
    our_lines = chain.from_iterable(zip(*map(_lines_of, names), strict=True))
    with listening(command, port, "/openapi.json"), serve(*postgres.fresh("scratch").flags, *more) as server:
        answers_a_second(server.port, "decision.precedents", [{"query": "wait until the model has loaded"}] * 16, 16)
        for _ in range(ROUNDS):
            with suspended(server):  # or it would embed while the baseline runs
                baseline = answers_a_second(port, "decision.record", islice(their_lines, each_round // 4), CLIENTS)
            ours = answers_a_second(server.port, "decision.record", islice(our_lines, each_round), CLIENTS)
            ended = time.perf_counter()
            for name in names * is_projecting:
                server.settle(namespace=name)
            rounds.append((ours, baseline, time.perf_counter() - ended))
    ours, baseline, behind = map(mean, zip(*rounds, strict=True))
    measured = f"{ours:,.0f}/s against {baseline:,.0f}/s: {ours / baseline:.1f}×"
    measured += f"; views level {behind:.1f} s later" * is_projecting
    report(" ".join([f"decision.record, {CLIENTS} clients", *more]), measured, f"{target}×", ours >= target * baseline)


def _lines_of(namespace: str) -> Iterator[dict[str, Any]]:
    return (line | {"namespace": namespace} for line in corpus.decisions(10**6))


def fresh_read(postgres: Postgres) -> None:
    """A read that has to wait for the write before it, against the same two requests with no such wait."""
    with serve(*postgres.fresh("scratch").flags, "--conflict-model", "off") as server:
        lines = corpus.decisions(10**6)
        settled = server.call("decision.record", **next(corpus.decisions(1)), namespace="settled")["memory_key"]

        def write_and_read(is_fresh: bool, _: int) -> None:
            key = server.call("decision.record", **next(lines))["memory_key"]
            server.call(
                "decision.get", **{"memory_key": key} if is_fresh else {"memory_key": settled, "namespace": "settled"}
            )

        fresh, plain = in_turns(timed(partial(write_and_read, True)), timed(partial(write_and_read, False)))
    report("a write and then a read of it", f"{fresh:.1f} ms against {plain:.1f} ms, {fresh / plain:.1f} times")


def bulk_import(postgres: Postgres, count: int = 100_000) -> None:
    def saves_a_second() -> float:
        return baselines.saves_a_second(postgres.fresh("baseline").url, corpus.decisions(5_000))

    before = saves_a_second()
    imported = import_lines(postgres.fresh("scratch"), count)
    baseline = mean([before, saves_a_second()])
    ours = count / imported.seconds_to_graph_view
    measured = f"{ours:,.0f}/s against {baseline:,.0f}/s: {ours / baseline:.1f}×"
    measured += f"; all views in {imported.seconds_in_all:.0f} s"
    report(f"import, {count:,} lines, until the graph view has them", measured, "6×", ours >= 6 * baseline)


def stages(_: Postgres) -> None:
    """Whether contract/stages.py pays: the same steps over runs of lines, and over one line at a time."""
    author = Author("dev", "local", "import", "-", "-")
    steps: list[Callable[[Any], Any]] = [
        load_object,
        partial(parse, RecordRequest),
        partial(record_command, author=author),
        partial(CommandEnvelope, author=author, size=0),
    ]

    def in_stages(lines: list[Any]) -> list[Any]:
        runs = (lines[first : first + RUN] for first in range(0, len(lines), RUN))
        return [reduce(lambda run, step: stage(step, run), steps, run) for run in runs]

    def one_by_one(lines: list[Any]) -> list[Any]:
        decode, check, command, envelope = steps
        return [envelope(command(check(decode(line)))) for line in lines]

    def cpu_seconds(work: Callable[[list[Any]], object]) -> float:
        lines = [orjson.dumps(line) for line in islice(source, _SLICE)]
        started = time.thread_time()
        work(lines)
        return time.thread_time() - started

    source = corpus.decisions(10**6)
    saved = 1 - median(cpu_seconds(in_stages) / cpu_seconds(one_by_one) for _ in range(60))
    report(f"checking lines in runs of {RUN}, against one at a time", f"{saved:.0%} less CPU time")


def appends(postgres: Postgres, together: int = 32, rounds: int = 30) -> None:
    """Why the log has an insert of its own: the stock recorder's commit for each event, against a shared one."""
    alone, shared = list[float](), list[float]()
    lines, author = corpus.decisions(10**6), Author("dev", "local", "bench", "-", "-")
    with (
        baselines.stock_recorder(postgres.fresh("baseline").url) as recorder,
        open_ledger(LedgerSettings(postgres.fresh("scratch").url)) as ledger,
    ):
        for _ in range(rounds):
            batch = list(islice(lines, together))
            started = time.perf_counter()
            for line in batch:
                recorder.insert_events([StoredEvent(uuid4(), 1, "Recorded", orjson.dumps(line))])
            alone.append((time.perf_counter() - started) / together)
            commands = [record_command(parse(RecordRequest, line), author) for line in batch]
            started = time.perf_counter()
            ledger.writer.submit(Submission([CommandEnvelope(command, author, 0) for command in commands])).result()
            shared.append((time.perf_counter() - started) / together)
    measured = f"{median(shared) * 1e6:,.0f} µs against {median(alone) * 1e6:,.0f} µs"
    report(f"deciding and appending {together} commands a commit, against only appending each alone", measured)
