"""What a sed script makes of a text. It covers the commands that edits use: s, a, i, c and d."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from .regex import compiled

_ADDRESS = r"\d{1,9}|\$|/(?:\\.|[^\\/\n])*/"
_COMMAND = re.compile(
    rf"[\s;]*(?P<first>{_ADDRESS})?(?:,(?P<last>{_ADDRESS}))?[ \t]*(?:"
    r"s(?P<mark>[^\\\n])(?P<old>(?:\\.|(?!(?P=mark))[^\\])*)(?P=mark)(?P<new>(?:\\.|(?!(?P=mark))[^\\])*)(?P=mark)"
    r"(?P<flags>[gIi]*)"
    r"|(?P<verb>[aic])[ \t]*(?:\\\n?)?(?P<text>(?:\\.|[^\\\n])*)"
    r"|d)[ \t]*(?:[;\n][\s;]*|$)",
    re.DOTALL,
)
_ESCAPES = {"n": "\n", "t": "\t"}
_LARGEST_RESULT = 16 << 20  # each substitution can multiply a text's size


class Sed(NamedTuple):
    script: str
    is_extended: bool

    def applied_to(self, text: str) -> str | None:
        """None if the script uses more of sed than is covered here."""
        at = 0
        while at < len(self.script):
            if not (command := _COMMAND.match(self.script, at)):
                return None
            try:
                text, at = self._run(command, text), command.end()
            except (ValueError, IndexError):
                return None
        return text

    def _run(self, command: re.Match[str], text: str) -> str:
        lines = text.removesuffix("\n").split("\n") if text else []
        starts, ends = (self._address(command[name], len(lines)) for name in ("first", "last"))
        edit, result, is_inside, size = self._edit(command), list[str](), False, 0
        for number, line in enumerate(lines, 1):
            if is_inside or starts(number, line):
                is_inside = bool(command["last"]) and not ends(number, line)
                edited = edit(line)
                result += edited
                if (size := size + sum(map(len, edited))) > _LARGEST_RESULT:
                    raise ValueError("the result is too large")
            else:
                result.append(line)
        return "".join(f"{line}\n" for line in result)

    def _address(self, address: str | None, last: int) -> Callable[[int, str], bool]:
        if address and address.startswith("/"):
            pattern = self._pattern(address[1:-1], "/")
            return lambda _, line: bool(pattern.search(line))
        return lambda number, _: not address or number == (last if address == "$" else int(address))

    def _edit(self, command: re.Match[str]) -> Callable[[str], list[str]]:
        if command["mark"]:
            pattern = self._pattern(command["old"], command["mark"], "(?i)" * ("i" in command["flags"].lower()))
            count = 0 if "g" in command["flags"] else 1
            return lambda line: [pattern.sub(partial(_expanded, command["new"]), line, count)]
        text = _expanded(command["text"] or "", None)
        return lambda line: {"a": [line, text], "i": [text, line], "c": [text]}.get(command["verb"], [])

    def _pattern(self, written: str, mark: str, flags: str = "") -> Any:
        def in_re2(token: re.Match[str]) -> str:
            character, is_escaped = token[0][-1], len(token[0]) == 2
            if is_escaped and character in (mark, "<", ">"):
                return re.escape(mark) if character == mark else r"\b"
            if len(token[0]) <= 2 and character in "(){}+?|" and not self.is_extended:
                return character if is_escaped else f"\\{character}"  # a basic expression escapes its operators
            return token[0]

        return compiled(flags + re.sub(r"\[[^\]]+\]|\\.|.", in_re2, written))


def _expanded(replacement: str, found: Any) -> str:
    def part(token: re.Match[str]) -> str:
        character = token[0][-1]
        if found and (token[0] == "&" or character.isdigit()):
            return found[0 if token[0] == "&" else int(character)] or ""
        return _ESCAPES.get(character, character)

    return re.sub(r"\\.|&", part, replacement, flags=re.DOTALL)
