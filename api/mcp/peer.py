"""What is known of an MCP client: its name, and an id for its connection."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Self
from uuid import uuid4

from ...application.identity import Caller, as_proposer
from ...contract import limits

SESSION_HEADER = "mcp-session-id"

_TICKET = re.compile(r"([0-9a-f]{32})\.([A-Za-z0-9_=-]*)(\.proposer)?")


class Peer(NamedTuple):
    """It travels in Mcp-Session-Id, so that any worker knows the client and none remembers it.

    It needs no signature: it only fills `agent` and `session_id`, which a request may name anyway,
    and can only lower the caller's rights.
    """

    name: str = ""
    session_id: str = ""
    is_proposer: bool = False

    @classmethod
    def new(cls, name: str = "") -> Self:
        return cls(name, uuid4().hex)

    @classmethod
    def from_ticket(cls, ticket: str | None) -> Self:
        with suppress(ValueError):
            if parts := _TICKET.fullmatch(ticket or ""):
                return cls(urlsafe_b64decode(parts[2]).decode(), parts[1], bool(parts[3]))
        return cls()

    @property
    def ticket(self) -> str:
        # A name that is too long stays too long, and so is refused rather than stored in part.
        name = self.name[: limits.NAME + 1].encode(errors="replace")
        return f"{self.session_id}.{urlsafe_b64encode(name).decode()}" + ".proposer" * self.is_proposer

    @property
    def has_usable_name(self) -> bool:
        return len(self.name) <= limits.NAME and "\0" not in self.name

    def introduce(self, caller: Caller) -> Caller:
        agent = self.name.strip() if self.has_usable_name else ""
        caller = replace(caller, agent=agent, session_id=self.session_id)
        return as_proposer(caller) if self.is_proposer else caller
