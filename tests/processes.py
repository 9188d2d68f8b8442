"""The `decisis` command, and its server, as real subprocesses."""

import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.conftest import READ_TIMEOUT, Api, eventually

DECISIS = [sys.executable, "-m", "decisis.api.cli.main"]


def environment(**variables):
    """Without the developer's own DECISIS_ settings, and with reads that wait as long as those of `running` do.

    The conflict model is off. `DECISIS_CONFLICT_MODEL=""` turns the real one on.
    """
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("DECISIS_")}
    return inherited | {"DECISIS_READ_WAIT": str(READ_TIMEOUT), "DECISIS_CONFLICT_MODEL": "off"} | variables


def flags_of(settings):
    """The flags that open the ledger which `new_settings()` made."""
    return ["--database-url", settings.database_url, "--data-dir", str(settings.data_dir)]


def decisis(*arguments, env=None, **options):
    command = [*DECISIS, *map(str, arguments)]
    variables = environment(**env or {})
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300, **options)


def free_port():
    """Below the ports that the kernel hands out, so that no other socket is given it before it is used."""
    while True:
        port = 10_000 + secrets.randbelow(10_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


@contextmanager
def suspended(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        # Until the signal has reached every thread, one of them may still take a connection.
        eventually(lambda: all("T (stopped)" in it.read_text() for it in Path(f"/proc/{pid}/task").glob("*/status")))
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


class ServerProcess:
    """`with ServerProcess(*flags) as server:` gives a ready server, with `url`, `api` and perhaps `grpc`."""

    def __init__(self, *flags, grpc=False, port=0, env=None, command=DECISIS):
        grpc_port = free_port() if grpc else 0
        self.grpc = f"127.0.0.1:{grpc_port}" if grpc else None
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, "serve", "--port", str(port), "--grpc-port", str(grpc_port), *map(str, flags)],
                env=environment(**env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = self.process.pid

    def __enter__(self):
        try:
            self.url = eventually(self._printed_url, 180)
        except BaseException:
            self.__exit__()
            raise
        self.api = Api(self.url)
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self.kill()

    @property
    def output(self):
        """Its stdout and stderr so far."""
        return self._log.read_text()

    @property
    def worker_pids(self):
        """Under --workers."""
        return self._children(b"spawn_main")

    @property
    def projector_pids(self):
        return self._children(b"\0project\0")

    def _children(self, word):
        """Those with the word in their command line. Linux only."""
        found = []
        for listing in Path(f"/proc/{self.pid}/task").glob("*/children"):
            with suppress(OSError):
                found += [
                    int(it) for it in listing.read_text().split() if word in Path(f"/proc/{it}/cmdline").read_bytes()
                ]
        return found

    def stop(self, number=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(number)
        return self.process.wait(90)

    def kill(self):
        """kill -9 of it and its workers. An embedded Postgres runs on."""
        if self.process.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.process.wait()

    def _printed_url(self):
        assert self.process.poll() is None, self.output
        found = re.search(r"HTTP +(\S+)\n", self.output)
        return found and found[1]
