"""Reading a posted form, once it is known to come from one of our own pages."""

import re
from typing import TypeVar
from urllib.parse import parse_qsl

from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import Headers
from starlette.requests import Request

from ...application.identity import Caller
from ...application.ledger import Ledger
from ...contract import limits
from ...contract.fields import Key
from ...domain.errors import AuthInsufficient, Malformed
from ...domain.keys import digest, spellings
from ..web.bodies import receiving

T = TypeVar("T")

_FORM = "application/x-www-form-urlencoded"
_MOST_FIELDS = 200
_LISTS_OF_KEYS = ("premises", "influenced_by", "supersedes")
_NOT_TYPED = ("form", "seen", "shown", "nonce", "reasons", "warned", "do", "token")


class Form(dict[str, str]):
    """Beside each field, a form carries `was NAME`: a fingerprint of the value that the page began with."""

    @property
    def typed(self) -> dict[str, str]:
        """The fields that the person filled in or changed."""
        fields = (name for name in self if name not in _NOT_TYPED and not name.startswith("was "))
        return {name: self[name] for name in fields if fingerprint(self[name]) != self.get(f"was {name}", "")}

    @property
    def seen(self) -> int:
        """The position at which its page read the ledger."""
        text = self.get("seen", "")
        if not (text.isdecimal() and len(text) < 16):
            raise Malformed("the form does not say what its page showed; send it from its page")
        return int(text)

    @property
    def shown(self) -> list[str]:
        """The keys that its page showed with it, and those that it names in its fields."""
        named = [line.strip() for name in _LISTS_OF_KEYS for line in self.get(name, "").split("\n")[: limits.LIST]]
        spelled = (key for name in named + self.ticked if name for key in spellings(name) if len(key) <= limits.NAME)
        return list(dict.fromkeys([*self.parsed("shown", list[Key]), *spelled]))

    @property
    def ticked(self) -> list[str]:
        """The keys of the decisions that are ticked to be replaced."""
        return [name.removeprefix("replace ") for name in self if name.startswith("replace ")]

    def parsed(self, name: str, kind: type[T]) -> T:
        try:
            return TypeAdapter(kind).validate_json(self.get(name, ""))
        except ValidationError:
            raise Malformed("the form is damaged; send it from its page") from None


def fingerprint(value: str) -> str:
    return value and digest(re.sub(r"\r\n?", "\n", value))


async def read_form(ledger: Ledger, request: Request, caller: Caller | None) -> Form:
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
    return Form({name: value.replace("\r\n", "\n") for name, value in fields})


def _is_same_origin(headers: Headers) -> bool:
    """SameSite alone would not do: to a cookie, every port of a host is the same site."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    # Over plain HTTP to another machine, browsers send only Origin.
    return "origin" in headers and headers["origin"].partition("://")[2] == headers.get("host")
