"""The processes of a fault run: servers that only answer requests, and projectors."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx2

READ_TIMEOUT = 180  # seconds; only a hang takes this long
DECISIS = [sys.executable, "-m", "decisis.api.cli.main"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("DECISIS_")}


def wait_for(what: str, condition: Callable[[], object], pause: float = 0.02) -> float:
    """Returns how many seconds it took."""
    began = time.monotonic()
    while not condition():
        if time.monotonic() - began > READ_TIMEOUT:
            raise TimeoutError(f"waited {READ_TIMEOUT} s for {what}")
        time.sleep(pause)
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

    @contextmanager
    def suspended(self) -> Generator[None]:
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def kill_and_restart(self) -> None:
        self.kill()
        self._process = self._start()


@dataclass
class Deployment:
    url: str  # the database, without a proxy
    folder: Path
    servers: dict[str, Child]  # by URL
    projector: Child

    @property
    def children(self) -> list[Child]:
        return [*self.servers.values(), self.projector]

    def wait_until_started(self) -> None:
        """A process that starts while the database is away exits, as it should, so faults wait for this."""
        for child in self.children:
            words = b"projecting" if child is self.projector else b"HTTP "
            wait_for(f"{child.log.stem} to start", partial(child.has_said, words))


def kill_postmaster(pid: int, number: int = signal.SIGKILL) -> None:
    backends = Path(f"/proc/{pid}/task/{pid}/children").read_text().split() if sys.platform == "linux" else []
    os.kill(pid, number)
    # A backend outlives its postmaster by a moment, in which it could still answer.
    wait_for("Postgres to die", lambda: not any(map(_is_running, [str(pid), *backends])))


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
def deploy(url: str, reached_by: str, folder: Path, servers: int = 2) -> Generator[Deployment]:
    """`reached_by` is the URL that the processes use for the database at `url`."""
    with ExitStack() as stack:

        def start(name: str, *command: str) -> Child:
            child = Child(list(command), folder / f"{name}.log")
            stack.callback(child.kill)
            return child

        ledger = ["--database-url", reached_by, "--data-dir", str(folder)]
        serve = [*DECISIS, "serve", *ledger, "--no-projector", "--grpc-port", "0"]
        started = {
            f"http://127.0.0.1:{port}": start(f"server-{port}", *serve, "--port", str(port))
            for port in free_ports(servers)
        }
        deployment = Deployment(url, folder, started, start("projector", *DECISIS, "project", *ledger))
        deployment.wait_until_started()
        yield deployment


_PORTS = iter(range(20_000 + os.getpid() % 10_000, 32_000))


def free_ports(count: int) -> list[int]:
    """Below the range that connections draw their ports from, so none is taken while its server is dead."""
    ports: list[int] = []
    while len(ports) < count:
        port = next(_PORTS)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            ports.append(port)
    return ports
