"""What a host's tool is about to do: the files that it reads, the text that it leaves in each, and its commands."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from ...checks.shell import Command, parse
from ..changes import LARGEST_FILE, text_of

Json = dict[str, Any]

# VS Code runs a hook for every tool, whatever its matcher says.
_EDITS = re.compile("write|edit|replace|patch|insert|^create$|create_?file|delete", re.IGNORECASE)
_RUNS = re.compile("bash|shell|terminal|exec_command|^monitor$", re.IGNORECASE)
_READS = re.compile("^(read|view)(_?(many_)?files?)?$", re.IGNORECASE)
_SHOWS_A_FILE = ("cat", "head", "tail", "less", "bat", "nl", "sed")
_PATHS = ("file_path", "filePath", "notebook_path", "absolute_path", "path")
_WHOLE_TEXTS = ("content", "contents", "file_text")
_NEW_TEXTS = ("new_string", "newString", "new_str", "new_source", "code", "newCode")
_OLD_TEXTS = ("old_string", "oldString", "old_str")
_PATCHED_FILE = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)")


@dataclass(slots=True)
class ToolUse:
    """Every path is absolute."""

    folder: Path
    has_run: bool  # the disk then holds the result, and no longer what was there
    touched: list[Path] = field(default_factory=list[Path])  # read, or changed in a way that cannot be told
    texts: dict[Path, tuple[str, str]] = field(default_factory=dict[Path, tuple[str, str]])  # before and after
    commands: list[tuple[Path, Command]] = field(default_factory=list[tuple[Path, Command]])  # each with its folder
    line: str = ""

    def place(self, path: str) -> Path:
        return Path(os.path.normpath(self.folder / os.path.expanduser(path.replace("\0", ""))))  # noqa: PTH111

    def text_now(self, file: Path) -> str:
        if file not in self.texts:
            text = "" if self.has_run else _on_disk(file)
            self.texts[file] = text, text
        return self.texts[file][1]

    def write(self, file: Path, text: str) -> None:
        self.text_now(file)
        self.texts[file] = self.texts[file][0], text

    def replace(self, file: Path, old: str, new: str, everywhere: bool = False) -> None:
        text, old = self.text_now(file), old.replace("\r\n", "\n")
        if old and old in text:
            self.write(file, text.replace(old, new, -1 if everywhere else 1))
        else:  # its place is unknown, so it is taken to be the file's end
            self.texts[file] = f"{self.texts[file][0]}\n{old}", f"{text}\n{new}"


def read_tool(name: str, given: object, folder: Path, *, has_run: bool) -> ToolUse:
    use = ToolUse(folder, has_run)
    arguments = cast(Json, given) if isinstance(given, dict) else {"input": given}
    command = text_in(arguments, "command", "cmd", "input", "patch") or shlex.join(
        map(str, items_of(arguments.get("command")))
    )
    if "*** Begin Patch" in command and (_RUNS.search(name) or _EDITS.search(name)):
        _read_patch(use, command)
    elif name == "install_python_packages":
        _read_command(use, shlex.join(["pip", "install", *map(str, items_of(arguments.get("packageList")))]))
    elif _RUNS.search(name):
        use.folder = use.place(text_in(arguments, "workdir", "dir_path", "directory", "cwd"))
        _read_command(use, command)
    elif _EDITS.search(name):
        _read_edit(use, arguments, "")
    elif _READS.search(name):
        named = (text_in(arguments, *_PATHS), *items_of(arguments.get("paths")), *items_of(arguments.get("include")))
        use.touched += [use.place(it) for it in named if it and isinstance(it, str)]
    return use


def _read_command(use: ToolUse, line: str) -> None:
    script, use.line = parse(line), line
    use.commands = [(use.place(command.folder), command) for command in script.commands]
    for write in script.writes:
        file = use.place(write.path)
        if (text := write.applied_to(use.text_now(file))) is not None:
            use.write(file, text)
    for folder, command in use.commands:
        if command.words[0] in _SHOWS_A_FILE:
            use.touched += filter(os.path.isfile, (use.place(str(folder / word)) for word in command.words[1:20]))


def _read_edit(use: ToolUse, edit: Json, outer_path: str) -> None:
    path = text_in(edit, *_PATHS) or outer_path
    use.touched += [use.place(it) for it in (path, *items_of(edit.get("files"))) if it and isinstance(it, str)]
    if path and (whole := text_in(edit, *_WHOLE_TEXTS)):
        use.write(use.place(path), whole)
    elif path and (text_in(edit, *_NEW_TEXTS) or text_in(edit, *_OLD_TEXTS)):
        everywhere = bool(edit.get("replace_all") or edit.get("allow_multiple"))
        use.replace(use.place(path), text_in(edit, *_OLD_TEXTS), text_in(edit, *_NEW_TEXTS), everywhere)
    for inner in (*items_of(edit.get("edits")), *items_of(edit.get("replacements"))):
        if isinstance(inner, dict):
            _read_edit(use, cast(Json, inner), path)


def _read_patch(use: ToolUse, patch: str) -> None:
    file: Path | None = None
    for hunk in re.split(r"(?m)^(?=@@|\*\*\* )", patch):
        first, *lines = hunk.removesuffix("\n").split("\n")
        if header := _PATCHED_FILE.fullmatch(first.strip()):
            moved, file = file if header[1] == "Move to" else None, use.place(header[2].strip())
            use.touched.append(file)
            if moved:
                use.texts[file] = use.text_now(moved), use.text_now(moved)
        if file and lines and first.strip() != "*** End Patch":
            old, new = ("\n".join(it[1:] for it in lines if not it.startswith(sign)) for sign in "+-")
            use.replace(file, old, new)


def _on_disk(file: Path) -> str:
    try:
        is_readable = file.is_file() and file.stat().st_size <= LARGEST_FILE
        return (text_of(file.read_bytes()) or "").replace("\r\n", "\n") if is_readable else ""
    except (OSError, ValueError):
        return ""


def text_in(fields: Json, *names: str) -> str:
    return next((value for name in names if isinstance(value := fields.get(name), str) and value), "")


def items_of(value: object) -> Iterator[object]:
    return iter(cast(list[object], value) if isinstance(value, list) else ())
