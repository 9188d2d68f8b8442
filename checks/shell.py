"""What a shell command line does: the commands that it runs, the files that it writes, and the packages that it adds.

It is parsed with tree-sitter's grammar for Bash, and never run.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ast_grep_py import SgNode, SgRoot

from ..domain.errors import PayloadTooLarge
from .changes import normalised
from .installers import Installation, installation
from .launchers import launched_script, launched_words, program_name
from .options import read_arguments
from .sed import Sed

_MOST_EXPANDED = 8 << 20  # characters; a variable or an `eval` can double a text at each step
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


class Command(NamedTuple):
    words: tuple[str, ...]  # without quotes; the first is the program's plain name
    folder: str  # where it runs, from where the line starts
    line: int

    @property
    def installation(self) -> Installation:
        return self.installs or Installation()

    @property
    def installs(self) -> Installation | None:
        return installation(self.words)


class Write(NamedTuple):
    path: str  # absolute, or from where the line starts
    text: str | None = None  # None unless the line itself shows it
    appends: bool = False
    sed: Sed | None = None

    def applied_to(self, before: str) -> str | None:
        """The file's text afterwards, or None if that cannot be told without running the command."""
        if self.sed:
            return self.sed.applied_to(normalised(before))
        return None if self.text is None else before * self.appends + self.text


@dataclass
class Script:
    """A command that another launches, as `sudo` does, is listed after its launcher."""

    commands: list[Command] = field(default_factory=list[Command])
    writes: list[Write] = field(default_factory=list[Write])


def parse(line: str) -> Script:
    reader = _Reader()
    try:
        reader.read(normalised(line))
    except RecursionError:
        raise PayloadTooLarge("the shell command is nested too deeply to be checked") from None
    return reader.script


