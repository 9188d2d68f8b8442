"""What every HTTP request passes first: a request id, and the checks that keep web pages out."""

import logging
import time
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...domain.errors import AuthInsufficient, LedgerError
from ..logs import begin_request
from ..settings import ServerSettings, is_loopback
from ..web.responses import error_response

logger = logging.getLogger("decisis.access")


class Guard:
    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app = app
        self._allowed = {name.lower() for name in settings.allowed_hosts}
        # On another address every request needs a token, which a page that rebinds its DNS name does not have.
        self._any_host = "*" in self._allowed or not (self._allowed or is_loopback(settings.host))
        self._log_all = settings.access_log
        self._good_hosts: set[bytes] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers: dict[bytes, bytes] = dict(scope["headers"])
        own_id = begin_request(headers.get(b"x-request-id", b"")).encode()
        started, status = time.perf_counter(), 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", own_id)]
            await send(message)

        refusal = self._refusal(headers.get(b"host", b""), headers.get(b"origin"))
        try:
            await (error_response(refusal) if refusal else self._app)(scope, receive, send_with_id)
        except Exception:
            logger.exception("%s %a failed", scope["method"], scope["path"][:200])
            if not status:
                failure = LedgerError(f"an internal error; the server's log has it under {own_id.decode()}")
                await error_response(failure)(scope, receive, send_with_id)
        if self._log_all or status >= 400:
            took = (time.perf_counter() - started) * 1000
            logger.info("%s %a %d %.1f ms", scope["method"], scope["path"][:200], status, took)
        return None

    def _refusal(self, host: bytes, origin: bytes | None) -> LedgerError | None:
        if not (self._any_host or host in self._good_hosts):
            name = _hostname("//" + host.decode("latin-1"))
            if not (is_loopback(name) or self._allowed & {name, host.decode("latin-1").lower()}):
                return AuthInsufficient("this Host is not allowed; behind a proxy, name it with --allowed-host")
            if len(self._good_hosts) < 100:
                self._good_hosts.add(host)
        if origin is None or origin.partition(b"://")[2] == host:
            return None
        if _hostname(origin.decode("latin-1")) not in self._allowed - {"*"}:
            return AuthInsufficient("a web page of another Origin may not call this server")
        return None


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
