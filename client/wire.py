"""One call over HTTP, with its retries. `Exchange` decides everything; the two wires only send and sleep."""

import json
import os
import random
import re
import ssl
import sys
import time
from dataclasses import dataclass, field
from datetime import date
from pathlib import PurePath
from typing import Any, cast
from urllib.parse import quote

import httpx2

from ..domain.errors import LedgerError, Unavailable

LONGEST_PAUSE = 10.0
_BUSY = (429, 502, 503, 504)  # 502 and 504 are a proxy's words for 503
_HEADER_VALUE = re.compile("[!-~]+")


@dataclass(frozen=True, slots=True)
class Server:
    """Where calls go. Raises ValueError for a setting that no call could succeed with."""

    url: str
    token: str | None = field(default=None, repr=False)
    ca_file: str | os.PathLike[str] | None = None
    timeout: float = 120
    retries: int = 4

    def http_settings(self) -> dict[str, Any]:
        url = self.address()
        token = (self.token or "").strip()
        if token and not _HEADER_VALUE.fullmatch(token):
            raise ValueError("the token holds a space or a character that no token has; copy it again")
        return {
            "base_url": url,
            "headers": {"authorization": f"Bearer {token}"} if token else {},
            "timeout": httpx2.Timeout(self.timeout, connect=min(self.timeout, 5)),
            "verify": self._trust(url),
            # A proxy would reach its own loopback, not ours.
            "trust_env": url.host not in ("localhost", "127.0.0.1", "::1"),
        }

    def address(self) -> httpx2.URL:
        try:
            url = httpx2.URL(self.url.strip())
        except httpx2.InvalidURL:
            url = httpx2.URL()
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535 or url.query:
            raise ValueError("the server's URL must look like http://HOST:PORT or https://HOST")
        if url.userinfo:
            raise ValueError("the server's URL must not hold a user or a password; give a token")
        return url

    def _trust(self, url: httpx2.URL) -> ssl.SSLContext | bool:
        if url.scheme == "http":
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used, and loading roots is slow
        try:
            return ssl.create_default_context(cafile=self.ca_file) if self.ca_file else True
        except OSError as error:
            raise ValueError(f"{self.ca_file} is not a readable file of PEM certificates ({error})") from None


class Exchange:
    """Every attempt carries the same Idempotency-Key, so a write whose answer was lost is not made twice."""

    def __init__(self, server: Server, op: str, body: dict[str, Any], key: str | None) -> None:
        if key is not None and not _HEADER_VALUE.fullmatch(key):
            raise ValueError("an idempotency key must be printable ASCII with no space")
        text = json.dumps(body, ensure_ascii=False, separators=(",", ":"), default=_as_json)
        self.request: dict[str, Any] = {
            "url": "v1/" + quote(op, safe="", errors="replace").replace("..", ".%2E"),
            # A lone surrogate goes as its JSON escape, so that the server names the field that holds it.
            "content": text.encode(errors="backslashreplace"),
            "headers": {
                "content-type": "application/json",
                "idempotency-key": key or os.urandom(16).hex(),
                "user-agent": "decisis",
                **_trace_context(),
            },
        }
        self._server = server
        self._failures = 0

    def settle(self, outcome: httpx2.Response | httpx2.RequestError) -> dict[str, Any] | float:
        """The answer, or the seconds to wait before the next attempt. Raises when there will be none."""
        if isinstance(outcome, httpx2.RequestError):
            where, cause = self._server.address(), str(outcome) or type(outcome).__name__
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                raise Unavailable(
                    f"the certificate of {where} is not trusted ({cause}); name its CA in DECISIS_CA_FILE"
                ) from outcome
            if self._failures >= self._server.retries:
                raise Unavailable(
                    f"no answer from {where} ({cause}); check the URL, and that `decisis serve` runs there"
                ) from outcome
            return self._pause("")
        if outcome.status_code in _BUSY and self._failures < self._server.retries:
            return self._pause(outcome.headers.get("retry-after", ""))
        return self._answer(outcome)

    def _pause(self, retry_after: str) -> float:
        self._failures += 1
        asked = float(retry_after) if retry_after.isdecimal() else 0
        return min(asked + 0.1 * 2 ** min(self._failures, 8) * random.uniform(0.5, 1), LONGEST_PAUSE)

    def _answer(self, response: httpx2.Response) -> dict[str, Any]:
        try:
            body: Any = response.json()
        except ValueError:
            body = None
        if isinstance(body, dict):
            answer = cast(dict[str, Any], body)
            if response.status_code == 200:
                return answer
            if isinstance(answer.get("detail"), dict) and "message" in answer["detail"]:
                from ..contract.errors import error_from  # it loads pydantic

                raise error_from(response.status_code, answer["detail"])
        raise (Unavailable if response.status_code in _BUSY else LedgerError)(
            f"{self._server.address()} answered {response.status_code}, not as Decisis does; check the URL"
        )


def _trace_context() -> dict[str, str]:
    """The W3C header of the active OpenTelemetry span. A program that has a span has imported that library."""
    trace = sys.modules.get("opentelemetry.trace")
    if trace and (span := trace.get_current_span().get_span_context()).is_valid:
        return {"traceparent": f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"}
    return {}


def _as_json(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, PurePath):
        return value.as_posix()
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")


class Wire:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.http = httpx2.Client(**server.http_settings())

    def post(self, op: str, body: dict[str, Any], key: str | None = None) -> dict[str, Any]:
        exchange = Exchange(self._server, op, body, key)
        while True:
            try:
                outcome = self.http.post(**exchange.request)
            except httpx2.RequestError as error:
                outcome = error
            if isinstance(settled := exchange.settle(outcome), dict):
                return settled
            time.sleep(settled)


class AsyncWire:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.http = httpx2.AsyncClient(**server.http_settings())

    async def post(self, op: str, body: dict[str, Any], key: str | None = None) -> dict[str, Any]:
        import asyncio  # slow to load, and a caller that awaits has loaded it already

        exchange = Exchange(self._server, op, body, key)
        while True:
            try:
                outcome = await self.http.post(**exchange.request)
            except httpx2.RequestError as error:
                outcome = error
            if isinstance(settled := exchange.settle(outcome), dict):
                return settled
            await asyncio.sleep(settled)
