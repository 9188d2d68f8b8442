"""How fast a search is, against the least that it could take and against Semantica; and how much it finds."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from statistics import mean
from typing import Any

from benchmarks import cases, corpus
from benchmarks.harness import WORK, Postgres, Server, in_turns, peak_mb, report, serve, timed, with_children
from benchmarks.ledgers import Corpus, ledger_of, name_of
from decisis.application.bootstrap import open_ledger
from decisis.application.identity import DEFAULT_NAMESPACE, DEFAULT_ORG
from decisis.application.settings import LedgerSettings
from decisis.contract.filters import DecisionFilters
from decisis.domain.keys import space_id
from decisis.projections.models.loading import DEFAULT_MODEL, Models
from decisis.projections.precedents.candidates import Finder
from decisis.projections.precedents.ranking import Wanted
from decisis.projections.precedents.scope import Scope
from decisis.projections.precedents.search import NEAREST, VIEWS, nearest_positions, query_words

CORPORA: dict[str, Corpus] = {"varied": corpus, "templated": cases}
_SPACE = space_id(DEFAULT_ORG, DEFAULT_NAMESPACE)
_WHERES: dict[str, Callable[[Random], dict[str, Any]]] = {
    "a range that keeps most": lambda random: {"amount": {"gte": random.randrange(300)}},
    "a value and a range": lambda random: {"tier": "gold", "amount": {"gte": random.randrange(200, 400)}},
    "a list": lambda random: {"country": {"in": random.sample(["DE", "ES", "FR", "GB", "IT"], 2)}},
    "a range that keeps a hundredth": lambda random: {
        "amount": {"gt": (low := random.randrange(990)), "lte": low + 10}
    },
}


def searcher(
    server: Server, queries: Iterator[str], fields: Callable[[int], dict[str, Any]] = lambda _: {}
) -> Callable[[int], object]:
    return lambda n: server.call("decision.precedents", query=next(queries), **fields(n))


def warm_up(server: Server, size: int) -> None:
    """The second search has a server read the namespace into memory, in the background."""
    for _ in range(2):
        server.call("decision.precedents", query="anything")
    while any(worker["waiting"] for worker in server.call("views.status")["workers"]):
        time.sleep(0.5)
    time.sleep(1 + size / 5_000)


def speed(postgres: Postgres, size: int = 10_000) -> None:
    for name, source in CORPORA.items():
        with serve(*ledger_of(postgres, size, source).flags) as server, semantica(size, source) as theirs:
            warm_up(server, size)
            _against_the_least(server, f"precedents, {size:,} {name} decisions", source)
            _against_semantica(server, f"precedents, {size:,} {name} decisions", source, theirs)


def while_judging(postgres: Postgres, size: int = 10_000, imported: int = 1_000) -> None:
    ledger_of(postgres, size)
    with serve(*postgres.fresh("scratch", copy_of=name_of(size)).flags) as server:
        warm_up(server, size)
        lines = enumerate(corpus.decisions(imported, 3))
        new = [line | {"op": "decision.record", "memory_key": f"judged-{n}", "supersedes": []} for n, line in lines]
        server.call("ledger.batch", operations=new)
        server.settle(embedded=True)
        _against_the_least(server, f"precedents, {size:,} decisions, while {imported:,} are judged", corpus)
        if not any(it["waiting"] for it in server.call("views.status")["workers"] if it["name"] == "conflicts"):
            raise RuntimeError("the judging ended before the measurement did")


def _against_the_least(server: Server, work: str, source: Corpus) -> None:
    model, same_queries = Models().get(DEFAULT_MODEL), source.queries(20_000, 1)
    least = timed(lambda _: (model.embed(next(same_queries)), server.get("/healthz")))
    ours, floor = in_turns(timed(searcher(server, source.queries(20_000, 1))), least)
    measured = f"{ours:.1f} ms against {floor:.1f} ms: {ours / floor:.2f}×"
    report(f"{work}, against embedding and an empty request", measured, "at most 1.6×", ours <= 1.6 * floor)


def _against_semantica(server: Server, work: str, source: Corpus, theirs: Callable[..., float]) -> None:
    queries, their_queries = source.queries(20_000, 2), source.queries(20_000, 2)
    search = searcher(server, queries)
    for way, read in (("", search), (", a new connection each", lambda n: (server.disconnect(), search(n)))):
        ours, baseline = in_turns(timed(read), lambda _: theirs("precedents", next(their_queries)), other_each=1)
        measured = f"{ours:.1f} ms against {baseline:.0f} ms: {baseline / ours:.1f}× faster"
        report(f"{work}, against Semantica{way}", measured, "20×", baseline >= 20 * ours)
    if source is cases:
        ours, baseline = in_turns(
            timed(searcher(server, queries, lambda n: {"category": cases.CATEGORIES[n % 20]})),
            lambda n: theirs("precedents", next(their_queries), cases.CATEGORIES[n % 20]),
        )
        measured = f"{ours:.1f} ms against {baseline:.1f} ms"
        report(f"{work}, a category that keeps a twentieth, against Semantica", measured, "no slower", ours <= baseline)


@contextmanager
def semantica(size: int, source: Corpus = corpus) -> Generator[Callable[..., float]]:
    python = WORK / "semantica" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", WORK / "semantica"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "semantica==0.7.0"], check=True)
    command = [python, Path(__file__).with_name("semantica_baseline.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=WORK) as process:

        def ask(work: str, argument: str, category: str | None = None) -> float:
            print(json.dumps([work, argument, category]), file=process.stdin, flush=True)
            return next(float(line[3:]) for line in process.stdout or () if line.startswith("ms "))

        print(json.dumps(list(source.decisions(size))), file=process.stdin)
        ask("precedents", "wait until it has loaded them")
        yield ask


def with_where(postgres: Postgres, size: int = 100_000) -> None:
    database, random, queries = ledger_of(postgres, size, cases), Random(1), cases.queries(50_000, 3)
    with serve(*database.flags) as server:
        warm_up(server, size)
        for name, where in _WHERES.items():
            filtered = searcher(server, queries, lambda _, where=where: {"where": where(random)})
            ours, plain = in_turns(timed(filtered), timed(searcher(server, queries)), rounds=10)
            measured = f"{ours:.1f} ms against {plain:.1f} ms unfiltered: {ours / plain:.2f}×"
            report(f"precedents, {size:,} cases, where {name}", measured, "at most 3×", ours <= 3 * plain)
        peak = sum(map(peak_mb, with_children(server.pid)))
        report(f"a server's peak memory while it searches {size:,} cases", f"{peak:.0f} MB", "500 MB", peak < 500)
    filters = {"no filter": {}} | {f"where {name}": {"where": where(random)} for name, where in _WHERES.items()}
    _report_recall(database, f"{size:,} cases", filters, list(cases.queries(10, 4)))


def recall(postgres: Postgres, size: int = 100_000) -> None:
    agents = [line["agent"] for line in corpus.decisions(2_000)]
    filters: dict[str, dict[str, Any]] = {
        "no filter": {},
        "the busiest agent": {"agent": max(agents, key=agents.count)},
    }
    filters |= {f"category number {n + 1} by size": {"category": corpus.CATEGORIES[n]} for n in (0, 1, 3, 9)}
    _report_recall(ledger_of(postgres, size), f"{size:,} decisions", filters, list(corpus.queries(50, seed=4)))


def _report_recall(database: Postgres, what: str, filters: dict[str, dict[str, Any]], queries: list[str]) -> None:
    """A record counts as found if it is as near as the 25th of an exact scan, since many may tie."""
    with open_ledger(LedgerSettings(database.url)) as ledger:
        context = ledger.read(_SPACE, VIEWS, lambda context: context)
        while not ledger.indexes.current(context, "decision"):
            time.sleep(0.2)
        vectors = [ledger.embedder.model_of(context).embed(query) for query in queries]
        for name, asked in filters.items():
            scope = Scope(DecisionFilters.model_validate(asked))
            scan = Finder(context, scope, query_words(_SPACE, scope, ""), exact=True)
            bars = [scan.find(vector, Wanted(25)).cosines.min() - 1e-5 for vector in vectors]
            shares = [
                mean(
                    sum(cosine >= bar for _, cosine in nearest_positions(context, vector, scope, NEAREST, cache)[:25])
                    / 25
                    for vector, bar in zip(vectors, bars, strict=True)
                )
                for cache in (ledger.indexes, None)
            ]
            measured = "{:.3f} in memory, {:.3f} in Postgres".format(*shares)
            report(f"share of the exact 25 nearest found, {what}, {name}", measured, "0.95", min(shares) >= 0.95)
