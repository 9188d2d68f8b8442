"""A tool's call as an operation's, and what a profile, which is a set of tools, must offer."""

import re
from collections.abc import Callable, Coroutine, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple, Protocol, Self, TypeVar, cast

from ...application.registry import Operation
from ...contract import limits
from ...domain.errors import Problem, ValidationFailed
from .peer import Peer
from .schemas import RETRY_KEY, read_arguments

Json = dict[str, Any]
T = TypeVar("T")

# A word that stands alone. In quotes or after a colon it is a user's key.
_OPERATION = re.compile(r"(?<![^\s(`])[a-z]+\.[a-z_]+(?![\w'\"/:-]|\.\w)")


class ToolCall(NamedTuple):
    operation: Operation
    body: Json
    idempotency_key: str | None
    peer: Peer
    traceparent: str | None = None

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        fields = self.operation.request_type.model_fields
        due = {name: it for name, it in defaults.items() if name in fields and self.body.get(name) in (None, "", [])}
        return self._replace(body=self.body | due)

    def with_paths(self, from_root: Callable[[str], str]) -> Self:
        """Coding agents know a file by its absolute path, which no entry in `files` would cover."""

        def rooted(value: Any) -> Any:
            return from_root(value) if isinstance(value, str) else value

        body = dict(self.body)
        if "path" in body:
            body["path"] = rooted(body["path"])
        if isinstance(files := body.get("files"), list):
            body["files"] = list(map(rooted, cast(list[Any], files)))
        return self._replace(body=body)


class UnknownTool(Exception):
    """An error of the protocol, and no tool's result."""


class Performed(NamedTuple):
    answer: Json
    replayed: bool
    asked: Json  # the request as it was sent, with its defaults


Perform = Callable[[ToolCall], Coroutine[Any, Any, Performed]]


class Prompt(NamedTuple):
    description: str
    text: str


class Profile(Protocol):
    @property
    def instructions(self) -> str: ...

    @property
    def prompts(self) -> dict[str, Prompt]: ...

    def listing(self) -> list[Json]: ...

    async def call(self, name: str, arguments: Json, peer: Peer, perform: Perform) -> Performed: ...

    def reword(self, answer: Json, /) -> Json:
        """A refusal's detail, as this profile's client should see it."""
        ...


def tool_named(name: str, tools: Mapping[str, T]) -> T:
    if name not in tools:
        near = get_close_matches(name[:100], tools, n=1)
        hint = f"did you mean {near[0]}?" if near else "see tools/list"
        raise UnknownTool(f"there is no tool {name[:100]!r}; {hint}")
    return tools[name]


def read_call(operation: Operation, arguments: Json, peer: Peer) -> ToolCall:
    body = read_arguments(operation.request_type, arguments)
    key = body.pop(RETRY_KEY, body.pop("idempotency_key", None))  # Loom reads both
    if not (key is None or isinstance(key, str)):
        raise ValidationFailed.of([Problem(RETRY_KEY, "must be a string")])
    if not (operation.read_only or peer.has_usable_name or body.get("agent")):
        unusable = f"the client's name is over {limits.NAME} characters or holds a NUL; give an agent"
        raise ValidationFailed.of([Problem("agent", unusable)])
    return ToolCall(operation, body, key or None, peer)


def naming_tools(answer: Json, tools: Mapping[str, str]) -> Json:
    """Advice that names an operation names its tool instead. Stored text is left alone."""

    def renamed(fields: Json) -> Json:
        advice = {name: fields[name] for name in ("next", "message") if isinstance(fields.get(name), str)}
        return fields | {
            name: _OPERATION.sub(lambda it: tools.get(it[0], it[0]), text) for name, text in advice.items()
        }

    return renamed(answer) | ({"warnings": list(map(renamed, answer["warnings"]))} if "warnings" in answer else {})
