"""What a check is about, read from Git: each changed file, with its whole text before and after."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ..checks.actions import is_manifest
from ..checks.changes import Change
from .config import WrongCall, within
from .git import answer_of, as_name, contents, git, names_in

_UNTRACKED = ("--others", "--exclude-standard")
_ACK = re.compile(r"^[ \t]*Decision-Ack[ \t]*:(.*)", re.IGNORECASE | re.MULTILINE)
# Lock files list what dependencies need in turn, which nobody chose. The rest are built from other files.
_GENERATED = re.compile(r"([.-]lock(\.json|\.yaml|file)?|(^|/)go\.sum|\.min\.(js|css)|\.map|\.svg)$")
_RAW = ("--raw", "-z", "--no-abbrev", "--find-renames")
_NO_OBJECT = re.compile("0+")
_RECENT_COMMITS, _MOST_RECENT_FILES = 20, 300
LARGEST_FILE = 16 << 20


def ledger_path(root: Path, given: str) -> str | None:
    """None for a path outside the repository, and for the root itself."""
    inside = None if "\0" in given else within(root, given)
    return None if inside in (None, root) else as_name(os.fsencode(inside.relative_to(root).as_posix()))


def named_files(root: Path, paths: tuple[str, ...], unread: "list[Unread]") -> Iterator[str]:
    """A file need not exist yet. A folder stands for itself and for the files in it."""
    for given in filter(None, paths):
        inside = within(root, given)
        if inside is None:
            unread.append(Unread(given, f"it is outside {root}"))
            continue
        relative = inside.relative_to(root).as_posix()
        if inside != root:
            yield as_name(os.fsencode(relative))
        if not os.path.isdir(inside):  # noqa: PTH112 - it takes a name that is too long, as Path does not
            continue
        if (root / ".git").exists():
            yield from names_in(git(root, "ls-files", "-z", "--cached", *_UNTRACKED, "--", relative))
        else:
            files = (file for file in inside.rglob("*") if file.is_file())
            yield from (as_name(os.fsencode(file.relative_to(root).as_posix())) for file in files)


def repository_name(root: Path) -> str:
    """That of its origin, which every clone and worktree shares, or else its folder's."""
    try:
        origin = as_name(git(root, "config", "--local", "remote.origin.url")).strip()
    except WrongCall:
        origin = ""
    named = re.search(r"[/:]([\w.-]+?)(?:\.git)?/*$", origin)
    return named[1] if named and named[1].strip(".") else as_name(os.fsencode(root.name)) or "local"


