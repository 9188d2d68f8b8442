"""What `init` puts in Markdown and TOML files. It is added as whole lines, and only those lines are taken out."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tomlkit

from .launch import Json, is_written_like

_BEGIN, _END = "<!-- decisis:begin -->", "<!-- decisis:end -->"
_COMMENT, _TABLE = "# Added by `decisis init`.", "[mcp_servers.decisis]"


def toml_line(name: str, value: object) -> str:
    return tomlkit.dumps({name: value}).strip()  # pyright: ignore


def _appended(text: str, lines: Sequence[str]) -> str:
    """A text with no line end at its close still has none, so that removal can restore it."""
    block = "\n".join(lines)
    return f"{text}\n{block}" if text and not text.endswith("\n") else f"{text}{block}\n"


def _without(text: str, start: int, end: int, ours: Sequence[str], after_a_gap: bool) -> str:
    """Takes our lines out of a span, each once and in order. Release 0.1 left a blank line before what it added."""
    kept: list[str] = []
    remaining = list(ours)
    for line in re.findall(r"[^\n]*\n|[^\n]+", text[start:end]):
        # A blank line is ours only where we put one.
        if (content := line.rstrip("\r\n")) in (remaining if content else remaining[:1]):
            del remaining[: remaining.index(content) + 1]
        else:
            kept.append(line)
    before = text[:start]
    if after_a_gap and before.endswith("\n\n"):
        before = before[:-1]
    if not (kept or text[end:] or text.endswith("\n")):
        before = before.removesuffix("\n")
    return before + "".join(kept) + text[end:]


@dataclass(frozen=True, slots=True)
class MarkedBlock:
    """Markers count only at the start of a line, and around lines of ours. Any others are the user's own words."""

    file: str
    body: str
    body_of_0_1: str

    def add(self, text: str) -> str:
        block = self._find(text)
        if block and block[1].strip() != self.body_of_0_1:
            return text
        if not block:
            return _appended(text, self._lines)
        return self.remove(text[: block.end()]) + "\n".join(self._lines) + "\n" + text[block.end() :]

    def remove(self, text: str) -> str:
        while block := self._find(text):
            is_of_0_1 = block[1].startswith(self.body_of_0_1.partition("\n")[0])
            lines = [_BEGIN, *self.body_of_0_1.split("\n"), _END] if is_of_0_1 else self._lines
            text = _without(text, block.start(), block.end(), lines, is_of_0_1)
        return text

    def is_altered(self, text: str) -> bool:
        return False  # the user's lines stay, and need no warning

    @property
    def _lines(self) -> list[str]:
        return [_BEGIN, "", *self.body.split("\n"), _END]

    def _find(self, text: str) -> re.Match[str] | None:
        ours = {line for body in (self.body, self.body_of_0_1) for line in body.split("\n") if len(line) > 20}
        blocks = re.finditer(f"^{_BEGIN}\r?\n((?:(?!{_BEGIN}).*\n)*?){_END}(?:\r?\n)?", text, re.MULTILINE)
        return next((block for block in blocks if ours.intersection(block[1].splitlines())), None)


@dataclass(frozen=True, slots=True)
class TomlServer:
    file: str
    entry: Json

    def add(self, text: str) -> str:
        if self._present(text) not in (None, self.entry):
            text = self.remove(text)
        if self._present(text) is not None:
            return text
        text = _appended(text, self._lines(self.entry))
        tomllib.loads(text)  # no table can be added to an inline one
        return text

    def remove(self, text: str) -> str:
        present = self._present(text)
        table = re.search(f"^({_COMMENT}\r?\n)?{re.escape(_TABLE)}\r?\n(?:(?!\\s*\\[).*\n?)*", text, re.MULTILINE)
        if not (table and is_written_like(present, self.entry)):
            return text
        lines = self._lines(present)
        if not set(lines[1:]) <= set(table[0].splitlines()):
            return text  # it was laid out anew, or one of its lines has gained a comment
        return _without(text, table.start(), table.end(), lines, after_a_gap=not table[1])

    def is_altered(self, text: str) -> bool:
        return self._present(self.remove(text)) is not None

    def _present(self, text: str) -> Any:
        servers = tomllib.loads(text).get("mcp_servers", {})
        if not isinstance(servers, dict):
            raise ValueError("mcp_servers is not a table")
        return servers.get("decisis")  # pyright: ignore

    def _lines(self, entry: Json) -> list[str]:
        return [_COMMENT, _TABLE, *(toml_line(name, value) for name, value in entry.items())]


@dataclass(frozen=True, slots=True)
class Settings:
    """.decisis.toml. One that is there only gains its folders, and one that someone has edited is never taken away."""

    file: str
    namespace: str
    repo: str
    folders: tuple[str, ...]

    def add(self, text: str) -> str:
        text, line = text or self._names, toml_line("folders", list(self.folders))
        if "folders" in (table := tomllib.loads(text).get("adr", {})):
            return text
        if header := re.search(r"(?m)^\[adr\].*\n", text):
            return f"{text[: header.end()]}{line}\n{text[header.end() :]}"
        if table and not re.search(r"(?m)^\[adr\.", text):
            raise ValueError(f"add {line} to its adr table yourself")
        return _appended(text, ["", "[adr]", line])

    def remove(self, text: str) -> str:
        return "" if text in (self._names, self.add("")) else text

    def is_altered(self, text: str) -> bool:
        return False

    @property
    def _names(self) -> str:
        names = "".join(f"{toml_line(name, getattr(self, name))}\n" for name in ("namespace", "repo"))
        return "# Where Decisis keeps this repository's decisions. Commit this file.\n" + names
