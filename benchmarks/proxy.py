"""A loopback proxy in front of a Postgres socket, which can cut connections at a chosen moment."""

import socket
import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from typing import Self

from psycopg.conninfo import conninfo_to_dict, make_conninfo

APPEND = b'"salt"'  # only an append sends this: it is part of an event's stored text
_COMMIT = b"COMMIT\0"


class Link:
    """One client's connection."""

    def __init__(self, client: socket.socket, server: socket.socket) -> None:
        self.client, self.server = client, server
        self.deaf = False  # the server's next answer is dropped, and the link with it
        self.stalled = False  # a COMMIT is held back, and a network delivers nothing past a gap

    def deliver(self, commit: bytes) -> None:
        self.stalled = False
        self.server.sendall(commit)

    def cut_client(self) -> None:
        _shut(self.client)

    def cut(self) -> None:
        self.cut_client()
        _shut(self.server)


# Given the link and the bytes of its COMMIT, which Postgres gets only if the trap delivers them.
Trap = Callable[[Link, bytes], None]


def lose_commit(link: Link, _: bytes) -> None:
    link.cut()


def lose_answer(link: Link, commit: bytes) -> None:
    link.deaf = True
    link.deliver(commit)


class Proxy:
    def __init__(self, url: str) -> None:
        """`url` names a Postgres on a Unix socket, and `self.url` the same one through this proxy."""
        given = conninfo_to_dict(url)
        self._address = f"{given['host']}/.s.PGSQL.{given['port']}"
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self.url = make_conninfo(url, host="127.0.0.1", port=self.port)
        self.refusing = False
        self._flowing = threading.Event()
        self._flowing.set()
        self._links: set[Link] = set()
        self._lock = threading.Lock()
        self._trap: tuple[bytes, Trap, threading.Event] | None = None

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        _shut(self._listener)
        self._listener.close()
        self.cut_all()

    def cut_all(self, sparing: Link | None = None) -> None:
        for link in self._links - {sparing}:
            link.cut()

    @contextmanager
    def frozen(self) -> Generator[None]:
        """Connections are accepted and stay open, but Postgres gets no request."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    def at_commit(self, trap: Trap, after: bytes = APPEND) -> threading.Event:
        """Spring once, at the COMMIT of the next transaction that sends `after`. Sets the event then."""
        sprung = threading.Event()
        self._trap = (after, trap, sprung)
        return sprung

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client: socket.socket) -> None:
        with client, socket.socket(socket.AF_UNIX) as server, suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server.connect(self._address)
            link = Link(client, server)
            self._links.add(link)
            answers = threading.Thread(target=_carry_answers, args=(link,), daemon=True)
            answers.start()
            try:
                if not self.refusing:
                    self._carry_requests(link)
            finally:
                link.cut()
                answers.join()
                self._links.discard(link)

    def _carry_requests(self, link: Link) -> None:
        armed = None
        while data := link.client.recv(1 << 16):
            self._flowing.wait()
            if (trap := self._trap) and trap[0] in data:
                armed = trap
            if armed and _COMMIT in data:
                trap, armed = armed, None
                if self._take(trap):
                    link.stalled = True
                    trap[1](link, data)
                    trap[2].set()
                    continue
            if not link.stalled:
                link.server.sendall(data)

    def _take(self, trap: object) -> bool:
        with self._lock:
            if self._trap is not trap:
                return False
            self._trap = None
            return True


def _carry_answers(link: Link) -> None:
    with suppress(OSError):
        while (data := link.server.recv(1 << 16)) and not link.deaf:
            link.client.sendall(data)
    link.cut()


def _shut(end: socket.socket) -> None:
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
