"""The hosts' events and answers. An event shows which host sent it, and some hosts run another's hooks."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from .client import LARGEST_EVENT
from .tools import ToolUse, items_of, read_tool, text_in

Json = dict[str, Any]
Moment = Literal["start", "prompt", "before", "after", "compact", "stop"]


class Kind(NamedTuple):
    moment: Moment
    informs: bool  # the host passes an answer's words to the model without stopping anything
    dialect: Literal["claude", "gemini", "cursor"]  # Codex, Copilot CLI and VS Code speak Claude Code's


_KINDS = {
    "SessionStart": Kind("start", True, "claude"),
    "UserPromptSubmit": Kind("prompt", True, "claude"),
    "PreToolUse": Kind("before", True, "claude"),
    "PostToolUse": Kind("after", True, "claude"),
    "PreCompact": Kind("compact", False, "claude"),
    "Stop": Kind("stop", False, "claude"),
    "BeforeAgent": Kind("prompt", True, "gemini"),
    "BeforeTool": Kind("before", False, "gemini"),
    "AfterTool": Kind("after", True, "gemini"),
    "PreCompress": Kind("compact", False, "gemini"),
    "AfterAgent": Kind("stop", False, "gemini"),
    "sessionStart": Kind("start", True, "cursor"),
    "beforeSubmitPrompt": Kind("prompt", False, "cursor"),
    "preToolUse": Kind("before", False, "cursor"),
    "postToolUse": Kind("after", True, "cursor"),
    "preCompact": Kind("compact", False, "cursor"),
    "stop": Kind("stop", False, "cursor"),
}
MOST_CHARACTERS = 9_500  # Claude Code shows the model only a preview of more than 10,000


@dataclass(slots=True)
class Event:
    name: str
    kind: Kind
    session: str
    folder: Path
    forgets: bool  # the model's context was emptied, so what it was told is gone
    prompt: str
    tool: ToolUse
    # Copilot CLI reads an answer's fields at its top level, where Codex refuses them. Only the first sends a time.
    reads_top_level: bool

    def informing(self, text: str) -> Json:
        """It carries no permission, so the host still asks the user whatever it would have asked."""
        if self.kind.dialect == "cursor":
            return {"additional_context": text}
        return self._specific({"additionalContext": text})

    def denying(self, text: str) -> Json:
        if self.kind.dialect == "cursor":
            return {"permission": "deny", "user_message": text, "agent_message": text}
        if self.kind.dialect == "gemini":
            return {"decision": "deny", "reason": text}
        return self._specific({"permissionDecision": "deny", "permissionDecisionReason": text})

    def asking_to_go_on(self, text: str) -> Json:
        if self.kind.dialect == "cursor":
            return {"followup_message": text}
        answer = {"decision": "deny" if self.kind.dialect == "gemini" else "block", "reason": text}
        return self._specific(answer) if self.reads_top_level else answer

    def telling_the_user(self, text: str) -> Json | None:
        return None if self.kind.dialect == "cursor" else {"systemMessage": text}

    def _specific(self, fields: Json) -> Json:
        return {"hookSpecificOutput": {"hookEventName": self.name, **fields}} | (fields if self.reads_top_level else {})


def read_event(raw: bytes, started_in: Path) -> Event | None:
    """None for an event that is none of the hook's business. Raises ValueError for what is no event."""
    if len(raw) > LARGEST_EVENT:
        raise ValueError("it is larger than 16 MiB")
    if not isinstance(parsed := json.loads(raw), dict):
        raise ValueError("it is not a JSON object")
    sent = cast(Json, parsed)
    name = text_in(sent, "hook_event_name", "hookEventName")
    if (kind := _KINDS.get(name)) is None or sent.get("stop_hook_active"):
        return None
    roots = [root for root in items_of(sent.get("workspace_roots")) if isinstance(root, str)]
    folder = started_in / (text_in(sent, "cwd") or next(iter(roots), "")).replace("\0", "")
    session = text_in(sent, "conversation_id", "session_id", "sessionId")
    return Event(
        name,
        kind,
        session and f"{session} {text_in(sent, 'agent_id')}",  # a subagent has a context of its own
        folder,
        forgets=kind.moment == "compact" or (kind.moment == "start" and sent.get("source") in ("clear", "compact")),
        # Gemini CLI puts what hooks have said, our briefing included, in front of the user's own words.
        prompt=text_in(sent, "prompt").rpartition("</hook_context>")[2] if kind.moment == "prompt" else "",
        tool=read_tool(text_in(sent, "tool_name"), sent.get("tool_input"), folder, has_run=kind.moment == "after"),
        reads_top_level="timestamp" in sent and kind.dialect == "claude",
    )
