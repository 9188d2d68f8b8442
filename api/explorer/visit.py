"""One request for a page: who asks, about which namespace, and as of when."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple, TypeVar, cast

from ...application.browsing import BROWSING, Brief, BriefsRequest, InDoubtRequest, unpinned
from ...application.identity import Caller
from ...application.ledger import Ledger, operation_named
from ...contract.base import Answer, Read, ReadAnswer, Request
from ...contract.fields import MAX_POSITION
from ...contract.ledger import EventsRequest, NamespacesAnswer, NamespacesRequest
from ...domain.errors import LedgerError, Problem, ValidationFailed
from ...domain.keys import DECISION_PREFIX, spellings
from ...domain.values import ROLES, Role
from .addresses import address
from .forms import Form

A = TypeVar("A", bound=Answer)

_NAMESPACES_IN_MENU = 20
_LOST_PLUS = re.compile(r"(:\d\d(?:\.\d+)?) (?=\d\d:\d\d$)")  # a URL reads the + of a typed offset as a space
_WHOLE_SECOND = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d)? ?(?:UTC|Z|([+-]\d\d:\d\d))?", re.IGNORECASE)
_KEYS_A_FETCH = 500
_STALE = "A view is still catching up, so the latest writes may be missing"


class Page(NamedTuple):
    template: str
    values: dict[str, Any]


class Moment(NamedTuple):
    position: int
    at: datetime | None  # of the event at that position
    head: int


@dataclass
class Returned:
    """A form that was not saved, on its way back to its page."""

    form: Form
    error: LedgerError | None = None
    changes: Sequence[Any] = ()  # the timeline's entries for what others did while the page was open
    is_on_the_page: bool = False

    def typed_into(self, form_id: str) -> dict[str, str]:
        self.is_on_the_page |= form_id == self.form.get("form")
        return self.form.typed if form_id == self.form.get("form") else {}


@dataclass
class Visit:
    ledger: Ledger
    segments: list[str]
    query: dict[str, str]
    form: Form = field(default_factory=Form)
    caller: Caller | None = None
    returned: Returned | None = None
    calls: int = 0  # only the first counts against a rate limit
    seen: int = MAX_POSITION  # the earliest position at which anything on the page was read
    moment: Moment | None = None
    menu: NamespacesAnswer | None = None
    notices: dict[str, str] = field(default_factory=dict[str, str])  # by code
    done: list[str] = field(default_factory=list[str])  # what the last form did
    briefs: dict[str, Brief] = field(default_factory=dict[str, Brief])
    in_doubt: set[str] = field(default_factory=set[str])

    def __post_init__(self) -> None:
        self.org, self.namespace = self.segments[:2] if len(self.segments) > 1 else ("", "")
        self.section = "".join(self.segments[2:3])
        self.key = "/".join(self.segments[3:])
        self.as_of = _LOST_PLUS.sub(r"\1+", self.param("as_of"))

    def param(self, name: str) -> str:
        return self.query.get(name, "").strip()

    def number(self, name: str, default: int, most: int = MAX_POSITION, least: int = 0) -> int:
        text = self.param(name) or str(default)
        if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
            raise ValidationFailed.of([Problem(name, f"must be a whole number from {least} to {most}")])
        return int(text)

    @property
    def live_cursor(self) -> str:
        """For a queue, from which an item must go once it is answered."""
        return unpinned(self.param("cursor"))

    def ask(self, request_type: type[Request[A]], **fields: Any) -> A:
        """Empty fields are left out."""
        return cast(A, self.call(request_type.op, {name: value for name, value in fields.items() if value != ""}))

    def call(self, op: str, fields: dict[str, Any], caller: Caller | None = None) -> Answer:
        """Run an operation as this visitor, here and at this moment."""
        assert self.caller
        operation = BROWSING.get(op) or operation_named(op)
        body: dict[str, Any] = {"org": self.org, "namespace": self.namespace}
        if self.as_of and issubclass(operation.request_type, Read):
            body["as_of"] = self.moment.position if self.moment else _end_of_its_second(self.as_of)
        self.calls += 1
        pending = self.ledger.start(operation, body | fields, caller or self.caller, metered=self.calls == 1)
        answer = pending.wait().answer
        self.notices |= {warning.code: warning.message for warning in answer.warnings}
        if isinstance(answer, ReadAnswer) and fields.get("as_of") is None:
            self.seen = min(self.seen, answer.position)
        if isinstance(answer, ReadAnswer) and answer.stale:
            self.notices["stale"] = _STALE
        return answer

    def describe(self, keys: Iterable[str]) -> None:
        """Fetch the briefs of some keys, so that the page can name them by their text."""
        wanted = iter({key for key in keys if key} - self.briefs.keys())
        while some := list(islice(wanted, _KEYS_A_FETCH)):
            self.briefs |= {brief.memory_key: brief for brief in self.ask(BriefsRequest, keys=some).briefs}

    def key_meant(self, reference: str) -> str:
        """Of a reference whose spellings have been described: the key that it means, or else itself."""
        return next((key for key in spellings(reference) if key in self.briefs), reference)

    def mark_doubts(self, keys: Iterable[str]) -> None:
        self.in_doubt.update(self.ask(InDoubtRequest, keys=list(keys)).keys)

    def look_around(self) -> None:
        """Fetch what surrounds every page of a namespace."""
        self.menu = self.ask(NamespacesRequest, org=None, counts=False, limit=_NAMESPACES_IN_MENU)
        position = head = self.ask(EventsRequest, after=MAX_POSITION, as_of=None).position
        at = None
        if self.as_of and (position := self.ask(EventsRequest, after=MAX_POSITION).position):
            at = self.ask(EventsRequest, after=position - 1, limit=1).events[0].at
        self.moment = Moment(position, at, head)

    def acts_as(self, role: Role) -> bool:
        """Whether to offer the forms of this role. The operations check for themselves."""
        return bool(self.caller and not self.as_of and ROLES.index(self.caller.role) >= ROLES.index(role))

    @property
    def as_of_elsewhere(self) -> str:
        """A position means nothing in another namespace, so its time goes there instead."""
        if not self.as_of.isdecimal():
            return self.as_of
        if self.moment is None:
            return ""
        return self.moment.at.isoformat() if self.moment.at else "0"

    def link(self, *segments: str, **query: object) -> str:
        """A page of this namespace, at the same moment."""
        return address(self.org, self.namespace, *segments, **({"as_of": self.as_of} | query))

    def link_to(self, key: str, **query: object) -> str:
        return self.link("decisions" if key.startswith(DECISION_PREFIX) else "memories", key, **query)

    def link_across(self, *segments: str) -> str:
        return address(*segments, as_of=self.as_of_elsewhere)

    def kept(self, **changes: object) -> dict[str, object]:
        """The parameters that another view of this page keeps. A cursor belongs to one view only."""
        lasting = {name: value for name, value in self.query.items() if name not in ("cursor", "trail")}
        return {name: value for name, value in (lasting | changes).items() if value not in (None, "")}

    def here(self, **changes: object) -> str:
        return address(*self.segments, **self.kept(**changes))

    def this_page(self) -> str:
        return self.here(cursor=self.param("cursor"), trail=self.param("trail"))

    def next_page(self, cursor: object, **changes: object) -> str:
        """Cursors lead only onward, so the address keeps those of the pages before."""
        trail = [*self.param("trail").split(), self.param("cursor")]
        return self.here(cursor=cursor, trail=" ".join(trail).strip(), **changes)

    def previous_page(self) -> str:
        trail, _, cursor = self.param("trail").rpartition(" ")
        return self.here(cursor=cursor, trail=trail)


def _end_of_its_second(as_of: str) -> str:
    """Pages show times to the second, so such a time must take in what happened during it."""
    time = _WHOLE_SECOND.fullmatch(as_of)
    return f"{time[1]}T{time[2]}{time[3] or ':00'}.999999{time[4] or 'Z'}" if time else as_of
