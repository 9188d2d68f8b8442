"""What an action does, whether it comes as a sentence, a shell command, or a line of a file."""

import re
from fnmatch import fnmatch
from typing import NamedTuple

from .stance import CHARACTERS

_MANAGERS = (
    r"pip[3x]?|uv(?: pip| tool)?|poetry|pdm|pipenv|rye|conda|mamba|micromamba|npm|pnpm|yarn|bun|deno"
    r"|cargo|go(?= \w+ (?:-\S+ )*\w+\.\w)|gem"
    r"|bundle|composer|dotnet|brew|apt(?:-get)?|apk|dnf|yum|helm|(?:flutter |dart )pub"
)
_PACKAGE_COMMAND = re.compile(
    rf"(?<![\w-])(?:{_MANAGERS})(?: -\S+| global)* (?:(install|add|i|get|require)|uninstall|remove|rm|un|purge|del)"
    r"(?: package)?(?= |$)(.*)"
)
_CONTAINER_COMMAND = re.compile(r"\b(?:docker|podman) (?:run|pull) (.*)")
_COMMAND_END = re.compile(r"&&|\|\||[;|\n]")
_TAKES_A_VALUE = re.compile(
    r"(?<!\S)(?:-[rcep]|-v(?= \S+:)|--(?:requirement|constraint|index-url|extra-index-url|group|features|filter|name"
    r"|env|volume|publish|network|python|target|version)|\d?>+) \S+"
)
_PROSE_FOLLOWS = re.compile(r" (?:to|for|so|and|because|in|then|instead|as) .*")
_ONLY_LOOKS = re.compile(
    r"(?:cd|ls|cat|head|tail|less|grep|rg|wc|pwd|which|echo|pytest|find [./]\S*"
    r"|git (?:status|log|diff|show|grep|blame|add|commit|fetch|pull)"
    r"|(?:pip3?|npm) (?:show|list|ls|view|test|ci))(?: |$)"
)
# Writing about something, or testing it, does not do it.
_ABOUT = re.compile(
    r"(?:(?:add|write|update|fix|extend)(?: an?| the| some| more)?(?: [\w-]+)? "
    r"(?:tests?|test cases?|specs?|docs?|documentation|docstrings?|comments?|notes?|readme|changelog|adr)"
    r"(?= (?:for|that|on|about|to|why|explaining|saying|covering|asserting|of|in)\b|:)"
    r"|document|explain|describe|investigate|research|compare|(?:test|verify|assert|check) that)\b"
    r".*?(?: using (?P<tool>.*))?$",
    re.IGNORECASE | re.DOTALL,
)
_COMMENT = re.compile(r"#(?!include)|//|/\*|\*[ /]|--\s|<!--|;|\"\"\"|'''")
_PROSE_FILES = ("*.md", "*.mdx", "*.rst", "*.adoc", "*.txt")
_LOCK_FILES = ("*.lock", "*-lock.json", "*-lock.yaml", "go.sum")  # they also list what other packages brought in

