"""One org misbehaves in each known way, while a quiet org's reads and writes are timed against their times at rest."""

import itertools
import math
import multiprocessing
import socket
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

import orjson
import psycopg

from benchmarks import corpus
from benchmarks.cluster import deploy, wait_for
from decisis.application.bootstrap import open_database
from decisis.application.settings import LedgerSettings
from decisis.domain import keys
from decisis.store.embedded import EmbeddedPostgres
from decisis.store.locks import WRITING
from decisis.store.tokens import Tokens

Json = dict[str, Any]
MOST_TIMES_SLOWER = 5


@dataclass(frozen=True)
class Tenant:
    port: int
    secret: str
    namespace: str
    database_url: str

    def connect(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", self.port, timeout=120)

    def post(self, connection: HTTPConnection, op: str, body: Json) -> tuple[int, Json]:
        headers = {"Authorization": f"Bearer {self.secret}", "Content-Type": "application/json"}
        connection.request("POST", f"/v1/{op}", orjson.dumps(body | {"namespace": self.namespace}), headers)
        response = connection.getresponse()
        return response.status, orjson.loads(response.read())

    def call(self, op: str, **body: Any) -> Json:
        status, answer = self.post(self.connect(), op, body)
        assert status == 200, answer
        return answer

    def head(self, op: str, length: int) -> bytes:
        lines = [f"POST /v1/{op} HTTP/1.1", "Host: 127.0.0.1", f"Authorization: Bearer {self.secret}"]
        return "\r\n".join([*lines, "Content-Type: application/json", f"Content-Length: {length}", "", ""]).encode()

    def keep_sending(self, op: str, body_of: Callable[[int], Json], clients: int = 1) -> None:
        """Until the process ends. It sends again at once, whatever the answer."""
        numbers = itertools.count()

        def client() -> None:
            connection = self.connect()
            for number in numbers:
                try:
                    self.post(connection, op, body_of(number))
                except (OSError, HTTPException):
                    connection.close()

        for _ in range(clients):
            threading.Thread(target=client, daemon=True).start()


def _decision(key: str, **fields: Any) -> Json:
    said = {"category": "noise", "scenario": f"What about {key}?", "reasoning": "Because", "outcome": "Go on"}
    return {"memory_key": key} | said | fields


def _batch(operations: Sequence[Json], op: str = "decision.record") -> Json:
    return {"operations": [{"op": op} | operation for operation in operations]}


def _corpus(count: int) -> Iterator[Json]:
    return ({name: value for name, value in line.items() if name != "agent"} for line in corpus.decisions(count))


# Each sets its trouble going and returns. What it leaves in `held` stays open until the measurement ends.


def imports(loud: Tenant, held: ExitStack) -> None:
    lines = _corpus(10**6)
    loud.keep_sending("ledger.batch", lambda _: _batch(list(itertools.islice(lines, 1000))))


def floods_writes(loud: Tenant, held: ExitStack) -> None:
    loud.keep_sending("decision.record", lambda n: _decision(f"flood-{n}"), clients=64)


def floods_searches(loud: Tenant, held: ExitStack) -> None:
    loud.call("ledger.batch", **_batch(list(_corpus(300))))
    loud.keep_sending("decision.precedents", lambda n: {"query": f"which queue for service {n}"}, clients=64)


def stalls_bodies(loud: Tenant, held: ExitStack) -> None:
    for _ in range(16):
        held.enter_context(socket.create_connection(("127.0.0.1", loud.port))).sendall(
            loud.head("ledger.batch", 1 << 24)
        )


def leaves_answers_unread(loud: Tenant, held: ExitStack) -> None:
    loud.call("ledger.batch", **_batch([_decision(f"long-{n}", reasoning="word " * 19_000) for n in range(150)]))
    body = orjson.dumps({"namespace": loud.namespace, "limit": 150})
    for number in range(40):
        client = held.enter_context(socket.create_connection(("127.0.0.1", loud.port)))
        client.sendall(loud.head("decision.list", len(body)) + body)
        assert number or client.recv(12) == b"HTTP/1.1 200"


def runs_slow_reviews(loud: Tenant, held: ExitStack) -> None:
    chain = [_decision(f"step-{n}", premises=[f"decision:step-{n - 1}"] if n else []) for n in range(3000)]
    for first in range(0, len(chain), 1000):
        loud.call("ledger.batch", **_batch(chain[first : first + 1000]))
    loud.call("decision.outcome", memory_key="step-0", realized_outcome="It failed", success=False)
    loud.keep_sending("decision.review", lambda _: {"limit": 100}, clients=24)


def checks_deep_paths(loud: Tenant, held: ExitStack) -> None:
    loud.call("ledger.batch", **_batch([_decision(f"rule-{n}", files=[f"**/x{n}/*.py"]) for n in range(1000)]))
    loud.keep_sending("decision.check", lambda _: {"files": [f"{'a/' * 2000}{n}.py" for n in range(50)]}, clients=4)


def records_megabytes_of_words(loud: Tenant, held: ExitStack) -> None:
    def huge(number: int) -> Json:
        texts = [" ".join(f"w{number}x{part}y{n}" for n in range(7000)) for part in range(10)]
        return _decision(f"huge-{number}", reasoning=texts[0], outcome=texts[1], alternatives=texts[2:])

    for number in range(8):
        loud.call("decision.record", **huge(number))


def sends_combining_marks(loud: Tenant, held: ExitStack) -> None:
    marks = "\u0f73" * 15_990
    loud.keep_sending("ledger.batch", lambda n: _batch([_decision("", scenario=f"{n} {i}{marks}") for i in range(12)]))


def reports_outcomes_on_a_wide_run(loud: Tenant, held: ExitStack) -> None:
    used = [f"{n:0200}" for n in range(500)]
    loud.call("ledger.batch", **_batch([{"memory_key": key, "value": "v"} for key in used], "memory.set"))
    loud.call("run.begin", run_id="wide", goal="Use many memories")
    loud.call("decision.record", **_decision("made", run_id="wide"))
    loud.call("run.complete", run_id="wide", memories_used=used)

    def outcomes(number: int) -> Json:
        said = [{"memory_key": "made", "realized_outcome": f"{number} {n}", "success": n % 2 == 0} for n in range(500)]
        return _batch(said, "decision.outcome")

    loud.keep_sending("ledger.batch", outcomes)


def has_an_unreadable_event(loud: Tenant, held: ExitStack) -> None:
    loud.call("decision.record", **_decision("sound"))
    with psycopg.connect(loud.database_url) as connection:
        connection.execute(f"SELECT {WRITING}".encode())
        connection.execute(
            """WITH added AS (
                INSERT INTO decisis.events (originator_id, originator_version, topic, state, space, position, at)
                VALUES (gen_random_uuid(), 1, 'Damaged', 'damaged', %s, 2, now()) RETURNING *
            ) UPDATE decisis.heads h SET position = 2, notification_id = added.notification_id
            FROM added WHERE h.space = added.space""",
            [keys.space_id("loud", loud.namespace)],
        )
    loud.keep_sending("decision.list", lambda _: {}, clients=8)


MISBEHAVIOURS = {
    it.__name__.replace("_", "-"): it
    for it in (
        imports,
        floods_writes,
        floods_searches,
        stalls_bodies,
        leaves_answers_unread,
        runs_slow_reviews,
        checks_deep_paths,
        records_megabytes_of_words,
        sends_combining_marks,
        reports_outcomes_on_a_wide_run,
        has_an_unreadable_event,
    )
}


def _misbehave(name: str, loud: Tenant, begun: Event) -> None:
    with ExitStack() as held:
        MISBEHAVIOURS[name](loud, held)
        begun.set()
        threading.Event().wait()


@contextmanager
def _misbehaving(name: str, loud: Tenant) -> Iterator[None]:
    """In a process of its own, so that its threads do not slow the one that keeps time."""
    processes = multiprocessing.get_context("spawn")
    begun = processes.Event()
    process = processes.Process(target=_misbehave, args=(name, loud, begun), daemon=True)
    process.start()
    try:
        wait_for(f"a tenant that {name}", lambda: begun.is_set() or not process.is_alive())
        if not process.is_alive():
            raise ChildProcessError(f"the tenant that {name} could not begin")
        yield
    finally:
        process.kill()
        process.join()


@dataclass
class Timing:
    percentiles: dict[str, float]  # the 99th, in milliseconds, by operation
    failures: Counter[str]


def _time_quiet_org(quiet: Tenant, seconds: float) -> Timing:
    """It records a decision, reads it back and searches, over and over."""
    times, failures = defaultdict[str, list[float]](list), Counter[str]()
    connection = quiet.connect()
    connection.request("GET", "/healthz")  # untimed: it is accepted after the connections that a flood has just opened
    connection.getresponse().read()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        key = f"quiet-{time.monotonic_ns()}"
        for op, body in (
            ("decision.record", _decision(key)),
            ("decision.get", {"memory_key": key}),
            ("decision.precedents", {"query": f"what about {key}"}),
        ):
            began = time.perf_counter()
            status, answer = quiet.post(connection, op, body)
            times[op].append((time.perf_counter() - began) * 1000)
            if status != 200 or answer.get("stale"):
                failures[f"{op} was {'stale' if status == 200 else status}"] += 1
        time.sleep(0.01)
    return Timing({op: sorted(taken)[math.ceil(0.99 * len(taken)) - 1] for op, taken in times.items()}, failures)


@dataclass
class Trial:
    name: str
    at_rest: Timing
    disturbed: Timing

    @property
    def ratios(self) -> dict[str, float]:
        return {op: self.disturbed.percentiles[op] / rest for op, rest in self.at_rest.percentiles.items()}

    @property
    def problems(self) -> list[str]:
        return [f"while another org {self.name}, {it} {n} times" for it, n in self.disturbed.failures.items()]

    def __str__(self) -> str:
        cells = [f"{self.disturbed.percentiles[op]:,.0f} ms, {ratio:.1f}×" for op, ratio in self.ratios.items()]
        verdict = "met" if max(self.ratios.values()) <= MOST_TIMES_SLOWER and not self.problems else "MISSED"
        return f"| {' | '.join([self.name, *cells, str(self.disturbed.failures.total()), verdict])} |"


HEADING = "| Another org | record | get | precedents | Refused or stale | 5× its rest |\n" + "|---" * 6 + "|"


def trials(names: Sequence[str], seconds: float) -> Iterator[Trial]:
    """Each has a new ledger and server, so that none is timed against the backlog of the one before."""
    with tempfile.TemporaryDirectory(prefix="decisis-tenants-") as folder, EmbeddedPostgres(Path(folder)) as cluster:
        for number, name in enumerate(names):
            with psycopg.connect(cluster, autocommit=True) as admin:
                admin.execute(f"CREATE DATABASE trial_{number}".encode())
            url = f"{cluster} dbname=trial_{number}"
            with open_database(LedgerSettings(url)) as database:
                secrets = [Tokens(database).create(org, "writer", agent="a").secret for org in ("quiet", "loud")]
            with deploy(url, url, Path(folder), servers=1) as deployment:
                [port] = (int(address.rpartition(":")[2]) for address in deployment.servers)
                quiet, loud = (Tenant(port, secret, "main", url) for secret in secrets)
                wait_for("the model to load", lambda quiet=quiet: not _time_quiet_org(quiet, 0.5).failures)
                at_rest = _time_quiet_org(quiet, seconds)
                with _misbehaving(name, loud):
                    yield Trial(name, at_rest, _time_quiet_org(quiet, seconds))
