"""Each host's project files, and what goes in them."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .json_edits import Hooks, JsonServer
from .launch import CURSOR_VARIABLES, GEMINI_VARIABLES, SECRETS, Json, Launch
from .plan import Edit
from .text_edits import MarkedBlock, TomlServer

_HOOK_SECONDS = 30
_VARIABLES = (*SECRETS, "DECISIS_URL", "DECISIS_CA_FILE", "DECISIS_DATA_DIR", "DECISIS_ORG", "DECISIS_NAMESPACE")

_INSTRUCTIONS_OF_0_1 = """\
## Decisions

This repository's decisions are in Decisis, which you reach through the `decisis` MCP tools.

- Before you choose a library, a design or a convention, call `decisis_precedents`.
- Before you add a dependency or edit unfamiliar files, call `decisis_check`.
- When you or the user settle something, call `decisis_record` with the reason, the rejected alternatives and the files.
- If a decision stands in your way, tell the user. Do not work around it."""
_INSTRUCTIONS = f"""\
{_INSTRUCTIONS_OF_0_1}
- If Decisis denies a step, take another way. Repeat the step only if the user wants it, and then record why."""


def instructions(file: str) -> MarkedBlock:
    return MarkedBlock(file, _INSTRUCTIONS, _INSTRUCTIONS_OF_0_1)


def _claude(launch: Launch) -> tuple[Edit, Hooks]:
    tools = "Bash|Edit|Monitor|MultiEdit|NotebookEdit|PowerShell|Read|Write"
    events = {"SessionStart": "", "UserPromptSubmit": "", "PreToolUse": tools, "Stop": ""}
    return (
        # Without alwaysLoad, the model would have to search for a tool before it could call it.
        JsonServer(".mcp.json", "mcpServers", {"type": "stdio"} | launch.server(alwaysLoad=True)),
        Hooks(".claude/settings.json", launch.hook(_HOOK_SECONDS), events, grouped=True),
    )


def _codex(launch: Launch) -> tuple[Edit, Hooks]:
    # Codex hands a server only the variables that its entry names.
    server = launch.server(env_vars=[*_VARIABLES, "XDG_DATA_HOME"], startup_timeout_sec=60)
    events = {"SessionStart": "", "UserPromptSubmit": "", "PreToolUse": "Bash|apply_patch", "Stop": ""}
    return (
        TomlServer(".codex/config.toml", server),
        Hooks(".codex/hooks.json", launch.hook(_HOOK_SECONDS), events, grouped=True),
    )


def _github_hooks(launch: Launch) -> Hooks:
    """Copilot CLI and VS Code read the same file, and VS Code heeds no matcher."""
    events: dict[str, str] = dict.fromkeys(("SessionStart", "UserPromptSubmit", "PreToolUse", "PreCompact", "Stop"), "")
    return Hooks(".github/hooks/decisis.json", launch.hook(_HOOK_SECONDS), events)


def _copilot(launch: Launch) -> tuple[Edit, Hooks]:
    return JsonServer(".github/mcp.json", "mcpServers", {"type": "stdio"} | launch.server()), _github_hooks(launch)


def _cursor(launch: Launch) -> tuple[Edit, Hooks]:
    passed: Json = {"env": CURSOR_VARIABLES} if launch.is_remote else {}
    server = {"type": "stdio"} | launch.server("--directory", "${workspaceFolder}", **passed)
    tools = {"preToolUse": "Shell|Write|Delete", "postToolUse": "Shell|Read|Write|Delete"}
    events = {"sessionStart": "", "beforeSubmitPrompt": "", **tools, "preCompact": "", "stop": ""}
    return (
        JsonServer(".cursor/mcp.json", "mcpServers", server),
        Hooks(".cursor/hooks.json", launch.hook(_HOOK_SECONDS), events, versioned=True),
    )


def _gemini(launch: Launch) -> tuple[Edit, Hooks]:
    hook = launch.hook(_HOOK_SECONDS * 1000, name="decisis", env=GEMINI_VARIABLES)
    changing = "run_shell_command|write_file|replace"
    tools = {"BeforeTool": f"^({changing})$", "AfterTool": f"^({changing}|read_file|read_many_files)$"}
    events = {"SessionStart": "", "BeforeAgent": "", **tools, "PreCompress": "", "AfterAgent": ""}
    return (
        JsonServer(".gemini/settings.json", "mcpServers", launch.server(env=GEMINI_VARIABLES)),
        Hooks(".gemini/settings.json", hook, events, grouped=True),
    )


def _vscode(launch: Launch) -> tuple[Edit, Hooks]:
    server = {"type": "stdio"} | launch.server(cwd="${workspaceFolder}")
    return JsonServer(".vscode/mcp.json", "servers", server), _github_hooks(launch)


class Host(NamedTuple):
    title: str
    program: str
    signs: tuple[str, ...]  # in the repository or in the user's home
    server_and_hooks: Callable[[Launch], tuple[Edit, Hooks]]
    first_step: str
    instruction_files: tuple[str, ...] = ("AGENTS.md",)  # it reads the first that exists

    def is_used(self, root: Path) -> bool:
        places = (base / sign for base in (root, Path.home()) for sign in self.signs)
        return any(place.exists() for place in places) or shutil.which(self.program) is not None

    def instruction_file(self, root: Path) -> str:
        return next((name for name in self.instruction_files if (root / name).exists()), self.instruction_files[-1])

    def edits(self, launch: Launch, root: Path) -> list[Edit]:
        return [*self.server_and_hooks(launch), instructions(self.instruction_file(root))]


_CLAUDE_READS = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
HOSTS = {
    "claude": Host(
        "Claude Code", "claude", (".claude", "CLAUDE.md"), _claude, "approve the decisis server", _CLAUDE_READS
    ),
    "codex": Host("Codex", "codex", (".codex",), _codex, "trust this folder, then its hooks under /hooks"),
    "copilot": Host("Copilot CLI", "copilot", (".copilot",), _copilot, "trust this folder"),
    "cursor": Host("Cursor", "cursor", (".cursor", ".cursorrules"), _cursor, "enable decisis in its MCP settings"),
    "gemini": Host("Gemini CLI", "gemini", (".gemini", "GEMINI.md"), _gemini, "trust this folder", ("GEMINI.md",)),
    "vscode": Host("VS Code", "code", (".vscode",), _vscode, "trust the decisis server"),
}
