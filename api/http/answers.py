"""A large answer counts against its org's bytes in flight until the client has taken it."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...application.admission import Limiter
from ...domain.errors import RateLimited
from ..web.responses import error_response

_BUFFERED_BYTES = 64 << 10  # what a connection takes without making its sender wait


class CountedAnswers:
    """A read's answer that does not fit is refused, as it can be asked for again. A write's is always sent."""

    def __init__(self, app: ASGIApp, limiter: Limiter) -> None:
        self._app, self._limiter = app, limiter

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        org, held, refused = "", 0, False

        async def send_counted(message: Message) -> None:
            nonlocal org, held, refused
            if message["type"] == "http.response.start" and (size := _length(message)) > _BUFFERED_BYTES:
                org = scope.get("decisis.org", "")
                is_read = scope.get("decisis.read_only", scope["method"] == "GET")
                try:
                    self._limiter.take(org, "bytes in flight", size, regardless=not is_read)
                    held = size
                except RateLimited as error:
                    refused = True
                    await error_response(error)(scope, receive, send)
            if refused:
                return
            if held and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                message = {"type": "http.response.body"}  # sending this waits for the buffer to drain
            await send(message)

        try:
            await self._app(scope, receive, send_counted)
        finally:
            if held:
                self._limiter.give_back(org, "bytes in flight", held)


def _length(start: Message) -> int:
    for name, value in start.get("headers", ()):
        if name == b"content-length":
            return int(value)
    return 0
