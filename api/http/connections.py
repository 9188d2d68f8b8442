"""What only the connection can do: tell whose it is, and keep the deadlines for a request and its answer."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ..local_users import is_own_user
from ..web import bodies
from ..web.callers import OWN_USER

_CHECK_SECONDS = 1


class WatchedConnection(HttpToolsProtocol):
    """uvicorn itself limits only the idle time between two requests."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        super().connection_made(transport)
        client, server = transport.get_extra_info("peername"), transport.get_extra_info("sockname")
        self.app_state = self.app_state | {OWN_USER: bool(client and server) and is_own_user(client[:2], server[:2])}
        self._receiving_since: float | None = self.loop.time()
        self._sending_since: float | None = None
        self._unsent, self._moved_at = 0, 0.0
        self._timer = self.loop.call_later(_CHECK_SECONDS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._receiving_since = self._receiving_since or self.loop.time()
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._receiving_since = self.loop.time()
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._receiving_since = None
        cast(dict[str, Any], self.scope)[bodies.ARRIVED] = True
        super().on_message_complete()

    def resume_writing(self) -> None:
        self._sending_since = None
        super().resume_writing()

    def _check(self) -> None:
        if self._is_slow_to_send() or self._is_slow_to_read():
            self.transport.abort()  # closing would wait for the client to take what is buffered
        else:
            self._timer = self.loop.call_later(_CHECK_SECONDS, self._check)

    def _is_slow_to_send(self) -> bool:
        """A little after the body's own deadline, whose refusal says why."""
        since = self._receiving_since
        return since is not None and self.loop.time() > since + bodies.TRANSFER_SECONDS + 2 * _CHECK_SECONDS

    def _is_slow_to_read(self) -> bool:
        now, unsent = self.loop.time(), self.transport.get_write_buffer_size()
        if not unsent:
            self._sending_since = None
            return False
        if self._sending_since is None or unsent != self._unsent:
            self._sending_since, self._unsent, self._moved_at = self._sending_since or now, unsent, now
        return now > min(self._moved_at + bodies.STALL_SECONDS, self._sending_since + bodies.TRANSFER_SECONDS)
