"""What an action does, whether it comes as a sentence, a shell command, or a line of a file."""

import re
import sys
from collections.abc import Sequence
from fnmatch import fnmatch
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from .installers import NAMES_A_MANAGER, Installation, installation
from .shell import Command, parse
from .stance import CHARACTERS

_PROSE_FOLLOWS = frozenset(["to", "for", "so", "and", "because", "in", "then", "instead", "as"])
_SCRIPTS = ("*.sh", "*.bash", "*.zsh", "*.yml", "*.yaml", "*Dockerfile*", "*Makefile", "*.mk", "*ustfile", "*.ps1")
_BEFORE_A_COMMAND = re.compile(r"^\s*(?:-\s+)?(?:(?:run|script|command|cmd):\s*|RUN\s+|&&\s*|[@$]\s?)?")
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
    """A shell command, a line of code, or a sentence, which may quote either."""
    text = text.strip().removeprefix("$ ")
    script = parse(text)
    found = [it for command in script.commands if (it := _installation_within(command.words))]
    written = [read_line(line, it.path) for it in script.writes for line in (it.text or "").splitlines()]
    is_one_piece = "<<" not in text and not any(_ONLY_LOOKS.match(" ".join(it.words)) for it in script.commands[:1])
    lines = [read_line(line, None) for line in text.splitlines()] if is_one_piece else []
    added = _names([name for it in (*found, *written, *lines) for name in it.added])
    removed = _names([name for it in found for name in it.removed])
    if added or removed:
        return Action("", added, removed)
    changing = [it for it in script.commands if not (it.installs or _ONLY_LOOKS.match(" ".join(it.words)))]
    if _COMMENT.match(text) or (script.commands and not changing):
        return Action()
    about = _ABOUT.match(text)
    return Action((f"use {about['tool']}" if about["tool"] else "") if about else text)


def _installation_within(words: tuple[str, ...]) -> Installation | None:
    """As in the sentence `run pip install tenacity to add retries`."""
    for start in range(min(len(words), 12)) if not _ONLY_LOOKS.match(" ".join(words)) else ():
        if (command := list(takewhile(lambda word: word not in _PROSE_FOLLOWS, words[start:]))) and (
            found := installation(command)
        ):
            return found
    return None


def commands_in(line: str, path: str) -> list[Command]:
    """Those that a line of a script, a Dockerfile, a Makefile or a CI file runs."""
    return parse(_BEFORE_A_COMMAND.sub("", line).removesuffix("\\")).commands if _is_among(path, _SCRIPTS) else []


def is_manifest(path: str) -> bool:
    """Whether the file lists a project's dependencies."""
    return not path.endswith(".go") and any(_is_among(path, files) for files in _BY_FILE)


def _is_among(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(path, pattern) or fnmatch(path, f"*/{pattern}") for pattern in patterns)


@lru_cache(maxsize=256)
def _patterns_for(path: str) -> list[re.Pattern[str]]:
    own = [pattern for files, patterns in _BY_FILE.items() if _is_among(path, files) for pattern in patterns]
    if _is_among(path, _LOCK_FILES) or (_is_among(path, _PROSE_FILES) and not own):
        return []
    patterns = (*own, *_ANYWHERE, *(() if path else _WITHOUT_A_FILE))
    return [re.compile(it if it.startswith("(?:^") else f"^(?:{it})") for it in patterns]


def read_line(line: str, path: str | None) -> Action:
    """The packages that a line depends on, imports, installs or removes."""
    line, path = line.removeprefix("\ufeff").strip().split(" #")[0].rstrip(), (path or "").replace("\\", "/")
    patterns = _patterns_for(path)
    if _COMMENT.match(line) or not patterns:
        return Action()
    installations = [it.installation for it in commands_in(line, path)] if NAMES_A_MANAGER.search(line) else []
    added = [name for it in installations for name in it.added]
    for pattern in patterns:
        added += pattern.findall(line if pattern.pattern.startswith("(?:^") else line[:CHARACTERS])
    if path.endswith((".py", ".pyi")):  # `import json` adopts nothing
        added = [name for name in added if name not in sys.stdlib_module_names]
    return Action("", _names(added), _names([name for it in installations for name in it.removed]))


def _names(packages: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(found[1].rstrip(".") for package in packages if (found := _PACKAGE.match(package))))


def words_of_commands(commands: Sequence[Command]) -> str:
    """Without the commands that only look or only print, which no decision is about."""
    lines = (" ".join(it.words) for it in commands if it.words[0] not in ("printf", "tee", "sed"))
    return "\n".join(line for line in lines if not _ONLY_LOOKS.match(line))
