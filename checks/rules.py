"""Matching rules. Only what a change adds counts, and nothing of a rule is ever run."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

from ast_grep_py import SgRoot

from ..domain.errors import Problem, ValidationFailed
from ..domain.patterns import check_braces, coverage
from ..domain.rules import Rule
from . import code
from .actions import commands_in, read_line
from .changes import Change, normalised
from .launchers import program_name
from .regex import compiled
from .shell import Command

# Their arguments are text to show or to look for, and no command.
_ONLY_MENTION = re.compile("echo|printf|e?grep|rg|ag|man|which|type|cat|ls|find|sed|awk|head|tail")
_MESSAGE_OPTIONS = ("-m", "-am", "--message", "--grep", "--title", "--body")


class Hit(NamedTuple):
    path: str  # empty for a command that is about to run
    line: int
    text: str


def check_rules(rules: Sequence[Rule]) -> None:
    """Refuses each rule that could never match, or would match everything."""
    problems: list[Problem] = []
    for index, rule in enumerate(rules):
        check_braces((*rule.files, *rule.except_))
        try:
            if rule.code:
                code.check_pattern(rule.code, rule.language)
            elif rule.text and compiled(rule.text).search(""):
                raise ValueError("it matches the empty text, and so every change")
            elif rule.command and not shlex.split(rule.command):
                raise ValueError("it has no word")
            elif rule.package and not re.fullmatch(r"@?\w[\w.:/+-]*", rule.package.strip()):
                raise ValueError("give a package's name alone, with no version")
        except ValueError as error:
            problems.append(Problem(f"rules.{index}.{rule.kind}", f"does not compile: {error}"))
    if problems:
        raise ValidationFailed.of(problems)


class Edited:
    """A change, with what is worked out once for all the rules."""

    def __init__(self, change: Change) -> None:
        self.path, self.old_path = change.path, change.old_path or change.path
        self.before, self.after = normalised(change.before), normalised(change.after)
        self.added = dict(change.added_lines())
        self.parsed = cache(SgRoot)

    @cached_property
    def statements(self) -> list[str]:
        return _statements(self.after)

    @cached_property
    def packages(self) -> list[tuple[str, Hit]]:
        """Those that it adds. A new version of one that was there is none."""
        read = cache(partial(read_line, path=self.path))
        lines = ((at, line, read(self.statements[at - 1]).added) for at, line in self.added.items())
        named = [
            (name, at, line)
            for at, line, names in lines
            for name in names
            if name in line or line == self.statements[at - 1]
        ]
        earlier = set(_statements(self.before)) if named else set[str]()

        @cache
        def is_new(name: str) -> bool:
            return not any(name in read_line(it, self.old_path).added for it in earlier if name in it)

        return [(name, Hit(self.path, at, line.strip())) for name, at, line in named if is_new(name)]


def _statements(text: str) -> list[str]:
    """For each line, all of the statement that it is part of, since a backslash continues one on the next line."""
    whole = re.split(r"(?<!\\)\n", text)
    return [joined for it in whole for joined in [it.replace("\\\n", " ")] * (it.count("\n") + 1)]


class Matcher:
    def __init__(self, changes: Sequence[Change], commands: Sequence[Command] = ()) -> None:
        self.edits, self._commands = list(map(Edited, changes)), commands
        places = [place for command in commands for place in _places_of(command)]
        self._covered = coverage([*(path for it in self.edits for path in (it.path, it.old_path)), *places])

    def hits(self, rule: Rule) -> Iterator[Hit]:
        inside, outside = (
            {path for it in patterns for path in self._covered(it)} for patterns in (rule.files, rule.except_)
        )

        def applies(*paths: str) -> bool:
            return (not rule.files or not inside.isdisjoint(paths)) and outside.isdisjoint(paths)

        for edit in (edit for edit in self.edits if applies(edit.path)):
            # A file that is moved into a rule's reach brings all of its text there.
            yield from _in_edit(rule, edit if applies(edit.old_path) else Edited(Change(edit.path, "", edit.after)))
        for command in (command for command in self._commands if applies(*_places_of(command))):
            if _is_run_by(rule, command):
                yield Hit("", 0, shlex.join(command.words))

    def packages(self) -> list[tuple[str, Hit]]:
        run = [(name, Hit("", 0, shlex.join(it.words))) for it in self._commands for name in it.installation.added]
        return run + [found for edit in self.edits for found in edit.packages]

    def removed_packages(self) -> list[tuple[str, Hit]]:
        return [(name, Hit("", 0, shlex.join(it.words))) for it in self._commands for name in it.installation.removed]


def _places_of(command: Command) -> list[str]:
    """The paths that a command may concern: its folder's manifest, and those among its words."""
    named = [word.rpartition("=")[2] for word in command.words[1:] if "/" in word and not command.installs]
    return [posixpath.join(command.folder, it) for it in (command.installation.manifest or "-", *named[:50])]


def _in_edit(rule: Rule, edit: Edited) -> Iterator[Hit]:
    if rule.package:
        yield from (hit for name, hit in edit.packages if is_package(name, rule.package))
    elif rule.command:
        likely = ((at, line) for at, line in edit.added.items() if shlex.split(rule.command)[-1] in line)
        for at, line in likely:
            if any(_is_run_by(rule, command) for command in commands_in(edit.statements[at - 1], edit.path)):
                yield Hit(edit.path, at, line.strip())
    elif after := _matches(rule, edit, edit.after):
        before, lines = _matches(rule, edit, edit.before), edit.after.split("\n")
        old = Counter("".join(text.split()) for _, text in before)
        for at, text in sorted(after, key=lambda it: it[0] in edit.added):
            if old[same := "".join(text.split())]:
                old[same] -= 1
            elif at in edit.added or len(after) > len(before):  # or else it is an old match, edited inside
                yield Hit(edit.path, at, lines[at - 1].strip())


def _matches(rule: Rule, edit: Edited, text: str) -> list[tuple[int, str]]:
    if rule.code:
        grammar = code.grammar_for(rule.language, edit.path)
        return code.matches(rule.code, grammar, edit.parsed(text, grammar).root()) if grammar and text else []
    found, line, counted_to = list[tuple[int, str]](), 1, 0
    for match in compiled(f"(?m){rule.text}").finditer(text):
        start = match.end() - len(match[0].lstrip("\n"))
        line, counted_to = line + text.count("\n", counted_to, start), start
        found.append((line, match[0]))
    return found


def _is_run_by(rule: Rule, command: Command) -> bool:
    if rule.package:
        return any(is_package(name, rule.package) for name in command.installation.added)
    if not rule.command:
        return False
    first, *rest = shlex.split(rule.command)
    wanted = [program_name(first), *rest] if program_name(first) == command.words[0] else [first, *rest]
    if _ONLY_MENTION.fullmatch(command.words[0]) and wanted[0] != command.words[0]:
        return False
    pairs = zip(("", *command.words), command.words, strict=False)
    words = iter([word for before, word in pairs if before not in _MESSAGE_OPTIONS or command.words[0] == "python"])
    return all(any(word == it or word.startswith(f"{it}=") for word in words) for it in wanted)


def is_package(name: str, wanted: str) -> bool:
    """`Foo_Bar` is `foo-bar`. So are its parts, as in `foo-bar/fp`, and a module at `github.com/acme/foo-bar`."""
    name, wanted = (re.sub(r"[-_.]+", "-", re.sub(r"^\w+\.\w+/", "", it.strip().lower())) for it in (name, wanted))
    return name == wanted or name.startswith(f"{wanted}/") or (name.endswith(f"/{wanted}") and name[0] != "@")