def recent_files(root: Path) -> list[str]:
    """What is being worked on: the uncommitted changes, then the latest commits' files."""
    found: list[str] = []
    with suppress(WrongCall):  # there may be no repository, or no commit yet
        found += names_in(git(root, "ls-files", "-z", *_UNTRACKED))[: _MOST_RECENT_FILES // 3]
        found += names_in(git(root, "diff", "--name-only", "-z", "HEAD", "--"))
        found += names_in(git(root, "log", f"-{_RECENT_COMMITS}", "--name-only", "-z", "--format=", "--no-renames"))
    return [name for name in dict.fromkeys(found) if name.strip()][:_MOST_RECENT_FILES]


class Unread(NamedTuple):
    """A file whose text could not be checked."""

    path: str
    cause: str


class Diff:
    """A range of changes, as the arguments of `git diff` that give it."""

    def __init__(self, root: Path, base: str, *arguments: str) -> None:
        self._root, self.base = root, base
        self._entries = _entries(git(root, "diff", *_RAW, *arguments, "--").split(b"\0"))
        self.unread: list[Unread] = []

    def files(self) -> list[str]:
        """A rename gives both of its names."""
        return [as_name(name) for entry in self._entries for name in (entry.old_path, entry.path)]

    def renames(self) -> dict[str, str]:
        return {as_name(it.old_path): as_name(it.path) for it in self._entries if it.old_path != it.path}

    def changes(self) -> list[Change]:
        """Each file is read whole, so no attribute or setting of Git can hide its text."""
        return list(_changes(self._root, self._entries, self.unread))

    def acknowledged(self) -> set[str]:
        return set()


def being_committed(root: Path) -> Diff:
    """What is staged, or the commits that pre-commit names when it runs at a push or with --from-ref."""
    first, last = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    if first and last:
        return Diff(root, answer_of(root, "merge-base", "--", first, last), "--end-of-options", f"{first}...{last}")
    return Diff(root, answer_of(root, "rev-parse", "-q", "--verify", "HEAD"), "--cached")


class Branch(Diff):
    """What differs from the merge base with `ref`, committed or not."""

    def __init__(self, root: Path, ref: str) -> None:
        if not ref or ref.startswith("-"):
            raise WrongCall(f"--diff takes a branch, a tag or a commit, and {ref!r} is none of them")
        try:
            base = git(root, "merge-base", ref, "HEAD").decode().strip()
        except WrongCall as error:
            raise WrongCall(
                f"there is no merge base with {ref!r}; check the name, and fetch its history if the clone is "
                f"shallow. {error.message}"
            ) from None
        super().__init__(root, base, base)
        self._entries += _on_disk(root, *_UNTRACKED)

    def acknowledged(self) -> set[str]:
        """The keys in Decision-Ack lines. A squash leaves them in the middle of a message, so any line counts."""
        messages = as_name(git(self._root, "log", "--format=%B", f"{self.base}..HEAD", "--"))
        values = [value.strip() for value in _ACK.findall(messages)]
        keys = {key for value in values for key in (value, *map(str.strip, value.split(",")), *value.split()[:1])}
        return {key.removeprefix("decision:") for key in keys if key}


def whole_tree(root: Path, unread: list[Unread] | None = None) -> Iterator[Change]:
    """Every file, as if it were new."""
    return _changes(root, _on_disk(root, "--cached", *_UNTRACKED), [] if unread is None else unread)


def changes_in(root: Path, commits: Sequence[str]) -> Iterator[list[Change]]:
    for commit in commits:
        fields = git(root, "diff-tree", "-r", "--root", "--no-commit-id", *_RAW, commit).split(b"\0")
        yield list(_changes(root, _entries(fields), []))


def text_of(content: bytes) -> str | None:
    """None for what is no text."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell's `>` writes
        return content.decode("utf-16", "replace")
    text = content.decode("utf-8-sig", "replace")
    # Git takes any file with a NUL for binary, so one in a comment would hide a source file.
    return None if "\0" in text and "\ufffd" in text else text.replace("\0", "")


class _Entry(NamedTuple):
    old_path: bytes
    path: bytes
    before: str  # an object; empty if there was no such file
    after: str | None  # None if it is to be read from the disk


def _entries(fields: list[bytes]) -> list[_Entry]:
    found, rest = list[_Entry](), iter(fields)
    for header in takewhile(bool, rest):
        old_mode, mode, before, after, status = header.decode().lstrip(":").split()
        old_path = next(rest)
        path = next(rest) if status[0] in "RC" else old_path
        new = "" if not mode.startswith("100") else None if _NO_OBJECT.fullmatch(after) else after
        found.append(_Entry(old_path, path, before if old_mode.startswith("100") else "", new))
    return found


def _on_disk(root: Path, *which: str) -> list[_Entry]:
    names = git(root, "ls-files", "-z", "--deduplicate", *which).split(b"\0")
    return [_Entry(name, name, "", None) for name in names if name]


def _changes(root: Path, entries: list[_Entry], unread: list[Unread]) -> Iterator[Change]:
    due = [it for it in entries if it.after != "" and not _GENERATED.search(as_name(it.path))]
    for start in range(0, len(due), 200):
        names = list({name for it in due[start : start + 200] for name in (it.before, it.after) if name})
        stored = dict(zip(names, contents(root, names), strict=True)) if names else {}
        for entry in due[start : start + 200]:
            path, file = as_name(entry.path), root / os.fsdecode(entry.path)
            if entry.after is None and (file.is_symlink() or not file.is_file()):
                continue
            content = stored[entry.after] if entry.after else _opening(file)
            after = None if content is None else text_of(content)
            if content is None or (after is not None and len(content) > LARGEST_FILE):
                unread.append(Unread(path, "it is missing from the clone, or is larger than 16 MiB"))
            elif after is not None:
                yield Change(path, text_of(stored.get(entry.before) or b"") or "", after, as_name(entry.old_path))
            elif is_manifest(path):
                unread.append(Unread(path, "it holds NUL bytes; save it as UTF-8"))


def _opening(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.read(LARGEST_FILE + 1)
