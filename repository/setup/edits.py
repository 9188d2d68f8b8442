"""The pieces that `init` puts in files. Each can be added to a file's text and taken out again.

None replaces what is there. Each raises ValueError for a text that it cannot read.
"""

import re
from dataclasses import dataclass
from typing import Any, Protocol, cast

import tomlkit

from . import jsonc

SERVER_NAME = "decisis"
_OUR_HOOK = re.compile(r"""decisis(\.api\.cli\.main)?['"]? hook( |$)""")
_BEGIN, _END = "<!-- decisis:begin -->", "<!-- decisis:end -->"
_BLOCK = re.compile(f"(?:(?<=\n)\n)?{_BEGIN}.*?{_END}\n?", re.DOTALL)


class Kept(Exception):
    """The file has an entry of its own under our name."""


class Edit(Protocol):
    @property
    def file(self) -> str: ...

    def add(self, text: str) -> str: ...

    def remove(self, text: str) -> str: ...


def _is_our_server(entry: Any) -> bool:
    return isinstance(entry, dict) and "'mcp', '--profile', 'agent'" in repr(cast(Any, entry).get("args"))


def _keep(text: str, present: Any, wanted: Any) -> str:
    if present != wanted:
        raise Kept(f"it has another {SERVER_NAME} entry, which stays")
    return text


def _or_nothing(text: str) -> str:
    return "" if text.strip() == "{}" else text


@dataclass(frozen=True, slots=True)
class JsonServer:
    file: str
    section: str
    entry: dict[str, Any]

    def add(self, text: str) -> str:
        text, path = text if text.strip() else "{}\n", (self.section, SERVER_NAME)
        present = jsonc.get(text, path)
        return jsonc.add(text, path, self.entry) if present is None else _keep(text, present, self.entry)

    def remove(self, text: str) -> str:
        kept = jsonc.remove(text, [self.section], lambda it: it.name == SERVER_NAME and _is_our_server(it.value))
        return text if kept == text else _or_nothing(kept)


@dataclass(frozen=True, slots=True)
class TomlServer:
    file: str
    entry: dict[str, Any]

    def add(self, text: str) -> str:
        document: Any = tomlkit.parse(text)
        servers = document.setdefault("mcp_servers", tomlkit.table(is_super_table=True))
        if not isinstance(servers, dict):
            raise ValueError("mcp_servers is not a table")
        if SERVER_NAME in servers:
            return _keep(text, document.unwrap()["mcp_servers"][SERVER_NAME], self.entry)
        servers[SERVER_NAME] = self.entry
        return document.as_string()

    def remove(self, text: str) -> str:
        document: Any = tomlkit.parse(text)
        servers = document.unwrap().get("mcp_servers")
        if not (isinstance(servers, dict) and _is_our_server(cast(Any, servers).get(SERVER_NAME))):
            return text
        del document["mcp_servers"][SERVER_NAME]
        if not document["mcp_servers"]:
            del document["mcp_servers"]
        return document.as_string().rstrip("\n") + "\n"


@dataclass(frozen=True, slots=True)
class Hooks:
    file: str
    entries: dict[str, dict[str, Any]]  # by event
    versioned: bool = False

    def add(self, text: str) -> str:
        text = text if text.strip() else "{}\n"
        if self.versioned and jsonc.get(text, ["version"]) is None:
            text = jsonc.add(text, ["version"], 1)
        for event, entry in self.entries.items():
            if not _commands_of_ours(jsonc.get(text, ["hooks", event])):
                text = jsonc.add(text, ["hooks", event], [entry])
        return text

    def remove(self, text: str) -> str:
        kept = text
        for event in self.entries:
            # A group to which the user has added a hook of their own is theirs.
            kept = jsonc.remove(
                kept, ["hooks", event], lambda it: 0 < _commands_of_ours(it.value) == len(_commands(it.value))
            )
        if kept == text:
            return text
        return "" if self.versioned and jsonc.parse(kept).value == {"version": 1} else _or_nothing(kept)


def _commands(value: Any) -> list[str]:
    if isinstance(value, list):
        return [command for item in cast(list[Any], value) for command in _commands(item)]
    if isinstance(value, dict):
        entry = cast(dict[str, Any], value)
        return _commands(entry["hooks"]) if "hooks" in entry else [str(entry.get("command"))]
    return []


def _commands_of_ours(value: Any) -> int:
    return sum(bool(_OUR_HOOK.search(command)) for command in _commands(value))


@dataclass(frozen=True, slots=True)
class MarkedBlock:
    file: str
    body: str

    def add(self, text: str) -> str:
        if _BEGIN in text:
            return text
        gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
        return f"{text}{gap}{_BEGIN}\n{self.body}\n{_END}\n"

    def remove(self, text: str) -> str:
        if text.count(_BEGIN) != text.count(_END):
            raise ValueError(f"it needs both {_BEGIN} and {_END}")
        return _BLOCK.sub("", text)


@dataclass(frozen=True, slots=True)
class WholeFile:
    """Written only if there is none, and taken away only if nobody has edited it."""

    file: str
    content: str

    def add(self, text: str) -> str:
        return text or self.content

    def remove(self, text: str) -> str:
        return "" if text == self.content else text
