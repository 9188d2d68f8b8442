"""What a check is about, read from Git: files as paths from the repository's root, and the lines added to them."""

import codecs
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..formats.output.terminal import note
from .config import WrongCall, within

_UNTRACKED = ("--others", "--exclude-standard")
# A user's Git settings must not change the patch that is read here.
_PLAIN_PATCH = (
    *("--unified=0", "--inter-hunk-context=0", "--no-color", "--no-ext-diff", "--no-textconv"),
    *("--src-prefix=a/", "--dst-prefix=b/", "--find-renames", "--ignore-cr-at-eol", "--submodule=short"),
)
_HUNK = re.compile(rb"@@ -\S+ \+(\d+)")
_ACK = re.compile(r"^[ \t]*Decision-Ack[ \t]*:(.*)", re.IGNORECASE | re.MULTILINE)
# Lock files list what dependencies need in turn, which nobody chose. The rest are built from other files.
_GENERATED = re.compile(r"([.-]lock(\.json|\.yaml|file)?|(^|/)go\.sum|\.min\.(js|css)|\.map|\.svg)$")
_RECENT_COMMITS, _MOST_RECENT_FILES = 20, 300


class Line(NamedTuple):
    path: str
    number: int
    text: str


def ledger_path(root: Path, given: str) -> str | None:
    """None for a path outside the repository, and for the root itself."""
    inside = None if "\0" in given else within(root, given)
    return None if inside in (None, root) else _text(os.fsencode(inside.relative_to(root).as_posix()))


def named_files(root: Path, paths: tuple[str, ...]) -> Iterator[str]:
    """A file need not exist yet. A folder stands for itself and for the files in it."""
    for given in filter(None, paths):
        inside = within(root, given)
        if inside is None:
            note(f"warning: {given} is outside {root}, so it is not checked")
            continue
        relative = inside.relative_to(root).as_posix()
        if inside != root:
            yield _text(os.fsencode(relative))
        if not os.path.isdir(inside):  # noqa: PTH112 - it takes a name that is too long, as Path does not
            continue
        if (root / ".git").exists():
            yield from _names(_git(root, "ls-files", "-z", "--cached", *_UNTRACKED, "--", relative))
        else:
            files = (file for file in inside.rglob("*") if file.is_file())
            yield from (_text(os.fsencode(file.relative_to(root).as_posix())) for file in files)


def repository_name(root: Path) -> str:
    """That of its origin, which every clone and worktree shares, or else its folder's."""
    try:
        origin = _text(_git(root, "config", "--local", "remote.origin.url")).strip()
    except WrongCall:
        origin = ""
    named = re.search(r"[/:]([\w.-]+?)(?:\.git)?/*$", origin)
    return named[1] if named and named[1].strip(".") else _text(os.fsencode(root.name)) or "local"


