"""Reading a posted form, once it is known to come from one of our own pages."""

from urllib.parse import parse_qsl

from starlette.datastructures import Headers
from starlette.requests import Request

from ...application.identity import Caller
from ...application.ledger import Ledger
from ...contract import limits
from ...domain.errors import AuthInsufficient, Malformed
from ..web.bodies import receiving

_FORM = "application/x-www-form-urlencoded"
_MOST_FIELDS = 100


async def read_form(ledger: Ledger, request: Request, caller: Caller | None) -> dict[str, str]:
    if not _is_same_origin(request.headers):
        raise AuthInsufficient("this form was not sent from one of the explorer's pages; open it there")
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != _FORM:
        raise Malformed(f"a form must be sent as {_FORM}; programs use POST /v1/<op>")
    async with receiving(ledger, request, caller, limits.BODY) as body:
        try:
            fields = parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_MOST_FIELDS, errors="strict")
        except ValueError:
            raise Malformed("the form is not UTF-8, or has too many fields; send it from its page") from None
    # Browsers send each line break in a text area as CRLF.
    return {name: value.replace("\r\n", "\n") for name, value in fields}


def _is_same_origin(headers: Headers) -> bool:
    """SameSite alone would not do: to a cookie, every port of a host is the same site."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    # Over plain HTTP to another machine, browsers send only Origin.
    return "origin" in headers and headers["origin"].partition("://")[2] == headers.get("host")
