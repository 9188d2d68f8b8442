"""The small values that commands, events and requests share."""

import re
from typing import Annotated, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict

T = TypeVar("T")

# An event stores a field of this kind apart from its structure, so that redaction can remove it.
REDACTABLE = "redactable"
Redactable = Annotated[T, REDACTABLE]

Stage = Literal["decided", "proposed"]
Status = Literal["active", "superseded", "deleted"]
Kind = Literal["decision", "memory", "link"]
Grade = Literal["", "verified", "self_consistent", "asserted", "held", "refused"]
Producer = Literal["", "human", "measured", "compiled", "llm-extract", "tabular", "graph-import", "ddl"]
SourceClass = Literal["derived", "external", "imported"]
RunEnding = Literal["completed", "failed", "cancelled"]
Role = Literal["viewer", "proposer", "writer", "admin"]
ProposalStatus = Literal["open", "accepted", "rejected", "withdrawn"]
Scalar = str | bool | int | float

NOBODY = "-"
ROLES: tuple[Role, ...] = ("viewer", "proposer", "writer", "admin")
DOUBTFUL_GRADES: tuple[Grade, ...] = ("held", "refused")

# The look-behind anchors each try to the start of a word, which keeps the search linear.
_CREDENTIALS = re.compile(r"(?<![^\s/@])[^\s/@:]*:[^\s/@]+@|password=|pwd=", re.IGNORECASE)
_DIGEST_PIN = re.compile(r"@sha(?:256|512):|\bmailto:", re.IGNORECASE)


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Provenance(Value):
    grade: Grade = ""
    producer: Producer = ""
    source: Redactable[str] = ""
    state: Redactable[str] = ""
    why: Redactable[str] = ""


class Link(Value):
    """What a decision rests on, and which record of it the decider saw."""

    memory_key: str
    relation: Literal["caused", "influenced", "premise"]  # a `premise` is a link, named by its id
    saw: str


class SeenReason(Value):
    """A reason for review that someone was shown. An empty premise means every reason with the code."""

    code: str
    premise: str = ""


class Author(NamedTuple):
    org: str
    namespace: str
    agent: str = NOBODY
    user_id: str = NOBODY
    session_id: str = NOBODY
    token_id: str = ""
    token_name: str = ""
    trace_id: str = ""
    is_proposer: bool = False  # it may change only what is its own
    agent_is_bound: bool = False  # its token vouches for the agent's name
    user_is_bound: bool = False  # its token reaches no other person's records

    @property
    def name(self) -> str:
        return self.token_name or NOBODY if self.agent == NOBODY else self.agent


def holds_credentials(source: str) -> bool:
    # `image:tag@sha256:…` and `mailto:a@b` look like `user:pass@`, and are not.
    return _CREDENTIALS.search(_DIGEST_PIN.sub(" ", source)) is not None
