"""Reading: against Semantica, against ourselves at other sizes, and while bulk work goes on."""

import random
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import count as counting
from itertools import islice, takewhile

import grpc

from benchmarks import corpus
from benchmarks.harness import (
    DECISIS,
    Postgres,
    Read,
    Server,
    in_turns,
    percentile_99,
    report,
    serve,
    timed,
    times_of,
)
from benchmarks.ledgers import ledger_of, name_of
from benchmarks.search import semantica, warm_up
from decisis.api.grpc.wire import message_type


def some_keys(size: int, count: int) -> list[str]:
    return [corpus.key(n) for n in random.Random(1).sample(range(corpus.key_count(size)), count)]


def precedents_reader(server: Server, size: int) -> Read:
    warm_up(server, size)
    queries = iter(corpus.queries(20_000, seed=1))  # none is repeated
    return lambda _: server.call("decision.precedents", query=next(queries))


def chain_reader(server: Server, size: int, direction: str = "both") -> Read:
    keys = some_keys(size, 5_000)
    return lambda n: server.call("decision.chain", memory_key=keys[n % len(keys)], direction=direction)


def list_reader(server: Server) -> Read:
    return lambda n: server.call("decision.list", category=["", *corpus.CATEGORIES[:4]][n % 5])


def against_semantica(postgres: Postgres, size: int = 10_000) -> None:
    keys = some_keys(size, 5_000)
    with serve(*ledger_of(postgres, size).flags) as server, semantica(size) as theirs:
        works = {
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


def search_at_scale(postgres: Postgres) -> None:
    _compare_sizes(postgres, 10_000, 100_000, 2, {"decision.precedents": precedents_reader})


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
        on_small.settle()
        on_large.settle()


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
            "precedents": precedents_reader(server, size),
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
