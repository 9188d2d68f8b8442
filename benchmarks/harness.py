"""What every benchmark needs: a Postgres, the real command, and a way to report."""

import http.client
import os
import signal
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import orjson
import psycopg
from psycopg.conninfo import make_conninfo

T = TypeVar("T")
Read = Callable[[int], object]
Timer = Callable[[int], float]  # in milliseconds

WORK = Path(__file__).parents[1] / ".bench"
DECISIS = [sys.executable, "-m", "decisis.api.cli.main"]


def report(work: str, measured: str, target: str = "", met: bool | None = None) -> None:
    verdict = {None: "", True: "met", False: "MISSED"}[met]
    print(f"| {work} | {measured} | {target} | {verdict} |", flush=True)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def times_of(work: Callable[[T], object], inputs: Iterable[T]) -> list[float]:
    """In milliseconds."""
    times: list[float] = []
    for item in inputs:
        started = time.perf_counter()
        work(item)
        times.append((time.perf_counter() - started) * 1000)
    return times


def in_turns(ours: Timer, other: Timer, rounds: int = 20, each: int = 15, other_each: int = 15) -> tuple[float, float]:
    """Two medians. They take turns, since a shared machine's speed drifts; the first rounds only warm up."""
    times: tuple[list[float], list[float]] = ([], [])
    for round_ in range(rounds + 3):
        for timer, count, taken in zip((ours, other), (each, other_each), times, strict=True):
            taken += [timer(round_ * count + n) for n in range(count)][: count * (round_ >= 3)]
    return statistics.median(times[0]), statistics.median(times[1])


def timed(read: Read) -> Timer:
    return lambda n: times_of(read, [n])[0]


def percentile_99(times: list[float]) -> float:
    return statistics.quantiles(times, n=100)[98]


class Usage(NamedTuple):
    seconds: float
    peak_mb: float


def run(*arguments: object, meanwhile: Callable[[], None] = lambda: None) -> Usage:
    """Run a `decisis` command to its end."""
    started = time.perf_counter()
    with (WORK / "command.log").open("wb") as log:
        process = subprocess.Popen([*DECISIS, *map(str, arguments)], stdout=log, stderr=log)
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, peak_mb(process.pid))
        meanwhile()
        time.sleep(0.05)
    if process.returncode:
        raise RuntimeError((WORK / "command.log").read_text()[-2000:])
    return Usage(time.perf_counter() - started, peak)


def peak_mb(pid: int) -> float:
    """The process's own high-water mark. getrusage would count what its parent held before the exec."""
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM"):
                return int(line.split()[1]) / 1024
    return 0


def with_children(pid: int) -> list[int]:
    """A server's process, its projector, and any workers."""
    listings = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(int(child) for listing in listings for child in listing.read_text().split())]


@dataclass
class Server:
    port: int
    pid: int
    seconds_to_ready: float
    grpc_port: int = 0

    def __post_init__(self) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", self.port)
        self._last_used = 0.0

    def call(self, op: str, **fields: Any) -> dict[str, Any]:
        if time.monotonic() - self._last_used > 3:
            self._connection.close()  # before the server drops it as idle
        self._connection.request("POST", f"/v1/{op}", orjson.dumps(fields), {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        body = response.read()
        self._last_used = time.monotonic()
        if response.status != 200:
            raise RuntimeError(body)
        return orjson.loads(body)

    def get(self, path: str) -> bytes:
        if time.monotonic() - self._last_used > 3:
            self.disconnect()
        self._connection.request("GET", path)
        body, self._last_used = self._connection.getresponse().read(), time.monotonic()
        return body

    def disconnect(self) -> None:
        self._connection.close()

    def settle(self, namespace: str = "", *, embedded: bool = False) -> None:
        while True:
            status = self.call("views.status", namespace=namespace)
            if not any(view["lag"] for view in status["views"]) and not (embedded and status["pending_embeddings"]):
                return
            time.sleep(0.5)


@contextmanager
def listening(command: list[str], port: int, ready_path: str, grpc_port: int = 0) -> Generator[Server]:
    started = time.perf_counter()
    with (WORK / "server.log").open("ab") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        while not _answers(port, ready_path):
            if process.poll() is not None:
                raise RuntimeError((WORK / "server.log").read_text()[-2000:])
            time.sleep(0.02)
        yield Server(port, process.pid, time.perf_counter() - started, grpc_port)
    finally:
        process.terminate()
        process.wait()


@contextmanager
def suspended(server: Server) -> Generator[None]:
    pids = with_children(server.pid)
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def _answers(port: int, path: str) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@contextmanager
def serve(*flags: str) -> Generator[Server]:
    port, grpc_port = free_port(), free_port()
    command = [*DECISIS, "serve", "--port", str(port), "--grpc-port", str(grpc_port), *flags]
    with listening(command, port, "/readyz", grpc_port) as server:
        yield server


@dataclass(frozen=True)
class Postgres:
    url: str

    def execute(self, sql: str) -> list[tuple[Any, ...]]:
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(sql.encode())
            return cursor.fetchall() if cursor.description else []

    def database(self, name: str) -> "Postgres":
        return Postgres(make_conninfo(self.url, dbname=name))

    def fresh(self, name: str, copy_of: str = "template1") -> "Postgres":
        self.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        self.execute(f"CREATE DATABASE {name} TEMPLATE {copy_of} STRATEGY FILE_COPY")
        return self.database(name)

    @property
    def flags(self) -> list[str]:
        return ["--database-url", self.url, "--data-dir", str(WORK)]
