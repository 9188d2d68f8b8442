"""The small values that commands, events and requests share."""

import re
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

Stage = Literal["decided", "proposed"]
Status = Literal["active", "superseded", "deleted"]
Kind = Literal["decision", "memory", "link"]
Grade = Literal["", "verified", "self_consistent", "asserted", "held", "refused"]
Producer = Literal["", "human", "measured", "compiled", "llm-extract", "tabular", "graph-import", "ddl"]
SourceClass = Literal["derived", "external", "imported"]
RunEnding = Literal["completed", "failed", "cancelled"]
Role = Literal["viewer", "writer", "admin"]

NOBODY = "-"
ROLES: tuple[Role, ...] = ("viewer", "writer", "admin")
DOUBTFUL_GRADES: tuple[Grade, ...] = ("held", "refused")
CHAIN_RELATIONS = ("caused", "influenced", "derived_from")

# The look-behind anchors each try to the start of a word, which keeps the search linear.
_CREDENTIALS = re.compile(r"(?<![^\s/@])[^\s/@:]*:[^\s/@]+@|password=|pwd=", re.IGNORECASE)
_DIGEST_PIN = re.compile(r"@sha(?:256|512):|\bmailto:", re.IGNORECASE)


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Provenance(Value):
    grade: Grade = ""
    producer: Producer = ""
    source: str = ""
    state: str = ""
    why: str = ""


class Link(Value):
    """What a decision rests on, and which record of it the decider saw."""

    memory_key: str
    relation: Literal["caused", "influenced", "premise"]  # a `premise` is a link, named by its id
    saw: str


class Author(NamedTuple):
    org: str
    namespace: str
    agent: str = NOBODY
    user_id: str = NOBODY
    session_id: str = NOBODY
    token_id: str = ""
    token_name: str = ""


def holds_credentials(source: str) -> bool:
    # `image:tag@sha256:…` and `mailto:a@b` look like `user:pass@`, and are not.
    return _CREDENTIALS.search(_DIGEST_PIN.sub(" ", source)) is not None
