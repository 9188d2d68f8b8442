"""Reading: against Semantica, against ourselves at other sizes, and while bulk work goes on."""

import json
import random
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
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
Timer = Callable[[int], float]  # in milliseconds


def some_keys(size: int, count: int) -> list[str]:
    return [corpus.key(n) for n in random.Random(1).sample(range(corpus.key_count(size)), count)]


def precedents_reader(server: Server) -> Read:
    queries = iter(corpus.queries(20_000, seed=1))  # none is repeated
    return lambda _: server.call("decision.precedents", query=next(queries))


def chain_reader(server: Server, size: int, direction: str = "both") -> Read:
    keys = some_keys(size, 5_000)
    return lambda n: server.call("decision.chain", memory_key=keys[n % len(keys)], direction=direction)


def list_reader(server: Server) -> Read:
    return lambda n: server.call("decision.list", category=["", *corpus.CATEGORIES[:4]][n % 5])


def in_turns(ours: Timer, other: Timer, rounds: int = 20, each: int = 15, other_each: int = 15) -> tuple[float, float]:
    """Two medians. They take turns, since a shared machine's speed drifts; the first rounds only warm up."""
    times: tuple[list[float], list[float]] = ([], [])
    for round_ in range(rounds + 3):
        for timer, count, taken in zip((ours, other), (each, other_each), times, strict=True):
            taken += [timer(round_ * count + n) for n in range(count)][: count * (round_ >= 3)]
    return median(times[0]), median(times[1])


def timed(read: Read) -> Timer:
    return lambda n: times_of(read, [n])[0]


def against_semantica(postgres: Postgres, size: int = 10_000) -> None:
    queries, keys = list(corpus.queries(100, seed=1)), some_keys(size, 5_000)
    with serve(*ledger_of(postgres, size).flags) as server, _semantica(size) as theirs:
        works = {
            "decision.precedents": (precedents_reader(server), lambda n: theirs("precedents", queries[n]), 2, 15),
            "decision.chain, both ways": (chain_reader(server, size), lambda n: theirs("both", keys[n]), 15, 5),
            "decision.chain, upstream only": (
                chain_reader(server, size, "upstream"),
                lambda n: theirs("upstream", keys[n]),
                15,
                5,
            ),
        }
        for work, (read, timer, their_each, wanted) in works.items():
            ours, baseline = in_turns(timed(read), timer, other_each=their_each)
            measured = f"{ours:.1f} ms against {baseline:.0f} ms: {baseline / ours:.1f}× faster"
            report(f"{work}, median, {size:,} decisions", measured, f"{wanted}×", baseline >= wanted * ours)


@contextmanager
def _semantica(size: int) -> Generator[Callable[[str, str], float]]:
    python = WORK / "semantica" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", WORK / "semantica"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "semantica==0.7.0"], check=True)
    command = [python, Path(__file__).with_name("semantica_baseline.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=WORK) as process:

        def ask(work: str, argument: str) -> float:
            print(json.dumps([work, argument]), file=process.stdin, flush=True)
            return next(float(line[3:]) for line in process.stdout or () if line.startswith("ms "))

        print(json.dumps(list(corpus.decisions(size))), file=process.stdin)
        yield ask


def search_at_scale(postgres: Postgres) -> None:
    _compare_sizes(postgres, 10_000, 100_000, 2, {"decision.precedents": lambda server, _: precedents_reader(server)})


def others_at_scale(postgres: Postgres) -> None:
    readers = {
        "decision.chain": chain_reader,
        "gRPC Precedents": lambda server, _: _grpc_reader(grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}")),
        "decision.list": lambda server, _: list_reader(server),
        "decision.record": _recorder,
    }
    _compare_sizes(postgres, 10_000, 1_000_000, 1.5, readers)


def _compare_sizes(
    postgres: Postgres, small: int, large: int, most: float, readers: Mapping[str, Callable[[Server, int], Read]]
) -> None:
    flags = {size: ledger_of(postgres, size).flags for size in (small, large)}
    with serve(*flags[small]) as on_small, serve(*flags[large]) as on_large:
        for work, reader in readers.items():
            before, after = in_turns(timed(reader(on_small, small)), timed(reader(on_large, large)))
            measured = f"{after:.1f} ms against {before:.1f} ms at {small:,}: {after / before:.2f}×"
            report(f"{work}, median, {large:,} decisions", measured, f"at most {most}×", after <= most * before)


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
