"""What every form that writes has in common."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar, cast

from starlette.responses import RedirectResponse, Response

from ...contract.base import Answer, Request
from ...contract.lookups import GetRequest
from ...contract.rows import DecisionRow
from ...domain.errors import PreconditionFailed
from ...domain.keys import digest
from . import messages
from .addresses import ROOT, own_page
from .labels import shorten
from .visit import Visit

A = TypeVar("A", bound=Answer)

_AGENT = "explorer"  # the author of a write whose token names nobody
_MOST_SENTENCES, _LONGEST_SENTENCE = 4, 180  # so that they fit into a cookie


class Done(NamedTuple):
    """Where to go after a write, and what to say there. A cookie carries the words, so a reload drops them."""

    address: str
    sentences: Sequence[str]

    def as_redirect(self, cookie: str) -> Response:
        response = RedirectResponse(self.address, 303)
        said = "\n".join(shorten(" ".join(it.split()), _LONGEST_SENTENCE) for it in self.sentences[:_MOST_SENTENCES])
        value = urlsafe_b64encode(said.encode()).decode().rstrip("=")
        response.set_cookie(cookie, value, max_age=60, path=ROOT, httponly=True, samesite="lax")
        return response


def said_by(cookie: str) -> list[str]:
    try:
        return urlsafe_b64decode(cookie + "==").decode().splitlines()
    except ValueError:
        return []


def write(visit: Visit, request_type: type[Request[A]], **fields: Any) -> A:
    if visit.as_of:
        raise PreconditionFailed("the past cannot be changed; return to now and send the form from there")
    assert visit.caller
    # A double click, or a form sent again, writes once.
    once = digest(request_type.op, visit.key, repr(visit.form)) if "nonce" in visit.form else None
    author = replace(visit.caller, agent=author_of(visit), idempotency_key=once)
    return cast(A, visit.call(request_type.op, fields, author))


def author_of(visit: Visit) -> str:
    """A token that was given a name signs with it, since an event's agent cannot be erased and its user_id can."""
    token = visit.caller and visit.caller.token
    if not token:
        return _AGENT
    return token.agent or (token.name if token.name != token.token_id else token.user_id or _AGENT)


def done(visit: Visit, sentence: str, key: str = "") -> Done:
    """Back to the page that held the form, or else on to the key's own."""
    address = own_page(visit.param("back")) if visit.param("back") else visit.link_to(key) if key else visit.link()
    return Done(address, [sentence, *messages.notices(visit.notices)])


def seen_record(visit: Visit) -> str | None:
    return visit.form.get("record_id") or None


def state_of(row: DecisionRow) -> str:
    """What can change about a decision while its record id stays."""
    return digest(row.record_id, row.status, json.dumps([row.files, row.alternatives, row.tags]), str(row.review_by))


def unchanged(visit: Visit, key: str, field: str = "state") -> DecisionRow:
    """The decision, if it is still as the form showed it."""
    row = visit.ask(GetRequest, memory_key=key).decision
    if visit.form.get(field, state_of(row)) != state_of(row):
        raise PreconditionFailed(messages.CHANGED)
    return row


def as_lines(items: Sequence[str]) -> str:
    return "\n".join(" ".join(item.split()) for item in items)


def lines(visit: Visit, name: str, before: Sequence[str] = ()) -> list[str]:
    """A list, typed one item a line. An item that was there `before` gets its own spaces and line breaks back."""
    original = {as_lines([item]): item for item in before}
    typed = (line.strip() for line in visit.form.get(name, "").split("\n"))
    return [original.get(line, line) for line in typed if line]
