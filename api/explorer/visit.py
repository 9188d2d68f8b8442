"""One request for a page: who asks, about which namespace, and as of when."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, TypeVar, cast

from ...application.identity import Caller, check_role
from ...application.ledger import Ledger
from ...contract.base import Answer, Read, ReadAnswer, Request
from ...contract.decisions import OutcomeRequest
from ...contract.fields import MAX_POSITION
from ...contract.ledger import EventsRequest, NamespacesAnswer, NamespacesRequest
from ...domain.errors import AuthInsufficient, Problem, ValidationFailed
from ...domain.keys import DECISION_PREFIX
from .addresses import address

A = TypeVar("A", bound=Answer)

_NAMESPACES_IN_MENU = 20
_LOST_PLUS = re.compile(r"(:\d\d(?:\.\d+)?) (?=\d\d:\d\d$)")  # a URL reads the + of a typed offset as a space
_STALE = "A view is still catching up, so the latest writes may be missing"


class Page(NamedTuple):
    template: str
    values: dict[str, Any]
    status: int = 200


class Moment(NamedTuple):
    position: int
    at: datetime | None  # of the event at that position
    head: int


@dataclass
class Visit:
    ledger: Ledger
    segments: list[str]
    query: dict[str, str]
    form: dict[str, str] = field(default_factory=dict[str, str])
    caller: Caller | None = None
    moment: Moment | None = None
    menu: NamespacesAnswer | None = None
    notices: dict[str, str] = field(default_factory=dict[str, str])  # by code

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

    def ask(self, request_type: type[Request[A]], **fields: Any) -> A:
        """Run an operation as this visitor, here and at this moment. Empty fields are left out."""
        assert self.caller
        body: dict[str, Any] = {"org": self.org, "namespace": self.namespace}
        if issubclass(request_type, Read):
            body["as_of"] = self.moment.position if self.as_of and self.moment else self.as_of
        body = {name: value for name, value in (body | fields).items() if value != ""}
        answer = self.ledger.call(request_type.op, body, self.caller)
        self.notices |= {warning.code: warning.message for warning in answer.warnings}
        if isinstance(answer, ReadAnswer) and answer.stale:
            self.notices["stale"] = _STALE
        return cast(A, answer)

    def look_around(self) -> None:
        """Fetch what surrounds every page of a namespace."""
        self.menu = self.ask(NamespacesRequest, org="", counts=False, limit=_NAMESPACES_IN_MENU)
        position = head = self.ask(EventsRequest, after=MAX_POSITION, as_of=None).position
        at = None
        if self.as_of and (position := self.ask(EventsRequest, after=MAX_POSITION).position):
            at = self.ask(EventsRequest, after=position - 1, limit=1).events[0].at
        self.moment = Moment(position, at, head)

    @property
    def may_write(self) -> bool:
        if self.as_of or self.caller is None:
            return False
        try:
            check_role(self.caller, OutcomeRequest)
        except AuthInsufficient:
            return False
        return True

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
        lasting = {name: value for name, value in self.query.items() if name not in ("cursor", "done")}
        return {name: value for name, value in (lasting | changes).items() if value not in (None, "")}

    def here(self, **changes: object) -> str:
        return address(*self.segments, **self.kept(**changes))