def recent_files(root: Path) -> list[str]:
    """What is being worked on: the uncommitted changes, then the latest commits' files."""
    found: list[str] = []
    with suppress(WrongCall):  # there may be no repository, or no commit yet
        found += _names(_git(root, "ls-files", "-z", *_UNTRACKED))[: _MOST_RECENT_FILES // 3]
        found += _names(_git(root, "diff", "--name-only", "-z", "HEAD", "--"))
        found += _names(_git(root, "log", f"-{_RECENT_COMMITS}", "--name-only", "-z", "--format=", "--no-renames"))
    return [name for name in dict.fromkeys(found) if name.strip()][:_MOST_RECENT_FILES]


class Diff:
    """A range of changes, as the arguments of `git diff` that give it."""

    def __init__(self, root: Path, *arguments: str) -> None:
        self._root, self._arguments = root, arguments

    def removed_files(self) -> list[str]:
        """The names that it takes away, by deleting or by renaming."""
        return _names(self._diff("--name-only", "-z", "--no-renames", "--diff-filter=D"))

    def renames(self) -> dict[str, str]:
        fields = _names(self._diff("--name-status", "-z", "--find-renames", "--diff-filter=R"))
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def _diff(self, *flags: str) -> bytes:
        return _git(self._root, "diff", *flags, *self._arguments, "--")


def being_committed(root: Path) -> Diff:
    """What is staged, or the commits that pre-commit names when it runs at a push or with --from-ref."""
    first, last = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    return Diff(root, "--end-of-options", f"{first}...{last}") if first and last else Diff(root, "--cached")


class Branch(Diff):
    """What differs from the merge base with `ref`, committed or not."""

    def __init__(self, root: Path, ref: str) -> None:
        if not ref or ref.startswith("-"):
            raise WrongCall(f"--diff takes a branch, a tag or a commit, and {ref!r} is none of them")
        try:
            self._base = _git(root, "merge-base", ref, "HEAD").decode().strip()
        except WrongCall as error:
            raise WrongCall(
                f"there is no merge base with {ref!r}; check the name, and fetch its history if the clone is "
                f"shallow. {error.message}"
            ) from None
        super().__init__(root, self._base)
        self._untracked = _git(root, "ls-files", "-z", *_UNTRACKED)

    def files(self) -> list[str]:
        """A rename gives both of its names."""
        return _names(self._diff("--name-only", "-z", "--no-renames") + self._untracked)

    def added_lines(self) -> Iterator[Line]:
        lines = (line for source in (self._in_patch(), self._in_untracked()) for line in source)
        return (line for line in lines if line.text.strip() and not _GENERATED.search(line.path))

    def acknowledged(self) -> set[str]:
        """The keys in Decision-Ack lines. A squash leaves them in the middle of a message, so any line counts."""
        messages = _text(_git(self._root, "log", "--format=%B", f"{self._base}..HEAD", "--"))
        values = [value.strip() for value in _ACK.findall(messages)]
        keys = {key for value in values for key in (value, *map(str.strip, value.split(",")), *value.split()[:1])}
        return {key.removeprefix("decision:") for key in keys if key}

    def _in_patch(self) -> Iterator[Line]:
        path, number = "", 0  # the number is 0 among a file's headers
        for line in self._diff(*_PLAIN_PATCH).split(b"\n"):
            if line.startswith(b"diff --git "):
                number = 0
            elif hunk := _HUNK.match(line):
                number = int(hunk[1])
            elif number and line.startswith(b"+"):
                yield Line(path, number, _line_text(line[1:]))
                number += 1
            elif line.startswith(b"+++ "):
                path = _unquoted(line[4:].removesuffix(b"\t")).removeprefix("b/")

    def _in_untracked(self) -> Iterator[Line]:
        for name in filter(None, self._untracked.split(b"\0")):
            file = self._root / os.fsdecode(name)
            if file.is_symlink() or not file.is_file():
                continue
            with file.open("rb") as content:
                if b"\0" not in content.read(8000):  # Git's own test for text
                    content.seek(0)
                    yield from (Line(_text(name), at, _line_text(line)) for at, line in enumerate(content, 1))


def _git(root: Path, *arguments: str) -> bytes:
    try:
        command = ["git", "--literal-pathspecs", "--no-optional-locks", *arguments]
        done = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise WrongCall(f"git could not be run ({error.strerror}); install it, or name the files") from None
    if done.returncode:
        raise WrongCall(f"git {arguments[0]} failed: {_text(done.stderr).strip() or 'it found nothing'}")
    return done.stdout


def _unquoted(name: bytes) -> str:
    """A patch quotes an unusual name as C would."""
    return _text(codecs.decode(name[1:-1], "unicode_escape").encode("latin-1") if name.startswith(b'"') else name)


def _line_text(line: bytes) -> str:
    return line.decode("utf-8-sig", errors="replace").rstrip("\r\n")


def _names(listing: bytes) -> list[str]:
    return [_text(name) for name in listing.split(b"\0") if name]


def _text(name: bytes) -> str:
    """A name that is not UTF-8 can still be matched by its folder or by a glob."""
    return name.decode(errors="replace")
