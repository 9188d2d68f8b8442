"""Starting, finding and stopping one data directory's server. Callers hold the control lock."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from .account import clean_environment, hand_over, unprivileged_prefix
from .address import PORT, Address
from .errors import OWN_SERVER, EmbeddedError, last_lines
from .locks import LockFile
from .processes import belongs_to, processes_of
from .settings import SETTINGS

POLL_SECONDS = 0.005
EXIT_SECONDS = 5
ANSWER_SECONDS = 30
RECOVERY_SECONDS = 900  # replaying or checkpointing gigabytes on a slow disk
LOG_BYTES = 1_000_000


class Server:
    def __init__(self, data_dir: Path) -> None:
        # Named after the folder itself, so that every path that leads to it finds the same server.
        folder = data_dir.stat()
        self._name = f"decisis-{folder.st_dev:x}-{folder.st_ino:x}"
        self._cluster = data_dir / "postgres"
        self._pid_file = self._cluster / "postmaster.pid"
        self._log = data_dir / "postgres.log"
        self._running_lock = data_dir / "postgres.running.lock"
        self.address = Address(self._name)

    @property
    def pid(self) -> int | None:
        pid, _ = self._read_pid_file()
        return pid if pid and belongs_to(self._name, pid) else None

    def is_serving(self) -> bool:
        """Safe without the control lock."""
        self.address.prepare()
        return self._read_pid_file()[1] == "ready" and self.pid is not None and self.address.answers()

    def ensure_running(self, programs: Path) -> None:
        # Whoever began to start or stop it may have died halfway; the server carries on regardless.
        if not _wait(lambda: self.pid is None or self._read_pid_file()[1] == "ready", RECOVERY_SECONDS):
            raise self._stuck("is still starting or stopping")
        # A cleaner of /tmp may take the socket from a live server, and only a restart brings it back.
        if not _wait(lambda: self.is_serving() or self.pid is None or not self.address.socket.exists(), ANSWER_SECONDS):
            raise self._stuck("does not answer")
        if self.pid is None or not self.address.socket.exists():
            self._end_processes()
            self._start(programs)

    def stop(self) -> bool:
        """Shut it down cleanly. True if anything of it was running."""
        was_running = self._end_processes()
        with suppress(OSError):
            self.address.folder.rmdir()
        return was_running

    def _end_processes(self) -> bool:
        if pid := self.pid:
            _send(pid, signal.SIGINT)  # Postgres's "fast" shutdown, with a checkpoint
            if not _wait(lambda: not belongs_to(self._name, pid), RECOVERY_SECONDS):
                raise self._stuck("has not stopped")
        # The busy backends of a killed postmaster run on, and no new one can start beside them.
        orphans = processes_of(self._name)
        for orphan in orphans:
            _send(orphan, signal.SIGKILL)
        if orphans and not _wait(lambda: not processes_of(self._name), ANSWER_SECONDS):
            raise self._stuck(f"left processes that will not end ({', '.join(map(str, orphans))})")
        return pid is not None or bool(orphans)

    def _start(self, programs: Path) -> None:
        with closing(LockFile(self._running_lock)) as running:
            if not _wait(running.is_free, EXIT_SECONDS):
                raise EmbeddedError(
                    f"{self._cluster} is in use by a Postgres in another container or on another machine. "
                    f"Stop that one, run this command beside it, or {OWN_SERVER}."
                )
        self._remove_stale_pid_file()
        self.address.prepare()
        self.address.clear()
        hand_over(self._cluster)
        if self._log.exists() and self._log.stat().st_size > LOG_BYTES:
            self._log.replace(f"{self._log}.old")
        self._log.touch(mode=0o600)
        with self._log.open("ab") as log:
            logged_before = log.tell()
            process = subprocess.Popen(
                self._command(programs),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=clean_environment(),
                cwd="/",
                start_new_session=True,
            )
        threading.Thread(target=process.wait, name="postgres-reaper", daemon=True).start()
        ready = (process.pid, "ready")
        if not _wait(lambda: process.returncode is not None or self._read_pid_file() == ready, RECOVERY_SECONDS):
            raise self._stuck("is still starting")
        if process.returncode is not None:
            self.stop()
            raise EmbeddedError(
                f"Postgres could not start in {self._cluster}:\n"
                f"{last_lines(self._log.read_bytes()[logged_before:])}\n"
                "The data was left in place. Mend the cause above, restore the folder from a backup, "
                "or choose another data directory."
            )

    def _command(self, programs: Path) -> list[str]:
        # Postgres's own guard against a second server sees only its container. This lock, which the
        # server takes for itself, is seen by every container that mounts the folder.
        flock = shutil.which("flock", path=os.defpath) if sys.platform == "linux" else None
        return [
            *([flock, "--no-fork", f"--wait={EXIT_SECONDS}", str(self._running_lock)] if flock else []),
            *unprivileged_prefix(),
            str(programs / "postgres"),
            f"--cluster_name={self._name}",
            *("-D", str(self._cluster), "-k", str(self.address.folder), "-p", str(PORT)),
            *(f"--{name}={value}" for name, value in SETTINGS.items()),
        ]

    def _remove_stale_pid_file(self) -> None:
        """Postgres takes a zombie or a reused pid for a live server, so the judgement is made here."""
        if self._pid_file.exists() and self._started_by_hand():
            raise EmbeddedError(
                f"A Postgres that Decisis did not start is running in {self._cluster}. "
                "Stop it with pg_ctl, or pass its address as --database-url."
            )
        self._pid_file.unlink(missing_ok=True)

    def _started_by_hand(self) -> bool:
        pid, _ = self._read_pid_file()
        try:
            process = Path(f"/proc/{pid}")
            return (process / "cwd").samefile(self._cluster) and (process / "exe").readlink().name == "postgres"
        except OSError:
            return False

    def _read_pid_file(self) -> tuple[int | None, str]:
        """The postmaster's pid and its status, as far as it has written them."""
        try:
            lines = self._pid_file.read_bytes().decode(errors="replace").splitlines()
            return int(lines[0]), lines[-1].strip()
        except (FileNotFoundError, NotADirectoryError, IndexError, ValueError):
            return None, ""

    def _stuck(self, problem: str) -> EmbeddedError:
        return EmbeddedError(
            f"The embedded Postgres {problem}. See {self._log}, and try again once the machine is less "
            f"busy or the process named in {self._pid_file} has been resumed or ended."
        )


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def _send(pid: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)
