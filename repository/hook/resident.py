"""The process that stays behind. It listens on a socket in the user's private folder, and ends when idle."""

import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

from .advice import Adviser
from .client import DONE, LARGEST_EVENT, STOP, connect, exchange

_LOOK_SECONDS = 1.0
_READ_SECONDS = 10


class Resident:
    def __init__(self, listener: socket.socket, adviser: Adviser, idle_seconds: float) -> None:
        self._listener, self._adviser, self._idle_seconds = listener, adviser, idle_seconds
        self._address = Path(listener.getsockname())
        self._inode = self._address.stat().st_ino
        self._last_used = time.monotonic()

    def serve(self) -> None:
        """Returns once it has been idle, or its socket is gone, and every caller has had an answer."""
        self._listener.settimeout(_LOOK_SECONDS)
        threads: list[threading.Thread] = []
        try:
            while self._is_reachable() and (threads or time.monotonic() - self._last_used < self._idle_seconds):
                with suppress(TimeoutError):
                    threads.append(threading.Thread(target=self._attend, args=[self._listener.accept()[0]]))
                    threads[-1].start()
                threads = [thread for thread in threads if thread.is_alive()]
        finally:
            self._withdraw()
            self._listener.close()
            for thread in threads:
                thread.join()

    def _is_reachable(self) -> bool:
        try:
            return self._address.stat().st_ino == self._inode
        except OSError:
            return False

    def _withdraw(self) -> None:
        if self._is_reachable():
            self._address.unlink(missing_ok=True)

    def _attend(self, connection: socket.socket) -> None:
        connection.settimeout(_READ_SECONDS)
        with suppress(OSError), connection, connection.makefile("rb") as incoming:
            request = incoming.read(LARGEST_EVENT + (8 << 10))
            if request == STOP:
                self._withdraw()
                os.dup(connection.fileno())  # held until the process ends, which is what the caller waits for
                return
            folder, _, event = request.partition(b"\0")
            parts = self._adviser.answer(event, Path(os.fsdecode(folder)))
            connection.sendall(b"".join(part.encode() + DONE for part in parts))
        self._adviser.warm_up()
        self._last_used = time.monotonic()


def stop_residents(folder: Path) -> int:
    connections = list(filter(None, (connect(str(address)) for address in folder.glob("*.sock"))))
    for connection in connections:
        exchange(connection, STOP)
    return len(connections)
