"""The processes of a fault run: a Postgres, servers that reach it through a proxy, and a lone projector."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2

from benchmarks.proxy import Proxy
from decisis.api.settings import LedgerSettings
from decisis.application.bootstrap import open_ledger
from decisis.store.embedded import EmbeddedPostgres

READ_TIMEOUT = 180  # seconds; only a hang takes this long
DECISIS = [sys.executable, "-m", "decisis.api.cli.main"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("DECISIS_")}


def wait_for(what: str, condition: Callable[[], object]) -> float:
    """Returns how many seconds it took."""
    began = time.monotonic()
    while not condition():
        if time.monotonic() - began > READ_TIMEOUT:
            raise TimeoutError(f"waited {READ_TIMEOUT} s for {what}")
        time.sleep(0.02)
    return time.monotonic() - began


class Child:
    def __init__(self, command: list[str], log: Path) -> None:
        self.log = log
        self._command = command
        self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        self.log.touch()
        self._logged_before = self.log.stat().st_size
        with self.log.open("ab") as log:
            return subprocess.Popen(
                self._command, stdout=log, stderr=log, env=ENVIRONMENT, cwd=Path(__file__).parents[1]
            )

    def has_said(self, words: bytes) -> bool:
        """Since it last started. A child that has ended by itself is a failure of the run."""
        said = self.log.read_bytes()[self._logged_before :]
        if self._process.poll() is not None:
            raise ChildProcessError(f"{self.log.stem} ended by itself:\n{said[-2000:].decode(errors='replace')}")
        return words in said

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def kill_and_restart(self) -> None:
        self.kill()
        self._process = self._start()


@dataclass
class Cluster:
    postgres: EmbeddedPostgres
    proxy: Proxy
    url: str  # the database, without the proxy
    folder: Path
    servers: dict[str, Child]  # by URL
    projector: Child

    def wait_until_started(self) -> None:
        """A process that starts while the database is away exits, as it should, so faults wait for this."""
        for server in self.servers.values():
            wait_for("a server to start", lambda server=server: server.has_said(b"HTTP "))
        wait_for("the projector to start", lambda: self.projector.has_said(b"projecting"))

    def kill_postgres(self) -> None:
        pid = self.postgres.postmaster_pid
        backends = Path(f"/proc/{pid}/task/{pid}/children").read_text().split() if sys.platform == "linux" else []
        assert pid
        os.kill(pid, signal.SIGKILL)
        wait_for("Postgres to die", lambda: self.postgres.postmaster_pid is None)
        # A backend outlives its postmaster by a moment, in which it could still answer.
        wait_for("its backends to follow", lambda: not any(map(_is_running, backends)))


def _is_running(pid: str) -> bool:
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())  # empty once it has ended
    except OSError:
        return False


def is_ready(http: httpx2.Client, url: str) -> bool:
    try:
        return http.get(f"{url}/readyz").status_code == 200
    except httpx2.TransportError:
        return False


@contextmanager
def start_cluster(folder: Path, servers: int = 2) -> Generator[Cluster]:
    with ExitStack() as stack:
        postgres = EmbeddedPostgres(folder)
        url = stack.enter_context(postgres)
        proxy = stack.enter_context(Proxy(url))

        def start(name: str, *command: str) -> Child:
            child = Child(list(command), folder / f"{name}.log")
            stack.callback(child.kill)
            return child

        serve = [
            *DECISIS,
            "serve",
            "--database-url",
            proxy.url,
            "--data-dir",
            str(folder),
            "--grpc-port",
            "0",
        ]
        started = {
            f"http://127.0.0.1:{port}": start(f"server-{port}", *serve, "--port", str(port))
            for port in _free_ports(servers)
        }
        projector = start("projector", sys.executable, "-m", __name__, proxy.url)
        cluster = Cluster(postgres, proxy, url, folder, started, projector)
        cluster.wait_until_started()
        yield cluster


def _free_ports(count: int) -> list[int]:
    """Below the range that connections draw their ports from, so none is taken while its server is dead."""
    ports: list[int] = []
    for port in range(20_000 + os.getpid() % 10_000, 32_000):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if len(ports := [*ports, port]) == count:
            break
    return ports


if __name__ == "__main__":
    with open_ledger(LedgerSettings(database_url=sys.argv[1]), serving=True):
        print("projecting", flush=True)
        threading.Event().wait()
