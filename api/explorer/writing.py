"""What every form that writes has in common. It acts on the ledger as its page showed it, or not at all."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar, cast

from starlette.responses import RedirectResponse, Response

from ...application.as_seen import write_as_seen
from ...application.identity import Caller
from ...contract.base import Answer, Request
from ...contract.lookups import GetRequest
from ...contract.rows import DecisionRow
from ...domain.errors import LedgerError, PreconditionFailed
from ...domain.keys import digest
from . import messages, timeline
from .addresses import ROOT, own_page
from .labels import owning_file, shorten
from .visit import Returned, Visit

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


def write(
    visit: Visit,
    request_type: type[Request[A]],
    fields: dict[str, Any],
    *,
    first: Sequence[tuple[type[Request[Any]], dict[str, Any]]] = (),
    also_guard: Sequence[str] = (),
) -> A:
    """Commits this write, after those in `first`, unless a key that the form showed or acts on has changed."""
    space = {"org": visit.org, "namespace": visit.namespace}
    writes = [(kind.op, space | body) for kind, body in (*first, (request_type, fields))]
    keys = list(dict.fromkeys([*visit.form.shown, *also_guard]))
    answer = write_as_seen(visit.ledger, author(visit), visit.form.seen, keys, writes)
    visit.notices = {warning.code: warning.message for warning in answer.warnings}
    return cast(A, answer)


def author(visit: Visit) -> Caller:
    if visit.as_of:
        raise PreconditionFailed("the past cannot be changed; return to now and send the form from there")
    assert visit.caller
    # A double click, or a form sent again, writes once.
    once = digest(*visit.segments, repr(visit.form)) if "nonce" in visit.form else None
    return replace(visit.caller, agent=author_of(visit), idempotency_key=once)


def author_of(visit: Visit) -> str:
    """A token that was given a name signs with it, since an event's agent cannot be erased and its user_id can."""
    token = visit.caller and visit.caller.token
    if not token:
        return _AGENT
    return token.agent or (token.name if token.name != token.token_id else token.user_id or _AGENT)


def done(visit: Visit, sentence: str, key: str = "", *, go_back: bool = True) -> Done:
    """Back to the page that held the form, or else on to the key's own."""
    back = go_back and visit.param("back")
    address = own_page(back) if back else visit.link_to(key) if key else visit.link()
    return Done(address, [sentence, *messages.notices(visit.notices)])


def returned(visit: Visit, error: LedgerError | None = None) -> Returned:
    """The form, with whatever others have done to its keys since its page was read."""
    keys = dict.fromkeys([*visit.form.shown, *(error.details.get("changed", ()) if error else ())])
    return Returned(visit.form, error, timeline.since(visit, list(keys), visit.form.seen))


def as_shown(visit: Visit, key: str) -> DecisionRow:
    return visit.ask(GetRequest, memory_key=key, as_of=visit.form.seen).decision


def to_change(visit: Visit, key: str) -> DecisionRow:
    """The decision as the form showed it, for a write that its file, if it had one, would have to say too."""
    row = as_shown(visit, key)
    if path := owning_file(row):
        raise PreconditionFailed(f"the file {path} holds this decision, so change it there")
    return row


def about(row: DecisionRow) -> dict[str, Any]:
    return {"memory_key": row.memory_key, "expected_record_id": row.record_id}


def as_lines(items: Sequence[str]) -> str:
    return "\n".join(" ".join(item.split()) for item in items)


def lines(visit: Visit, name: str, before: Sequence[str] = ()) -> list[str]:
    """A list, typed one item a line. An item that was there `before` gets its own spaces and line breaks back."""
    original = {as_lines([item]): item for item in before}
    typed = (line.strip() for line in visit.form.get(name, "").split("\n"))
    return [original.get(line, line) for line in typed if line]