class _Reader:
    """Walks the syntax tree in the order of execution. Each step returns what it prints, or None if that is unknown."""

    def __init__(self) -> None:
        self.script = Script()
        self._folder = ""
        self._variables: dict[str, str] = {}
        self._outer_line = 0  # that of the command whose argument is being read as a script
        self._expanded = 0

    def read(self, text: str) -> str | None:
        return self._run(SgRoot(text, "bash").root(), None)

    def _run(self, node: SgNode, stdin: str | None, redirects: Sequence[SgNode] = ()) -> str | None:
        kind, parts = node.kind(), node.named_children()
        own = [part for part in parts if part.kind() in _REDIRECTS]
        parts = [part for part in parts if part.kind() not in (*_REDIRECTS, "comment")]
        redirects = [*own, *redirects]
        if kind == "redirected_statement" and parts:
            return self._run(parts[0], stdin, redirects)
        if kind == "list":
            # The grammar nests a chain to the left, and gives its last command's redirects to the whole chain.
            chain = parts[:0:-1]
            while (parts := parts[:1])[0].kind() == "list":
                parts = parts[0].named_children()
                chain += parts[:0:-1]
            *others, last = parts + chain[::-1]
            return _joined([*(self._run(part, stdin) for part in others), self._run(last, stdin, redirects)])
        if kind == "pipeline":
            for part in parts:
                stdin = self._run(part, stdin, redirects if part is parts[-1] else ())
            return stdin
        return self._redirected(node, parts, stdin, redirects)

    def _redirected(
        self, node: SgNode, parts: list[SgNode], stdin: str | None, redirects: Sequence[SgNode]
    ) -> str | None:
        # The grammar puts whatever follows `<<END` on its line inside that redirect.
        tails = [part for it in redirects if it.kind() == "heredoc_redirect" for part in it.named_children()]
        targets: list[tuple[str, str]] = []
        for redirect in [*redirects, *(part for part in tails if part.kind() in _REDIRECTS)]:
            if redirect.kind() == "heredoc_redirect":
                stdin = self._heredoc(redirect)
                parts += redirect.field_children("argument")
            elif redirect.kind() == "herestring_redirect":
                stdin = "".join(map(self._text, redirect.named_children()[-1:])) + "\n"
            elif destinations := redirect.field_children("destination"):
                operator = "".join(
                    it.text() for it in redirect.children() if it.kind() == "file_descriptor" or not it.is_named()
                )
                targets.append((operator, self._path(self._text(destinations[0]))))
                parts += destinations[1:]  # arguments that follow the redirect
        printed = self._statement(node, parts, stdin)
        for operator, path in targets:
            if ">" in operator and not operator.endswith("&"):
                takes_output = operator[0] in ">&" or operator.startswith("1>")
                self._write(Write(path, printed if takes_output else None, ">>" in operator))
                printed = "" if takes_output else printed
        for tail in tails:
            if tail.kind() in ("pipeline", "list", "command", "redirected_statement", "subshell"):
                printed = self._run(tail, printed if tail.text().startswith("|") else None)
        return printed

    def _statement(self, node: SgNode, parts: list[SgNode], stdin: str | None) -> str | None:
        kind, folder = node.kind(), self._folder
        if kind == "command":
            words = [word for part in parts for word in self._words(part)]
            return self._command(words, stdin, self._outer_line or node.range().start.line + 1) if words else ""
        if kind in ("variable_assignment", "for_statement") and parts:
            values = node.field_children("value")
            self._variables[parts[0].text()] = " ".join(map(self._text, values))
            parts = node.field_children("body")
        printed = _joined([self._run(part, stdin) for part in parts])
        if kind in ("subshell", "command_substitution", "process_substitution"):
            self._folder = folder
        return printed

    def _command(self, words: list[str], stdin: str | None, line: int) -> str | None:
        words = [program_name(words[0]), *words[1:]]
        program, *rest = words
        self.script.commands.append(Command(tuple(words), self._folder, line))
        if inner := launched_words(words, stdin or ""):
            return self._command([self._counted(word) for word in inner], stdin, line)
        if script := launched_script(words, stdin or ""):
            folder, outer_line, writes = self._folder, self._outer_line, len(self.script.writes)
            self._outer_line = line
            printed = self.read(self._counted(script))
            self._folder, self._outer_line = folder, outer_line
            if program == "ssh":
                del self.script.writes[writes:]  # those files are on another machine
            return printed
        match program:
            case "cd" | "pushd":
                self._folder = self._path("".join(read_arguments(rest).operands[:1]) or "~")
                return ""
            case "echo":
                return _echoed(rest)
            case "printf":
                return _formatted(rest[rest[:1] == ["--"] :])
            case "cat":
                return stdin if rest in ([], ["-"]) else None
            case "tee":
                arguments = read_arguments(rest)
                for path in arguments.operands:
                    self._write(Write(self._path(path), stdin, arguments.has("-a", "--append")))
                return stdin
            case "sed" | "gsed":
                self._sed(rest)
            case _:
                pass
        return None

    def _sed(self, words: list[str]) -> None:
        # A backup's suffix is attached to -i. BSD's sed takes it as the next word, which is usually empty.
        words = [re.sub(r"^(-[nrEsuz]*i).+", r"\1", word) for word in words if word]
        arguments = read_arguments(words, "-e --expression -f --file -l")
        if arguments.has("-i", "--in-place"):
            scripts, paths = arguments.values("-e", "--expression"), arguments.operands
            if not scripts and not arguments.has("-f", "--file"):
                scripts, paths = paths[:1], paths[1:]
            is_known = scripts and not arguments.has("-f", "--file", "-n", "--quiet", "-z")
            sed = Sed("\n".join(scripts), arguments.has("-E", "-r", "--regexp-extended")) if is_known else None
            for path in paths:
                self._write(Write(self._path(path), sed=sed))

    def _write(self, write: Write) -> None:
        if not write.path.startswith("/dev/"):
            self.script.writes.append(write)

    def _path(self, path: str) -> str:
        return posixpath.normpath(path if path.startswith("~") else posixpath.join(self._folder, path))

    def _heredoc(self, redirect: SgNode) -> str:
        parts = {part.kind(): part for part in redirect.children()}
        if not (body := parts.get("heredoc_body")):
            return ""
        # The grammar leaves the first line's indentation out of the body.
        start = body.range().start
        indentation = redirect.text().split("\n")[start.line - redirect.range().start.line][: start.column]
        text = indentation * indentation.isspace() + body.text()
        if "heredoc_start" in parts and not re.search(r"['\"\\]", parts["heredoc_start"].text()):
            self._run(body, None)  # for the commands that are substituted into it
            text = re.sub(r"\\([$`\\])", r"\1", text)
        return re.sub(r"(?m)^\t+", "", text) if "<<-" in parts else text

    def _words(self, node: SgNode) -> list[str]:
        """Only an expansion outside quotes gives several."""
        if node.kind() == "command_name":
            return [word for part in node.named_children() for word in self._words(part)]
        if node.kind() == "variable_assignment":
            self._run(node, None)
            return []
        text = self._text(node)
        is_expanded = node.kind().endswith(("expansion", "substitution")) and text != node.text()
        return text.split() if is_expanded else [text]

    def _text(self, node: SgNode) -> str:
        """A word without its quotes. What cannot be expanded stays as it was written."""
        text = node.text()
        match node.kind():
            case "word":
                return re.sub(r"\\(.)", r"\1", text)
            case "raw_string":
                return text[1:-1]
            case "ansi_c_string":
                return _unescaped(text[2:-1])
            case "string":
                return "".join(self._in_quotes(node))
            case "concatenation":
                return "".join(map(self._text, node.children()))
            case "simple_expansion" | "expansion" if text.strip("${}") in self._variables:
                return self._counted(self._variables[text.strip("${}")])
            case "command_substitution":
                return (self._run(node, None) or text).rstrip("\n")
            case _:
                self._run(node, None)
                return text

    def _in_quotes(self, node: SgNode) -> Iterator[str]:
        text, start, at = node.text(), node.range().start.index, 1
        for part in [*(it for it in node.named_children() if it.kind() != "string_content"), None]:
            end = part.range().start.index - start if part else -1
            yield re.sub(r'\\(?:([$`"\\])|\n)', r"\1", text[at:end])
            if part:
                yield self._text(part)
                at = part.range().end.index - start

    def _counted(self, text: str) -> str:
        self._expanded += len(text)
        if self._expanded > _MOST_EXPANDED:
            raise PayloadTooLarge("the shell command expands to more text than can be checked")
        return text


def _joined(outputs: list[str | None]) -> str | None:
    """As much of the output as is known."""
    return "".join(filter(None, outputs)) or (None if None in outputs else "")


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), text)


def _echoed(words: list[str]) -> str:
    flags = ""
    while words and re.fullmatch(r"-[neE]+", words[0]):
        flags += words.pop(0)
    text = " ".join(words) + "\n" * ("n" not in flags)
    return _unescaped(text) if "e" in flags else text


def _formatted(words: list[str]) -> str | None:
    """As `printf` does, it repeats the format until the values run out."""
    template, *values = words or [""]
    pieces = re.split(r"%[-\d.]*[sbdq]", _unescaped(template))
    if len(template) * len(values) > _MOST_EXPANDED:
        return None
    rest, printed = iter(values), list[str]()
    for _ in range(0, len(values), len(pieces) - 1) if values and len(pieces) > 1 else [0]:
        printed += [pieces[0], *(next(rest, "") + piece for piece in pieces[1:])]
    return "".join(printed)
