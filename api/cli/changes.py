"""The files that a check is about, as paths from the repository's root."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .repository import WrongCall, within
from .terminal import note

_UNTRACKED = ("--others", "--exclude-standard")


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


def changed_files(root: Path, ref: str) -> list[str]:
    """What differs from the merge base with `ref`, committed or not. A rename gives both of its names."""
    if not ref or ref.startswith("-"):
        raise WrongCall(f"--diff takes a branch, a tag or a commit, and {ref!r} is none of them")
    try:
        base = _git(root, "merge-base", ref, "HEAD").decode().strip()
    except WrongCall as error:
        raise WrongCall(
            f"there is no merge base with {ref!r}; check the name, and fetch its history if the clone is "
            f"shallow. {error.message}"
        ) from None
    changed = _git(root, "diff", "--name-only", "-z", "--no-renames", base, "--")
    return _names(changed + _git(root, "ls-files", "-z", *_UNTRACKED))


def removed_files(root: Path) -> list[str]:
    """The names that the next commit takes away, by deleting or by renaming."""
    return _names(_git(root, "diff", "--cached", "--name-only", "-z", "--no-renames", "--diff-filter=D", "--"))


def _git(root: Path, *arguments: str) -> bytes:
    try:
        done = subprocess.run(["git", "--literal-pathspecs", *arguments], cwd=root, capture_output=True)
    except OSError as error:
        raise WrongCall(f"git could not be run ({error.strerror}); install it, or name the files") from None
    if done.returncode:
        raise WrongCall(f"git {arguments[0]} failed: {_text(done.stderr).strip() or 'it found nothing'}")
    return done.stdout


def _names(listing: bytes) -> list[str]:
    return [_text(name) for name in listing.split(b"\0") if name]


def _text(name: bytes) -> str:
    """A name that is not UTF-8 can still be matched by its folder or by a glob."""
    return name.decode(errors="replace")
