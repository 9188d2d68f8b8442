"""The private Unix socket at which a data directory's server listens."""

import os
import socket
import stat
import struct
from pathlib import Path

from .cluster import DATABASE, ROLE
from .errors import EmbeddedError

PORT = 5432
_SSL_REQUEST = struct.pack("!II", 8, 80877103)


class Address:
    def __init__(self, server_name: str) -> None:
        # Always /tmp: a socket's path holds about 100 bytes, and processes whose TMPDIR differs must meet.
        self.folder = Path("/tmp") / f"decisis-{os.geteuid()}" / server_name
        self.socket = self.folder / f".s.PGSQL.{PORT}"

    @property
    def conninfo(self) -> str:
        """It spells out each option that a PG* variable could use to divert or break the connection."""
        return (
            f"host={self.folder} port={PORT} user={ROLE} dbname={DATABASE} hostaddr='' options='' "
            "sslmode=disable gssencmode=disable channel_binding=disable requirepeer='' "
            "target_session_attrs=any client_encoding=UTF8"
        )

    def prepare(self) -> None:
        """Make the folder, and make sure that nobody else can enter it or put a socket there."""
        private = self.folder.parent
        private.mkdir(mode=0o700, exist_ok=True)
        found = private.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
            raise EmbeddedError(
                f"{private} is for the database's socket, so it must be a folder that you own and that "
                "nobody else can enter. Remove it, or have its owner remove it, and try again."
            )
        self.folder.mkdir(mode=0o700, exist_ok=True)

    def clear(self) -> None:
        self.socket.unlink(missing_ok=True)
        Path(f"{self.socket}.lock").unlink(missing_ok=True)

    def answers(self) -> bool:
        """Ask the protocol's cheapest question: a killed server's socket still connects for a moment."""
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(5)
            try:
                probe.connect(str(self.socket))
                probe.sendall(_SSL_REQUEST)
                return probe.recv(1) != b""
            except OSError:
                return False
