"""How a host starts Decisis, and how to recognise that in an entry that `init` wrote on any machine."""

import shlex
from typing import Any, NamedTuple

Json = dict[str, Any]

LEDGER_FLAGS = ("--url", "--ca-file", "--data-dir", "--org")  # a token or a database's URL is a secret
SECRETS = ("DECISIS_TOKEN", "DECISIS_DATABASE_URL")
# Gemini CLI withholds any variable that looks like a secret, unless the entry names it.
GEMINI_VARIABLES = {name: f"${{{name}:-}}" for name in SECRETS}
CURSOR_VARIABLES = {name: f"${{env:{name}}}" for name in ("DECISIS_URL", "DECISIS_TOKEN")}


class Launch(NamedTuple):
    program: str
    flags: tuple[str, ...] = ()  # those that name the ledger
    is_remote: bool = False

    def server(self, *flags: str, **more: Any) -> Json:
        return {"command": self.program, "args": ["mcp", "--profile", "agent", *self.flags, *flags], **more}

    @property
    def bare_hook(self) -> str:
        return shlex.join([self.program, "hook", *self.flags])

    @property
    def guarded_hook(self) -> str:
        """Some hosts take a failed hook for a denial, which would stop a teammate who has not installed Decisis."""
        return f"command -v {shlex.quote(self.program)} >/dev/null && {self.bare_hook}; exit 0"

    def hook(self, timeout: int, **more: Any) -> Json:
        return {"type": "command", "command": self.guarded_hook, "timeout": timeout, **more}


def hook_launch(command: str) -> Launch | None:
    """The launch of a hook's command, if it is one that `init` writes. Release 0.1 wrote it with no guard."""
    try:
        words = shlex.split(command.rpartition(">/dev/null && ")[2].removesuffix("; exit 0"))
    except ValueError:
        return None
    if words[1:2] != ["hook"] or not _is_decisis(words[0]) or _after_ledger_flags(words[2:]):
        return None
    launch = Launch(words[0], tuple(words[2:]), "--url" in words)
    return launch if command in (launch.guarded_hook, launch.bare_hook) else None


def is_written_like(entry: Any, wanted: Json) -> bool:
    """Whether `init` wrote this hook or server: it may differ from `wanted` only in its launch."""
    return isinstance(entry, dict) and _without_launch(entry) == _without_launch(wanted)  # pyright: ignore


def _without_launch(entry: Json) -> Json:
    rest = dict(entry)
    match entry:
        case {"command": str(program), "args": ["mcp", "--profile", "agent", *flags]} if _is_decisis(program):
            rest |= {"command": "decisis", "args": ["mcp", "--profile", "agent", *_after_ledger_flags(flags)]}
        case {"command": str(command)} if hook_launch(command):
            rest["command"] = "decisis hook"
        case _:
            pass
    if entry.get("env") in (GEMINI_VARIABLES, CURSOR_VARIABLES):
        del rest["env"]
    return rest


def _is_decisis(program: str) -> bool:
    return program.rpartition("/")[2] == "decisis"


def _after_ledger_flags(words: list[Any]) -> list[Any]:
    while len(words) > 1 and words[0] in LEDGER_FLAGS:
        words = words[2:]
    return words
