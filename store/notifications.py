"""Hints between the processes of one database, over LISTEN and NOTIFY. Any may be lost, so receivers also poll."""

import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

import psycopg

from ..domain.errors import Unavailable
from .connections import Connection, Session, connection_options
from .database import ADMISSION, Database

TO_PROJECTORS, TO_SERVERS = "decisis_projectors", "decisis_servers"
APPENDED, APPENDED_SOMEWHERE = "appended", "appended somewhere"  # the first comes with a namespace

_POOLER_POLL_SECONDS, _RECONNECT_SECONDS = 0.025, 0.5
_LAST_ID = "SELECT max(notification_id) FROM decisis.events"


class Notifications:
    """It has a connection and a thread of its own, so sending never waits for Postgres."""

    def __init__(self, database: Database, channel: str, receive: Callable[[str], None]) -> None:
        self._database, self._channel, self._receive = database, channel, receive
        self._outbox: set[tuple[str, str]] = set()
        self._bell, self._button = socket.socketpair()
        self._button.setblocking(False)
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="notifications", daemon=True).start()

    def send(self, channel: str, payload: str) -> None:
        if (channel, payload) not in self._outbox:
            self._outbox.add((channel, payload))
            with suppress(OSError):  # it has been rung often enough, or is closed
                self._button.send(b"!")

    def close(self) -> None:
        self._closed.set()
        self._button.close()

    def _run(self) -> None:
        database = self._database
        with self._bell:
            while not self._closed.is_set():
                with suppress(psycopg.Error, Unavailable):
                    with database.session(ADMISSION) as session:  # which also restarts an embedded Postgres
                        is_pooled = session.is_pooled
                    if is_pooled:
                        self._poll()
                    else:
                        with Connection.connect(
                            database.url, **connection_options(database.url, needs_primary=True)
                        ) as own:
                            self._listen(own)
                self._outbox.clear()
                self._closed.wait(_RECONNECT_SECONDS)

    def _listen(self, connection: Connection) -> None:
        session = Session(connection)
        session.run(f"LISTEN {self._channel}")
        with selectors.DefaultSelector() as selector:
            selector.register(connection.fileno(), selectors.EVENT_READ)
            selector.register(self._bell, selectors.EVENT_READ)
            while not self._closed.is_set():
                while self._outbox:
                    session.run("SELECT pg_notify(%s, %s)", self._outbox.pop())
                for notification in connection.notifies(timeout=0):
                    self._receive(notification.payload)
                if any(key.fileobj is self._bell for key, _ in selector.select()):
                    self._bell.recv(4096)

    def _poll(self) -> None:
        """A pooler lends a session for one transaction, which is too short to listen on."""
        seen = None
        while not self._closed.wait(_POOLER_POLL_SECONDS):
            self._outbox.clear()
            if self._channel == TO_PROJECTORS and (last_id := self._database.value(_LAST_ID)) != seen:
                seen = last_id
                self._receive(APPENDED_SOMEWHERE)
