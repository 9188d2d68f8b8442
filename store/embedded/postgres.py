"""Sharing one server among processes, none of which owns it.

Each user holds a share of the users lock. Arriving, leaving, starting and stopping all happen under
the control lock, so a newcomer is either counted before the last user looks, or finds the server
already stopped.
"""

import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from .account import unprivileged_prefix
from .binaries import installed_programs, refresh_programs
from .cluster import CURRENT_MAJOR, create_cluster, existing_major
from .errors import OWN_SERVER, EmbeddedError, explaining_os_errors
from .locks import LockFile
from .server import Server

CONTROL_LOCK = "postgres.control.lock"
USERS_LOCK = "postgres.users.lock"


def default_data_dir() -> Path:
    return platformdirs.user_data_path("decisis")


@dataclass(frozen=True)
class _Hold:
    server: Server
    control: LockFile
    users: LockFile


class EmbeddedPostgres:
    """One user of the server in `<data_dir>/postgres`. `announce` hears of slow one-time steps."""

    def __init__(self, data_dir: Path, announce: Callable[[str], None] = lambda _: None) -> None:
        self._data_dir = data_dir.absolute()
        self._cluster = self._data_dir / "postgres"
        self._announce = announce
        self._mutex = threading.Lock()
        self._hold: _Hold | None = None

    def __enter__(self) -> str:
        return self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()

    def acquire(self) -> str:
        """Become a user of the server, creating and starting it if need be. Returns a libpq conninfo."""
        _require_unix()
        with self._mutex, explaining_os_errors():
            if self._hold is None:
                self._hold = self._arrive()
            return self._hold.server.address.conninfo

    def revive(self) -> None:
        """Start the server again, at the same address, if it died. Does nothing unless acquired."""
        with self._mutex, explaining_os_errors():
            if self._hold is None or self._hold.server.is_serving():
                return
            if existing_major(self._cluster) is None:
                raise EmbeddedError(
                    f"The database in {self._cluster} has disappeared. "
                    "Put it back, or restart Decisis to begin with an empty one."
                )
            with self._hold.control.exclusive():
                self._hold.server.ensure_running(self._programs())

    def release(self) -> None:
        """Stop being a user. The last one to leave stops the server."""
        with self._mutex, explaining_os_errors():
            hold, self._hold = self._hold, None
            if hold is None:
                return
            with closing(hold.control), closing(hold.users), hold.control.exclusive():
                if hold.users.is_free():
                    hold.server.stop()

    def stop(self) -> bool:
        """End a server whose users died without stopping it. True if one was running."""
        _require_unix()
        with explaining_os_errors():
            if not (self._data_dir / CONTROL_LOCK).exists():
                return False
            with self._open(CONTROL_LOCK) as control, self._open(USERS_LOCK) as users, control.exclusive():
                if not users.is_free():
                    raise EmbeddedError(
                        f"The database in {self._data_dir} is in use by a running Decisis process, such as "
                        "`decisis serve`. End that process; the last one to leave stops the database."
                    )
                return Server(self._data_dir).stop()

    def refresh(self) -> None:
        """Install the newest programs of the cluster's major version. It refuses while the server has users."""
        self.stop()
        with explaining_os_errors():
            refresh_programs(existing_major(self._cluster) or CURRENT_MAJOR, self._announce)

    def program(self, name: str) -> Path:
        """A Postgres program, such as pg_dump, of the cluster's major version."""
        _require_unix()
        with explaining_os_errors():
            program = self._programs() / name
            if not program.is_file():
                raise EmbeddedError(f"Postgres has no program {name!r}. Choose one from {program.parent}.")
            return program

    @property
    def postmaster_pid(self) -> int | None:
        """The pid of the live server, whoever started it."""
        _require_unix()
        with explaining_os_errors():
            return Server(self._data_dir).pid if self._data_dir.is_dir() else None

    def _arrive(self) -> _Hold:
        # These two may refuse, and do so before anything is downloaded or written.
        existing_major(self._cluster)
        unprivileged_prefix()
        self._data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        programs = self._programs()
        server = Server(self._data_dir)
        with ExitStack() as on_failure:
            control = on_failure.enter_context(self._open(CONTROL_LOCK))
            users = on_failure.enter_context(self._open(USERS_LOCK))
            with control.exclusive():
                if existing_major(self._cluster) is None:
                    self._announce(f"Creating a new database in {self._data_dir}")
                    create_cluster(self._cluster, programs)
                try:
                    server.ensure_running(programs)
                except KeyboardInterrupt:
                    if users.is_free():
                        server.stop()
                    raise
                users.share()
            on_failure.pop_all()
        return _Hold(server, control, users)

    def _programs(self) -> Path:
        return installed_programs(existing_major(self._cluster) or CURRENT_MAJOR, self._announce)

    def _open(self, lock_name: str) -> closing[LockFile]:
        return closing(LockFile(self._data_dir / lock_name))


def _require_unix() -> None:
    if sys.platform == "win32":
        raise EmbeddedError(f"The embedded Postgres does not run on Windows. Use WSL, or {OWN_SERVER}.")
