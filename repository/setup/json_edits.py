"""The MCP server and the hooks that `init` puts in the hosts' JSON files."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from . import jsonc
from .launch import Json, Launch, hook_launch, is_written_like

_SERVER_NAME = "decisis"
_RUNS_OUR_HOOK = re.compile(r"""decisis(\.api\.cli\.main)?['"]? hook\b""")
_ONLY_A_VERSION = jsonc.add("", ["version"], 1)
_MATCHERS_OF_0_1 = (
    "Bash|Edit|MultiEdit|NotebookEdit|Write",
    "^(run_shell_command|write_file|replace)$",
    "Shell|Write|Delete",
)


@dataclass(frozen=True, slots=True)
class JsonServer:
    file: str
    section: str
    entry: Json

    def add(self, text: str) -> str:
        path = (self.section, _SERVER_NAME)
        if (present := jsonc.find(text, path)) is None:
            return jsonc.add(text, path, self.entry)
        is_outdated = self._is_ours(present) and present.value != self.entry
        return self.add(self.remove(text)) if is_outdated else text

    def remove(self, text: str) -> str:
        return jsonc.remove(text, [self.section], self._is_ours)

    def is_altered(self, text: str) -> bool:
        present = jsonc.find(text, (self.section, _SERVER_NAME))
        return present is not None and not self._is_ours(present)

    def _is_ours(self, node: jsonc.Node) -> bool:
        return node.name == _SERVER_NAME and not node.has_comment and is_written_like(node.value, self.entry)


@dataclass(frozen=True, slots=True)
class Hooks:
    """An event's list holds hooks or, for some hosts, groups of hooks. Either may have a matcher."""

    file: str
    hook: Json
    matchers: dict[str, str]  # by event; empty where the event needs none
    grouped: bool = False
    versioned: bool = False

    def add(self, text: str) -> str:
        if self.versioned and text == _ONLY_A_VERSION:
            text = jsonc.add(text, ["hooks"], {})  # so that removal does not take the user's file for ours
        if self.versioned and jsonc.find(text, ["version"]) is None:
            text = jsonc.add(text, ["version"], 1)
        for event, matcher in self.matchers.items():
            entry = self._entry(matcher)
            present = self._running_decisis(text, event)
            is_current = any(
                hook.value == self._hook(matcher) and item.value.get("matcher") not in self._outdated(matcher)
                for item, hook in present
            )
            if not is_current and all(self._is_our_hook(hook, matcher) for _, hook in present):
                text = jsonc.add(text, ["hooks", event], [entry])
                text = self._without(text, event, lambda item, entry=entry: item.value != entry)
        return text

    def remove(self, text: str) -> str:
        kept = text
        for event in self.matchers:
            kept = self._without(kept, event, lambda _: True)
        return "" if self.versioned and kept != text and kept == _ONLY_A_VERSION else kept

    def is_altered(self, text: str) -> bool:
        return any(
            not self._is_our_hook(hook, matcher)
            for event, matcher in self.matchers.items()
            for _, hook in self._running_decisis(text, event)
        )

    def launch_in(self, text: str) -> Launch | None:
        hooks = (hook for event in self.matchers for _, hook in self._running_decisis(text, event))
        return next(filter(None, (hook_launch(hook.value["command"]) for hook in hooks)), None)

    def _hook(self, matcher: str) -> Json:
        return self.hook if self.grouped or not matcher else self.hook | {"matcher": matcher}

    def _entry(self, matcher: str) -> Json:
        if not self.grouped:
            return self._hook(matcher)
        return ({"matcher": matcher} if matcher else {}) | {"hooks": [self.hook]}

    def _outdated(self, matcher: str) -> list[str]:
        return [earlier for earlier in _MATCHERS_OF_0_1 if earlier != matcher]

    def _running_decisis(self, text: str, event: str) -> list[tuple[jsonc.Node, jsonc.Node]]:
        """Each hook that runs `decisis hook`, after the item of the event's list that holds it."""
        items = listed.children if (listed := jsonc.find(text, ["hooks", event])) else []
        return [
            (item, hook)
            for item in items
            for hook in _hooks_of(item)
            if isinstance(hook.value, dict) and _RUNS_OUR_HOOK.search(str(cast(Any, hook).value.get("command")))
        ]

    def _is_our_hook(self, hook: jsonc.Node, matcher: str) -> bool:
        forms = map(self._hook, (matcher, *_MATCHERS_OF_0_1))
        return not hook.has_comment and any(is_written_like(hook.value, form) for form in forms)

    def _is_our_item(self, item: jsonc.Node, matcher: str) -> bool:
        hooks = _hooks_of(item)
        if item.has_comment or len(hooks) != 1 or not self._is_our_hook(hooks[0], matcher):
            return False
        groups = (self._entry(known) | {"hooks": [hooks[0].value]} for known in (matcher, *_MATCHERS_OF_0_1))
        return hooks[0] is item or item.value in groups

    def _without(self, text: str, event: str, is_unwanted: Callable[[jsonc.Node], bool]) -> str:
        path, matcher = ["hooks", event], self.matchers[event]
        text = jsonc.remove(text, path, lambda item: is_unwanted(item) and self._is_our_item(item, matcher))
        # A group that the user has added to is theirs, and only our hook leaves it.
        for index, item in enumerate(listed.children if (listed := jsonc.find(text, path)) else []):
            if is_unwanted(item) and isinstance(item.value, dict):
                text = jsonc.remove(text, [*path, index, "hooks"], lambda hook: self._is_our_hook(hook, matcher))
        return text


def _hooks_of(item: jsonc.Node) -> list[jsonc.Node]:
    return next((member.children for member in item.children if member.name == "hooks"), [item])
