"""The hosts' events and answers. An event shows which host sent it, and some hosts run another's hooks."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from ..changes import Line
from .client import LARGEST_EVENT

Json = dict[str, Any]
Moment = Literal["start", "before", "after"]


class Kind(NamedTuple):
    moment: Moment
    informs: bool  # the host passes an answer's words to the model without stopping the tool
    dialect: Literal["claude", "gemini", "cursor"]  # Codex and VS Code speak Claude Code's


_KINDS = {
    "SessionStart": Kind("start", True, "claude"),
    "PreToolUse": Kind("before", True, "claude"),
    "PostToolUse": Kind("after", True, "claude"),
    "BeforeTool": Kind("before", False, "gemini"),
    "AfterTool": Kind("after", True, "gemini"),
    "sessionStart": Kind("start", True, "cursor"),
    "preToolUse": Kind("before", False, "cursor"),
    "postToolUse": Kind("after", True, "cursor"),
}
# VS Code runs a hook for every tool, whatever its matcher says, and reading a file is no edit.
_EDITS = re.compile("write|edit|replace|patch|insert|create_?file|delete", re.IGNORECASE)
_RUNS = re.compile("bash|shell|terminal|exec_command", re.IGNORECASE)
_PATHS = ("file_path", "filePath", "notebook_path", "path")
_NEW_TEXTS = ("content", "contents", "new_string", "newString", "new_str", "new_source", "file_text", "code", "newCode")
_OLD_TEXTS = ("old_string", "oldString", "old_str")
_PATCHED_FILE = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)")
_LARGEST_FILE = 4 << 20


@dataclass(slots=True)
class Event:
    name: str
    kind: Kind
    session: str
    folder: Path
    forgets: bool = False  # the model's context was emptied, so what it was told is gone
    command: str = ""
    paths: list[str] = field(default_factory=list[str])
    lines: list[Line] = field(default_factory=list[Line])

    def informing(self, text: str) -> Json:
        """It carries no permission, so the host still asks the user whatever it would have asked."""
        if self.kind.dialect == "cursor":
            return {"additional_context": text}
        return {"hookSpecificOutput": {"hookEventName": self.name, "additionalContext": text}}

    def blocking(self, text: str) -> Json:
        if self.kind.dialect == "cursor":
            return {"permission": "deny", "user_message": text, "agent_message": text}
        if self.kind.dialect == "gemini":
            return {"decision": "deny", "reason": text}
        denial = {"permissionDecision": "deny", "permissionDecisionReason": text}
        return {"hookSpecificOutput": {"hookEventName": self.name, **denial}}

    def telling_the_user(self, text: str) -> Json | None:
        return None if self.kind.dialect == "cursor" else {"systemMessage": text}


def read_event(raw: bytes, started_in: Path) -> Event | None:
    """None for an event that is none of the hook's business. Raises ValueError for what is no event."""
    if len(raw) > LARGEST_EVENT:
        raise ValueError("it is larger than 16 MiB")
    if not isinstance(parsed := json.loads(raw), dict):
        raise ValueError("it is not a JSON object")
    sent = cast(Json, parsed)
    name = _text(sent, "hook_event_name", "hookEventName")
    if name not in _KINDS:
        return None
    roots = [root for root in _items(sent.get("workspace_roots")) if isinstance(root, str)]
    folder = started_in / (_text(sent, "cwd") or next(iter(roots), "")).replace("\0", "")
    session = _text(sent, "conversation_id", "session_id", "sessionId")
    # A subagent has a context of its own.
    event = Event(name, _KINDS[name], session and f"{session} {_text(sent, 'agent_id')}", folder)
    event.forgets = event.kind.moment == "start" and sent.get("source") in ("clear", "compact")
    tool, given = _text(sent, "tool_name"), sent.get("tool_input")
    arguments = cast(Json, given) if isinstance(given, dict) else {"input": given}
    command = _text(arguments, "command", "cmd", "input", "patch")
    if "*** Begin Patch" in command and (_RUNS.search(tool) or _EDITS.search(tool)):
        _read_patch(event, command)
    elif _RUNS.search(tool):
        event.command = command
    elif _EDITS.search(tool):
        _read_edit(event, arguments, "")
    return event


def _read_edit(event: Event, edit: Json, outer_path: str) -> None:
    path = _text(edit, *_PATHS) or outer_path
    event.paths += [it for it in (path, *_items(edit.get("files"))) if it and isinstance(it, str)]
    if path and (new := _text(edit, *_NEW_TEXTS)):
        old = _text(edit, *_OLD_TEXTS) or (_on_disk(event.folder / path) if event.kind.moment == "before" else "")
        kept = {line.strip() for line in old.splitlines()}
        event.lines += [Line(path, 0, line) for line in new.splitlines() if line.strip() not in kept]
    for inner in (*_items(edit.get("edits")), *_items(edit.get("replacements"))):
        if isinstance(inner, dict):
            _read_edit(event, cast(Json, inner), path)


def _read_patch(event: Event, patch: str) -> None:
    for line in patch.splitlines():
        if header := _PATCHED_FILE.fullmatch(line):
            event.paths.append(header[1].strip())
        elif line.startswith("+") and event.paths:
            event.lines.append(Line(event.paths[-1], 0, line[1:]))


def _on_disk(file: Path) -> str:
    try:
        return file.read_text(errors="replace") if file.is_file() and file.stat().st_size <= _LARGEST_FILE else ""
    except (OSError, ValueError):
        return ""


def _text(fields: Json, *names: str) -> str:
    return next((value for name in names if isinstance(value := fields.get(name), str) and value), "")


def _items(value: object) -> Iterator[object]:
    return iter(cast(list[object], value) if isinstance(value, list) else ())
