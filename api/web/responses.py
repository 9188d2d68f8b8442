"""Answers and errors as HTTP responses."""

from urllib.parse import quote

import orjson
from starlette.responses import Response

from ...application.dispatch import Reply
from ...contract.errors import detail_of, status_of
from ...domain.errors import LedgerError
from .bodies import TooSlow

JSON = "application/json"
_HEADER_CHARACTERS = 2_000


def answer_response(reply: Reply) -> Response:
    answer = reply.answer
    headers = {"x-idempotent-replay": "true"} if reply.replayed else {}
    if answer.ignored_args:
        names = ",".join(quote(name, safe="") for name in answer.ignored_args)
        # Proxies refuse a long header. The body has every name.
        headers["x-loom-ignored-args"] = (
            names if len(names) <= _HEADER_CHARACTERS else names[:_HEADER_CHARACTERS] + "..."
        )
    return Response(answer.__pydantic_serializer__.to_json(answer), headers=headers, media_type=JSON)


def error_response(error: LedgerError, status: int | None = None) -> Response:
    status, headers = status or status_of(error), dict[str, str]()
    if status == 401:
        headers["www-authenticate"] = "Bearer"
    elif status in (429, 503):
        headers["retry-after"] = str(error.details.get("retry_after_s", 1))
    elif isinstance(error, TooSlow):
        status, headers["connection"] = 408, "close"
    return Response(orjson.dumps({"detail": detail_of(error)}), status, headers, JSON)
