"""Who is calling, and what that lets them do. The rules are the same on every way in."""

import re
from dataclasses import dataclass, replace
from typing import Any

from ..contract.base import Request
from ..domain.errors import AuthInsufficient, IdentityIncomplete
from ..domain.values import NOBODY, ROLES, Author, Role
from ..store.tokens import Token

DEFAULT_ORG, DEFAULT_NAMESPACE = "dev", "local"
_UNNAMED = ("", NOBODY, "*")
# W3C Trace Context. A version after 00 may add fields, and ff, like an id of zeros, is invalid.
_TRACEPARENT = re.compile(
    r"(?:00(?=.{53}$)|(?!00|ff)[0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?:-.*)?"
)


@dataclass(frozen=True, slots=True)
class Caller:
    """With no token: the single user of a loopback server, or a command that opened the database."""

    token: Token | None = None
    owns_database: bool = False
    agent: str = ""  # what the way in knows of the caller, for a write that names nobody
    session_id: str = ""
    idempotency_key: str | None = None
    trace_id: str = ""
    highest_role: Role = "admin"  # a way in for agents lowers it, whatever the token allows

    @property
    def role(self) -> Role:
        held = self.token.role if self.token else self.highest_role
        return ROLES[min(ROLES.index(held), ROLES.index(self.highest_role))]


OWNER = Caller(owns_database=True)


def bearer(authorization: str | None) -> str | None:
    scheme, _, secret = (authorization or "").strip().partition(" ")
    return secret.strip() or None if scheme.lower() == "bearer" else None


def with_trace(caller: Caller, traceparent: str | None) -> Caller:
    """The standard has a receiver ignore a header that it cannot read."""
    match = _TRACEPARENT.fullmatch(traceparent.strip()) if traceparent else None
    return replace(caller, trace_id=match[1]) if match else caller


def as_proposer(caller: Caller) -> Caller:
    return replace(caller, highest_role="proposer")


def check_role(caller: Caller, request_type: type[Request[Any]]) -> None:
    if ROLES.index(caller.role) < ROLES.index(request_type.role):
        holder = "this token" if caller.token else "this caller"
        raise AuthInsufficient(f"{request_type.op} needs the role {request_type.role}, and {holder} has {caller.role}")


def identify(caller: Caller, request: Request[Any]) -> Author:
    token = caller.token
    session_id = _named(request.session_id) or caller.session_id or NOBODY
    is_proposer = caller.role == "proposer"
    if token is None:
        agent = _named(request.agent) or caller.agent or NOBODY
        org, namespace = request.org or DEFAULT_ORG, request.namespace or DEFAULT_NAMESPACE
        user_id = _named(request.user_id) or NOBODY
        return Author(org, namespace, agent, user_id, session_id, trace_id=caller.trace_id, is_proposer=is_proposer)

    org = _bound("org", token.org, request.org)
    namespace = _bound("namespace", token.namespace, request.namespace)
    if request.needs_namespace and not namespace:
        raise IdentityIncomplete("namespace is needed, since this token is bound to none", field="namespace")
    named = "" if request.filters_by_agent and token.agent else _named(request.agent)
    agent = _bound("agent", token.agent, named) or caller.agent
    if request.needs_agent and not (agent or request.agent == NOBODY):
        raise IdentityIncomplete("agent is needed, since this token is bound to none", field="agent")
    user_id = _bound("user_id", token.user_id, _named(request.user_id))
    return Author(
        org,
        namespace,
        agent or NOBODY,
        user_id or NOBODY,
        session_id,
        token.token_id,
        token.name,
        caller.trace_id,
        is_proposer,
        agent_is_bound=bool(token.agent),
        user_is_bound=bool(token.user_id),
    )


def _named(value: str) -> str:
    return "" if value.strip() in _UNNAMED else value


def _bound(field: str, held: str | None, asked: str) -> str:
    if held and asked and asked != held:
        raise AuthInsufficient(f"this token is bound to {field} {held!r}; leave {field} out, or use another token")
    return held or asked
