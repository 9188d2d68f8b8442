"""Adding to and taking from a JSON file in place, so that its comments and layout stay as the user left them."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

_TOKEN = re.compile(r'\s+|//[^\n]*|/\*.*?\*/|("(?:[^"\\\n]|\\.)*"|[{}\[\]:,]|[^\s{}\[\]:,"/]+|.)', re.DOTALL)
_CLOSERS = {"{": "}", "[": "]"}
# A blank line follows what is put in a container that was empty, so that removal knows to leave that container.
_WAS_EMPTY = "\n\n"

Steps = Sequence[str | int]


@dataclass(slots=True)
class Node:
    start: int  # of its name, for an object's member
    end: int
    value: Any
    opened: int = 0  # just after its opening bracket
    name: str | None = None
    comma: int | None = None  # where the comma that follows it is
    children: list["Node"] = field(default_factory=list["Node"])
    source: str = ""  # the whole text

    @property
    def has_comment(self) -> bool:
        return any(
            not token[1] and not token[0].isspace() for token in _TOKEN.finditer(self.source, self.start, self.end)
        )


def parse(text: str) -> Node:
    """Comments and trailing commas are allowed. Raises ValueError."""
    tokens = (token for token in _TOKEN.finditer(text) if token[1])
    try:
        root = _node(next(tokens), tokens)
    except StopIteration:
        raise ValueError("it ends too early") from None
    if extra := next(tokens, None):
        raise _unexpected(extra)
    return root


def _unexpected(token: re.Match[str]) -> ValueError:
    line = token.string.count("\n", 0, token.start()) + 1
    return ValueError(f"line {line} has an unexpected {token[0][:20]}")


def _node(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> Node:
    if first[0] not in _CLOSERS:
        try:
            return Node(first.start(), first.end(), json.loads(first[0]), source=first.string)
        except ValueError:
            raise _unexpected(first) from None
    children: list[Node] = []
    token = next(tokens)
    while token[0] != _CLOSERS[first[0]]:
        if children and children[-1].comma is None:
            raise _unexpected(token)
        children.append(_member(token, tokens) if first[0] == "{" else _node(token, tokens))
        if (token := next(tokens))[0] == ",":
            children[-1].comma, token = token.start(), next(tokens)
    value = {it.name: it.value for it in children} if first[0] == "{" else [it.value for it in children]
    return Node(first.start(), token.end(), value, first.end(), children=children, source=first.string)


def _member(name: re.Match[str], tokens: Iterator[re.Match[str]]) -> Node:
    if not name[0].startswith('"') or next(tokens)[0] != ":":
        raise _unexpected(name)
    node = _node(next(tokens), tokens)
    node.start, node.name = name.start(), _node(name, tokens).value
    return node


def _along(text: str, path: Steps) -> list[Node]:
    """The root, and each node on the path as far as it exists."""
    nodes = [parse(text)] if text.strip() else []
    for step in path if nodes else ():
        if isinstance(step, int):
            nodes.append(nodes[-1].children[step])
            continue
        if text[nodes[-1].end - 1] != "}":
            raise ValueError(f"{nodes[-1].name or 'it'} is not an object")
        if not (named := [child for child in nodes[-1].children if child.name == step]):
            break
        nodes.append(named[-1])
    return nodes


def find(text: str, path: Steps) -> Node | None:
    nodes = _along(text, path)
    return nodes[-1] if len(nodes) > len(path) else None


def add(text: str, path: Sequence[str], value: Any) -> str:
    """Sets a member that is missing, with the objects above it. A list's one item is added to a list that is there."""
    nodes = _along(text, path)
    for name in reversed(path[max(len(nodes) - 1, 0) :]):
        value = {name: value}
    if not nodes:
        return text + json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    parent = nodes[-1]
    if type(parent.value) is not type(value):
        raise ValueError(f"{parent.name} is not {'a list' if isinstance(value, list) else 'an object'}")
    unit = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
    margin = _margin(text, parent)
    entry = json.dumps(value, indent=unit, ensure_ascii=False)[1:-2].replace("\n", "\n" + margin)
    inner_end = len(text[: parent.end - 1].rstrip())  # after any comment that ends the container
    if not parent.children:
        return text[:inner_end] + entry + _WAS_EMPTY + margin + text[inner_end:]
    last = parent.children[-1]
    if last.comma is not None:
        return text[:inner_end] + entry + "," + text[inner_end:]
    return text[: last.end] + "," + text[last.end : inner_end] + entry + text[inner_end:]


def _margin(text: str, node: Node) -> str:
    return re.findall(r"[ \t]*", text[text.rfind("\n", 0, node.start) + 1 : node.start])[0]


def remove(text: str, path: Steps, unwanted: Callable[[Node], bool]) -> str:
    """Takes children out of the container at `path`, and then each emptied container above it that `add` made."""
    while (parent := find(text, path)) and (child := next(filter(unwanted, parent.children), None)):
        mark = _WAS_EMPTY + _margin(text, parent)
        if len(parent.children) == 1 and text.startswith(mark, child.end):
            return text[: child.start].rstrip() + text[child.end + len(mark) :]
        if len(parent.children) == 1 and not parent.has_comment and all(isinstance(step, str) for step in path):
            if path:
                return remove(text, path[:-1], lambda node: node.name == path[-1])
            if not (rest := text[: parent.start] + text[parent.end :].removeprefix("\n")).strip():
                return rest
        text = _without(text, parent, child)
    return text


def _without(text: str, parent: Node, child: Node) -> str:
    before, after = text[: child.start].rstrip(), text[child.end :]
    if child.comma is not None:
        after = text[child.end : child.comma] + text[child.comma + 1 :]
    elif len(parent.children) > 1 and (comma := parent.children[-2].comma):
        before = before[:comma] + before[comma + 1 :]
    # What follows must not be drawn up into a line comment.
    ends_in_comment = any(it[0].startswith("//") and it.end() == len(before) for it in _TOKEN.finditer(before))
    return before + "\n" * (ends_in_comment and not after.lstrip(" \t\r").startswith("\n")) + after
