"""One signed delivery, as the Standard Webhooks specification defines it."""

import asyncio
import email.utils
import hmac
import time
from base64 import b64decode, b64encode
from typing import Any, NamedTuple, Self

import httpx2
import orjson

from ...store.webhooks import SECRET_PREFIX, Webhook

TIMEOUT_SECONDS = 10  # for the whole exchange, so a receiver that trickles cannot outlast a lease
_DRAINED_BYTES = 64 << 10


class Message(NamedTuple):
    id: str  # the same on every try
    body: dict[str, Any]


class DeliveryFailed(Exception):
    """Its message goes into status, so it quotes neither the URL, which may be a secret, nor the answer."""

    def __init__(self, message: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


def signature(secret: str, message_id: str, timestamp: int, body: bytes) -> str:
    signed = f"{message_id}.{timestamp}.".encode() + body
    return "v1," + b64encode(hmac.digest(b64decode(secret.removeprefix(SECRET_PREFIX)), signed, "sha256")).decode()


class Sender:
    """Keeps its connection between messages. The client is asynchronous, since only that has an overall deadline."""

    def __init__(self, webhook: Webhook) -> None:
        self._webhook = webhook
        self._runner = asyncio.Runner()
        self._client: httpx2.AsyncClient | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._client:
            self._runner.run(self._client.aclose())
        self._runner.close()

    def send(self, message: Message) -> None:
        try:
            response = self._runner.run(asyncio.wait_for(self._post(message), TIMEOUT_SECONDS))
        except TimeoutError:
            raise DeliveryFailed(f"the receiver did not answer within {TIMEOUT_SECONDS} s") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise DeliveryFailed(f"the receiver cannot be reached ({_root_cause(error)})") from None
        if not response.is_success:
            redirect = ", and redirects are not followed" if 300 <= response.status_code < 400 else ""
            seconds = _seconds_until(response.headers.get("retry-after", ""))
            raise DeliveryFailed(
                f"the receiver answered {response.status_code}{redirect}", response.status_code, seconds
            )

    async def _post(self, message: Message) -> httpx2.Response:
        if self._client is None:
            is_local = httpx2.URL(self._webhook.url).host in ("localhost", "127.0.0.1", "::1")  # not for a proxy
            self._client = httpx2.AsyncClient(follow_redirects=False, timeout=None, trust_env=not is_local)
        body, now = orjson.dumps(message.body, option=orjson.OPT_UTC_Z), int(time.time())
        headers = {
            "content-type": "application/json",
            "user-agent": "decisis",
            "webhook-id": message.id,
            "webhook-timestamp": str(now),
            "webhook-signature": signature(self._webhook.secret, message.id, now, body),
        }
        async with self._client.stream("POST", self._webhook.url, content=body, headers=headers) as response:
            async for _ in response.aiter_raw():  # a connection can be used again only once the answer is read
                if response.num_bytes_downloaded > _DRAINED_BYTES:
                    break
        return response


def _seconds_until(retry_after: str) -> float:
    """The header holds seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after[:10])
    moment = email.utils.parsedate_tz(retry_after)
    return max(email.utils.mktime_tz(moment) - time.time(), 0) if moment else 0


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or (None if isinstance(error, OSError) else error.__context__):
        error = cause
    return type(error).__name__
