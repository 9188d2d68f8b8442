"""Reading: against Semantica, against ourselves at other sizes, and while bulk work goes on."""

import json
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from itertools import count as counting
from itertools import islice, takewhile
from pathlib import Path
from statistics import median

import grpc

from benchmarks import corpus
from benchmarks.harness import DECISIS, WORK, Postgres, Server, percentile_99, report, serve, times_of
from benchmarks.ledgers import ledger_of, name_of
from decisis.api.grpc.wire import message_type

Read = Callable[[int], object]


def some_keys(size: int, count: int) -> list[str]:
    return [corpus.key(n) for n in random.Random(1).sample(range(corpus.key_count(size)), count)]


def precedents_reader(server: Server) -> Read:
    queries = iter(corpus.queries(20_000, seed=1))  # none is repeated
    return lambda _: server.call("decision.precedents", query=next(queries))


def chain_reader(server: Server, size: int, direction: str = "upstream") -> Read:
    keys = some_keys(size, 5_000)
    return lambda n: server.call("decision.chain", memory_key=keys[n % len(keys)], direction=direction)


def list_reader(server: Server) -> Read:
    return lambda n: server.call("decision.list", category=["", *corpus.CATEGORIES[:4]][n % 5])


def median_ms(read: Read, count: int = 300) -> float:
    return median(times_of(read, range(count + 50))[50:])


def against_semantica(postgres: Postgres, size: int = 10_000) -> None:
    theirs = _semantica(
        {
            "lines": list(corpus.decisions(size)),
            "queries": list(corpus.queries(40, 1)),
            "keys": some_keys(size, 100),
        }
    )
    with serve(*ledger_of(postgres, size).flags) as server:
        ours = {
            "precedents": median_ms(precedents_reader(server)),
            "chain": median_ms(chain_reader(server, size)),
        }
    for op, wanted in (("precedents", 15), ("chain", 5)):
        ratio = theirs[op] / ours[op]
        measured = f"{ours[op]:.1f} ms against {theirs[op]:.0f} ms: {ratio:.1f}× faster"
        report(f"decision.{op}, median, {size:,} decisions", measured, f"{wanted}×", ratio >= wanted)


def _semantica(job: dict[str, object]) -> dict[str, float]:
    python = WORK / "semantica" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", WORK / "semantica"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "semantica==0.7.0"], check=True)
    script = Path(__file__).with_name("semantica_baseline.py")
    done = subprocess.run([python, script], input=json.dumps(job), capture_output=True, text=True, check=True, cwd=WORK)
    return json.loads(done.stdout.splitlines()[-1])


def search_at_scale(postgres: Postgres, small: int = 10_000, large: int = 100_000) -> None:
    took: dict[int, float] = {}
    for size in (small, large):
        with serve(*ledger_of(postgres, size).flags) as server:
            took[size] = median_ms(precedents_reader(server))
    _report_growth("decision.precedents", took, 2)


def others_at_scale(postgres: Postgres, small: int = 10_000, large: int = 1_000_000) -> None:
    took: dict[str, dict[int, float]] = {}
    for size in (small, large):
        with (
            serve(*ledger_of(postgres, size).flags) as server,
            grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}") as channel,
        ):
            reads = {
                "decision.chain": chain_reader(server, size),
                "gRPC Precedents": _grpc_reader(channel),
                "decision.list": list_reader(server),
                "decision.record": _recorder(server, size),
            }
            for name, read in reads.items():
                took.setdefault(name, {})[size] = median_ms(read)
    for name, by_size in took.items():
        _report_growth(name, by_size, 1.5)


def _grpc_reader(channel: grpc.Channel) -> Read:
    request, response = message_type("PrecedentsRequest"), message_type("PrecedentsResponse")
    call = channel.unary_unary(
        "/cortexdb.v1.DecisionService/Precedents", request.SerializeToString, response.FromString
    )
    return lambda n: call(request(kind=corpus.CATEGORIES[n % 4]))


def _recorder(server: Server, size: int) -> Read:
    lines, keys = list(corpus.decisions(400, seed=2)), some_keys(size, 400)

    def record(n: int) -> object:
        new = {
            "memory_key": f"bench-{time.time_ns()}",
            "caused_by": [keys[n]],
            "influenced_by": [],
            "supersedes": [],
        }
        return server.call("decision.record", **lines[n] | new | {"subject": None})

    return record


def _report_growth(work: str, took: dict[int, float], most: float) -> None:
    (small, before), (large, after) = took.items()
    measured = f"{after:.1f} ms against {before:.1f} ms at {small:,}: {after / before:.2f}×"
    report(f"{work}, median, {large:,} decisions", measured, f"at most {most}×", after <= most * before)


def under_bulk_work(postgres: Postgres, size: int = 100_000) -> None:
    ledger_of(postgres, size)
    database = postgres.fresh("scratch", copy_of=name_of(size))
    with serve(*database.flags) as server:
        reads = {
            "precedents": precedents_reader(server),
            "chain": chain_reader(server, size),
            "list": list_reader(server),
        }
        _tails(reads, iter(range(200)))
        at_rest = _tails(reads, iter(range(600)))

        rebuild = subprocess.Popen(
            [*DECISIS, "rebuild", "graph", *database.flags],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while not any(view["rebuilding"] for view in server.call("views.status")["views"]):
            time.sleep(0.05)
        during = {"a rebuild by command": _tails(reads, takewhile(lambda _: rebuild.poll() is None, counting()))}
        rebuild.wait()

        server.call("views.rebuild", views=["graph"])
        during["a rebuild in the server"] = _tails(reads, iter(range(600)))
        while any(view["rebuilding"] is not None for view in server.call("views.status")["views"]):
            time.sleep(1)

        lines = (
            line | {"op": "decision.record", "memory_key": f"backlog-{n}"}
            for n, line in enumerate(corpus.decisions(5_000, 3))
        )
        while batch := list(islice(lines, 1000)):
            server.call("ledger.batch", operations=batch)
        server.settle()
        during["an embedding backlog"] = _tails(reads, iter(range(600)))
        pending, started = server.call("views.status")["pending_embeddings"], time.perf_counter()
        time.sleep(10)
        embedded = pending - server.call("views.status")["pending_embeddings"]
        rate = embedded / (time.perf_counter() - started)

    for work, tails in during.items():
        measured = ", ".join(f"{op} {tails[op]:.1f} ms ({tails[op] / at_rest[op]:.1f}×)" for op in reads)
        report(
            f"99th percentile during {work}",
            measured,
            "at most 3×",
            all(tails[op] <= 3 * at_rest[op] for op in reads),
        )
    report("embedding a backlog, idle server, 40-word decisions", f"{rate:.0f}/s")


def _tails(reads: dict[str, Read], rounds: Iterator[int]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in reads}
    for n in rounds:
        for name, read in reads.items():
            times[name] += times_of(read, [n])
    return {name: percentile_99(taken) for name, taken in times.items()}
