"""Each host's project files, and what goes in them."""

import shlex
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from .edits import Edit, Hooks, JsonServer, MarkedBlock, TomlServer

_HOOK_SECONDS = 30
_SECRETS = ("DECISIS_TOKEN", "DECISIS_DATABASE_URL")
_VARIABLES = (*_SECRETS, "DECISIS_URL", "DECISIS_CA_FILE", "DECISIS_DATA_DIR", "DECISIS_ORG", "DECISIS_NAMESPACE")

_RULES = """\
## Decisions

This repository's decisions are in Decisis, which you reach through the `decisis` MCP tools.

- Before you choose a library, a design or a convention, call `decisis_precedents`.
- Before you add a dependency or edit unfamiliar files, call `decisis_check`.
- When you or the user settle something, call `decisis_record` with the reason, the rejected alternatives and the files.
- If a decision stands in your way, tell the user. Do not work around it."""


class Launch(NamedTuple):
    """How a host starts us."""

    program: str
    flags: tuple[str, ...]  # those that name the ledger
    is_remote: bool

    def server(self, *flags: str, **more: Any) -> dict[str, Any]:
        return {"command": self.program, "args": ["mcp", "--profile", "agent", *self.flags, *flags], **more}

    def hook(self, timeout: int = _HOOK_SECONDS, **more: Any) -> dict[str, Any]:
        command = shlex.join([self.program, "hook", *self.flags])
        return {"type": "command", "command": command, "timeout": timeout, **more}


def _claude(launch: Launch, root: Path) -> list[Edit]:
    hook = {"hooks": [launch.hook()]}
    tools = {"matcher": "Bash|Edit|MultiEdit|NotebookEdit|Write"}
    return [
        # Without alwaysLoad, the model would have to search for a tool before it could call it.
        JsonServer(".mcp.json", "mcpServers", {"type": "stdio"} | launch.server(alwaysLoad=True)),
        Hooks(".claude/settings.json", {"SessionStart": hook, "PreToolUse": tools | hook}),
        MarkedBlock("CLAUDE.md" if (root / "CLAUDE.md").exists() else "AGENTS.md", _RULES),
    ]


def _codex(launch: Launch, _: Path) -> list[Edit]:
    hook = {"hooks": [launch.hook()]}
    # Codex hands a server only the variables that its entry names.
    server = launch.server(env_vars=[*_VARIABLES, "XDG_DATA_HOME"], startup_timeout_sec=60)
    return [
        TomlServer(".codex/config.toml", server),
        Hooks(".codex/hooks.json", {"SessionStart": hook, "PreToolUse": {"matcher": "Bash|apply_patch"} | hook}),
        MarkedBlock("AGENTS.md", _RULES),
    ]


def _cursor(launch: Launch, _: Path) -> list[Edit]:
    passed = (
        {"env": {name: f"${{env:{name}}}" for name in ("DECISIS_URL", "DECISIS_TOKEN")}} if launch.is_remote else {}
    )
    server = {"type": "stdio"} | launch.server("--directory", "${workspaceFolder}", **passed)
    on_tools = launch.hook(matcher="Shell|Write|Delete")
    hooks = {"sessionStart": launch.hook(), "preToolUse": on_tools, "postToolUse": on_tools}
    return [
        JsonServer(".cursor/mcp.json", "mcpServers", server),
        Hooks(".cursor/hooks.json", hooks, versioned=True),
        MarkedBlock("AGENTS.md", _RULES),
    ]


def _gemini(launch: Launch, _: Path) -> list[Edit]:
    hook = {"hooks": [launch.hook(_HOOK_SECONDS * 1000, name="decisis")]}
    on_tools = {"matcher": "^(run_shell_command|write_file|replace)$"} | hook
    # Gemini CLI withholds from a server any variable that looks like a secret, unless its entry names it.
    server = launch.server(env={name: f"${{{name}:-}}" for name in _SECRETS})
    return [
        JsonServer(".gemini/settings.json", "mcpServers", server),
        Hooks(".gemini/settings.json", {"SessionStart": hook, "BeforeTool": on_tools, "AfterTool": on_tools}),
        MarkedBlock("GEMINI.md", _RULES),
    ]


def _vscode(launch: Launch, _: Path) -> list[Edit]:
    return [
        JsonServer(".vscode/mcp.json", "servers", {"type": "stdio"} | launch.server(cwd="${workspaceFolder}")),
        Hooks(".github/hooks/decisis.json", {"SessionStart": launch.hook(), "PreToolUse": launch.hook()}),
        MarkedBlock("AGENTS.md", _RULES),
    ]


class Host(NamedTuple):
    title: str
    program: str
    signs: tuple[str, ...]  # in the repository or in the user's home
    edits: Callable[[Launch, Path], list[Edit]]
    first_step: str

    def is_used(self, root: Path) -> bool:
        places = (base / sign for base in (root, Path.home()) for sign in self.signs)
        return any(place.exists() for place in places) or shutil.which(self.program) is not None


HOSTS = {
    "claude": Host("Claude Code", "claude", (".claude", "CLAUDE.md"), _claude, "approve the decisis server"),
    "codex": Host("Codex", "codex", (".codex",), _codex, "trust this folder, then its hooks under /hooks"),
    "cursor": Host("Cursor", "cursor", (".cursor", ".cursorrules"), _cursor, "enable decisis in its MCP settings"),
    "gemini": Host("Gemini CLI", "gemini", (".gemini", "GEMINI.md"), _gemini, "trust this folder"),
    "vscode": Host("VS Code", "code", (".vscode",), _vscode, "trust the decisis server"),
}
