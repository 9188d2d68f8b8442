"""Deadlines that Postgres cannot keep for us: it may be frozen, and it does not know that a client has left."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary, finalize

import psycopg

from .connections import Connection, duplicate_socket, sever
from .readers import Reader

logger = logging.getLogger(__name__)

SUSPECT_SECONDS = 1  # a connection that is out for this long makes us ask whether its server still answers
PROBE_SECONDS = 5
_TICK_SECONDS = 0.2

Verdict = Literal["frozen", "overdue", "cancelled"]


class Server(NamedTuple):
    host: str
    hostaddr: str
    port: int


@dataclass(slots=True, eq=False)
class Lease:
    """A connection while it is borrowed."""

    connection: Connection
    handle: socket.socket
    reader: Reader | None
    since: float
    seconds: float
    verdict: Verdict | None = None  # why the watchdog cut it
    returned: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)


class Watchdog:
    def __init__(self, url: str, options: dict[str, Any], on_frozen: Callable[[], None]) -> None:
        self._url, self._options, self._on_frozen = url, options, on_frozen
        self._leases: set[Lease] = set()
        self._addresses: WeakKeyDictionary[Connection, tuple[socket.socket, Server]] = WeakKeyDictionary()
        self._answered_at: dict[Server, float] = {}
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        for lease in list(self._leases):
            _cut(lease, "overdue")

    def adopt(self, connection: Connection) -> None:
        handle, info = duplicate_socket(connection), connection.info
        self._addresses[connection] = (handle, Server(info.host, info.hostaddr, info.port))
        finalize(connection, handle.close)

    def release(self, connection: Connection) -> None:
        """Our handle would keep a closed connection's socket open, and with it the session's locks."""
        if known := self._addresses.get(connection):
            sever(known[0])

    @contextmanager
    def watching(self, connection: Connection, seconds: float, reader: Reader | None = None) -> Generator[Lease]:
        handle, server = self._addresses[connection]
        lease = Lease(connection, handle, reader, time.monotonic(), seconds)
        self._leases.add(lease)
        try:
            yield lease
            self._answered_at[server] = time.monotonic()
        finally:
            self._leases.discard(lease)
            with lease.lock:
                lease.returned = True
            if lease.verdict:
                connection.close()

    def _watch(self) -> None:
        while not self._stopping.wait(_TICK_SECONDS):
            try:
                self._inspect()
            except Exception:
                logger.exception("the database's watchdog failed, and will try again")

    def _inspect(self) -> None:
        now, leases = time.monotonic(), list(self._leases)
        slow = {self._server_of(lease) for lease in leases if now - lease.since > SUSPECT_SECONDS}
        for server in slow:
            if now - self._answered_at.get(server, 0) > SUSPECT_SECONDS and self._is_frozen(server):
                self._on_frozen()
                for lease in list(self._leases):
                    if self._server_of(lease) == server:
                        _cut(lease, "frozen")
        for lease in leases:
            if lease.reader and lease.reader.cancelled:
                _cut(lease, "cancelled")
            elif now - lease.since > lease.seconds:
                _cut(lease, "overdue")

    def _server_of(self, lease: Lease) -> Server:
        return self._addresses[lease.connection][1]

    def _is_frozen(self, server: Server) -> bool:
        """It asks that very server, since a URL with several hosts may lead to another by now."""
        began = time.monotonic()
        options: dict[str, Any] = self._options | server._asdict()
        options |= {"connect_timeout": PROBE_SECONDS, "target_session_attrs": "any"}
        with (
            suppress(psycopg.Error),
            Connection.connect(self._url, **options) as probe,
            duplicate_socket(probe) as handle,
        ):
            alarm = threading.Timer(began + PROBE_SECONDS - time.monotonic(), sever, [handle])
            alarm.start()
            try:
                probe.execute("SELECT 1")  # a pooler accepts a connection without asking Postgres
            finally:
                alarm.cancel()
        if time.monotonic() - began < PROBE_SECONDS - _TICK_SECONDS:  # even a refusal is an answer
            self._answered_at[server] = time.monotonic()
        return self._answered_at.get(server, 0) < began


def _cut(lease: Lease, verdict: Verdict) -> None:
    with lease.lock:
        if lease.returned or lease.verdict:
            return
        lease.verdict = verdict
        # Only a read's statement is cancelled. A cancelled COMMIT reports success before a standby has it.
        if lease.reader and verdict != "frozen":
            with suppress(psycopg.Error):
                lease.connection.cancel_safe(timeout=1)
        sever(lease.handle)