_NAME = r"(@?[A-Za-z][\w./-]*)"
_REQUIREMENT = rf"{_NAME}(?:\[[\w, -]*\])?\s*"
_PINNED = rf"[\"']?{_REQUIREMENT}(?:==|>=|<=|~=)\s*\d[\w.*,<>=!~ ]*[\"']?,?$"
_VERSIONED = rf"\"{_NAME}\"\s*:\s*\"(?:[~^<>=]*\d|\*|latest|workspace:|npm:)"
_GO_MODULE = rf"(?:require\s+)?{_NAME}\s+v\d(?!.*// indirect)"
_GEM = rf"(?:gem|pod)\s+[\"']{_NAME}"
_ARTIFACT = rf"<artifactId>{_NAME}<"
_ANYWHERE = (
    r"from\s+(\w+)[\w.]*\s+import\b",
    rf"(?:import|export|\}}).*?[\"']{_NAME}[\"'];?$",
    r"import\s+(?:static\s+)?(?:(?:com|org|io|net)\.)([\w.]+)",
    r"import\s+(\w+)[\w.]*(?:\s+as\s+\w+|\s*,.*|;)?$",
    rf".*?\brequire[( ]\s*[\"']{_NAME}[\"']",
    r"(?:use|extern crate)\s+(\w+)(?:::|;)",
    r"using\s+([\w.]+);",
    r"#include\s*<([\w/]+)",
    r"(?:-\s*)?(?:FROM|image:)\s+[\"']?([a-z][\w./-]*)(?::|[\"']?$)",
)
_BY_FILE = {
    ("*requirements*.txt", "*requirements*.in", "*requirements/*", "constraints*.txt", "setup.cfg"): (
        rf"{_REQUIREMENT}(?:[=<>~!;@#]|$)",
    ),
    ("*.toml", "Pipfile", "setup.py"): (
        rf"{_NAME}\s*=\s*(?:\{{|[\"'][~^<>=]*[\d*])",
        rf"(?:^|[\[,])\s*[\"']{_REQUIREMENT}[=<>~!;@\"']",
        rf"\[(?:[\w-]*dependencies)\.{_NAME}\]",
    ),
    ("package.json", "composer.json", "deno.json"): (_VERSIONED,),
    ("go.mod",): (_GO_MODULE,),
    ("*.go",): (r"(?:\w+\s+)?\"([a-z]+\.[a-z]+/[\w./-]+)\"$",),
    ("Gemfile", "Podfile"): (_GEM,),
    ("pom.xml",): (_ARTIFACT,),
    ("*.gradle", "*.gradle.kts"): (r"\w+[ (]+[\"'][\w.-]+:([\w.-]+)",),
    ("*proj", "*.props"): (rf"<Package\w+ Include=\"{_NAME}",),
    ("environment*.y*ml", "pubspec.yaml"): (rf"(?:-\s*)?{_NAME}\s*(?:[=<>]|:\s*\^?\d|$)",),
}
_WITHOUT_A_FILE = (_PINNED, _VERSIONED, _GO_MODULE.replace(_NAME, r"([a-z]+\.[a-z]+/[\w./-]+)"), _GEM, _ARTIFACT)
_PACKAGE = re.compile(rf"[\"']?(?:[a-z]+(?:\.[a-z]+)+/)?{_NAME}")  # without the host that it comes from


class Action(NamedTuple):
    """Empty if it changes nothing that a decision could be about."""

    sentence: str = ""
    added: tuple[str, ...] = ()  # packages, by name
    removed: tuple[str, ...] = ()


def read_action(text: str) -> Action:
    text = text.strip().removeprefix("$ ")
    lines = [read_line(line, None) for line in text.replace("\\\n", " ").splitlines()]
    added = _names([name for line in lines for name in line.added])
    removed = _names([name for line in lines for name in line.removed])
    if added or removed:
        return Action("", added, removed)
    commands = filter(None, map(str.strip, _COMMAND_END.split(text)))
    if _COMMENT.match(text) or all(_ONLY_LOOKS.match(it) or _PACKAGE_COMMAND.search(it) for it in commands):
        return Action()
    about = _ABOUT.match(text := text[:CHARACTERS])
    return Action((f"use {about['tool']}" if about["tool"] else "") if about else text)


def read_line(line: str, path: str | None) -> Action:
    """The packages that a line depends on, imports, installs or removes."""
    line, path = line.removeprefix("\ufeff").strip().split(" #")[0].rstrip(), (path or "").replace("\\", "/")

    def is_among(patterns: tuple[str, ...]) -> bool:
        return any(fnmatch(path, pattern) or fnmatch(path, f"*/{pattern}") for pattern in patterns)

    own = [pattern for files, patterns in _BY_FILE.items() if is_among(files) for pattern in patterns]
    if _COMMENT.match(line) or is_among(_LOCK_FILES) or (is_among(_PROSE_FILES) and not own):
        return Action()
    added, removed = list[str](), list[str]()
    for command in _COMMAND_END.split(line):
        if _ONLY_LOOKS.match(command.strip()):
            continue
        if found := _PACKAGE_COMMAND.search(command):
            (added if found[1] else removed).extend(_arguments(found[2]))
        elif found := _CONTAINER_COMMAND.search(command):
            added += _arguments(found[1])[:1]
    line = line[:CHARACTERS]
    for pattern in (*own, *_ANYWHERE, *(() if path else _WITHOUT_A_FILE)):
        added += re.findall(pattern if pattern.startswith("(?:^") else f"^(?:{pattern})", line)
    return Action("", _names(added), _names(removed))


def _arguments(text: str) -> list[str]:
    words = _TAKES_A_VALUE.sub("", _PROSE_FOLLOWS.sub("", text)).split()
    return [word for word in words if _PACKAGE.match(word)]


def _names(packages: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(found[1].rstrip(".") for package in packages if (found := _PACKAGE.match(package))))
