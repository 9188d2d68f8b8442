"""Asking Git."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .config import WrongCall

_USUAL_BRANCHES = ("main", "master", "trunk", "develop")


def git(root: Path, *arguments: str, given: bytes = b"", seconds: float | None = None) -> bytes:
    command = ["git", "--literal-pathspecs", "--no-optional-locks", "-c", "core.quotePath=off", *arguments]
    try:
        done = subprocess.run(command, cwd=root, input=given, capture_output=True, timeout=seconds)
    except OSError as error:
        raise WrongCall(f"git could not be run ({error.strerror}); install it, or name the files") from None
    except subprocess.TimeoutExpired:
        raise WrongCall(f"git {arguments[0]} took more than {seconds} s") from None
    if done.returncode:
        raise WrongCall(f"git {arguments[0]} failed: {as_name(done.stderr).strip() or 'it found nothing'}")
    return done.stdout


def answer_of(root: Path, *arguments: str, seconds: float | None = None) -> str:
    """Empty if Git has none, as for a branch that does not exist."""
    try:
        return as_name(git(root, *arguments, seconds=seconds)).strip() if (root / ".git").exists() else ""
    except WrongCall:
        return ""


def as_name(name: bytes) -> str:
    """A name that is not UTF-8 can still be matched by its folder or by a glob."""
    return name.decode(errors="replace")


def names_in(listing: bytes) -> list[str]:
    return [as_name(name) for name in listing.split(b"\0") if name]


def contents(root: Path, objects: Sequence[str]) -> Iterator[bytes | None]:
    """The bytes of each object; None for one that is no file, or that the clone lacks."""
    output, at = git(root, "cat-file", "--batch", given="".join(f"{it}\n" for it in objects).encode()), 0
    for _ in objects:
        end = output.index(b"\n", at)
        *_, kind, size = output[at:end].split()
        at = end + 1 + (int(size) + 1 if size.isdigit() else 0)
        yield output[end + 1 : at - 1] if kind == b"blob" else None


def files_at(root: Path, commit: str) -> dict[str, str]:
    """Each regular file of a commit, with its object."""
    entries = (entry.split(b"\t", 1) for entry in git(root, "ls-tree", "-r", "-z", commit).split(b"\0") if entry)
    return {os.fsdecode(path): said.split()[2].decode() for said, path in entries if said.startswith(b"100")}


def read_at(root: Path, files: Mapping[str, str]) -> dict[str, bytes | None]:
    return dict(zip(files, contents(root, list(files.values())), strict=True))


class Branches:
    """Which branch is checked out, and which is the one that the team's decisions are on."""

    def __init__(self, root: Path, stated_default: str = "") -> None:
        self._root = root
        self.current = answer_of(root, "symbolic-ref", "-q", "--short", "HEAD")
        listed = answer_of(
            root, "for-each-ref", "--format=%(refname) %(objectname) %(symref)", "refs/heads", "refs/remotes/origin"
        )
        self._tips = {name: tip for name, tip, *_ in map(str.split, listed.splitlines())}
        self.local = {name.removeprefix("refs/heads/") for name in self._tips if name.startswith("refs/heads/")}
        origins = answer_of(root, "symbolic-ref", "-q", "refs/remotes/origin/HEAD").removeprefix("refs/remotes/origin/")
        usual = (it for it in _USUAL_BRANCHES if it in self.local or f"refs/remotes/origin/{it}" in self._tips)
        # A lone branch is the default, unless CI has checked out a pull request.
        is_alone = self.local <= {self.current} and not os.environ.get("GITHUB_HEAD_REF")
        self.default = stated_default or origins or next(usual, self.current if is_alone else "")
        self.pushed = self._tips.get(f"refs/remotes/origin/{self.default}", "")
        self.tip = self.pushed or self._tips.get(f"refs/heads/{self.default}", "")

    @property
    def is_on_default(self) -> bool:
        """CI often checks the branch's last commit out with no name. A folder without Git has only one branch."""
        if self.current or not self._tips:
            return self.current == self.default
        return answer_of(self._root, "rev-parse", "HEAD") == self.tip

    def fork_point(self) -> str:
        """The last commit that the checkout shares with the default branch; empty if none is known."""
        return answer_of(self._root, "merge-base", self.tip, "HEAD") if self.tip else ""

    def lacks_commits(self) -> bool:
        """Of origin's default branch. Origin itself is asked, since a CI job that is run again fetches nothing new."""
        listed = answer_of(self._root, "ls-remote", "origin", f"refs/heads/{self.default}", seconds=20)
        newest = listed.partition("\t")[0] or self.pushed
        return bool(newest) and answer_of(self._root, "merge-base", newest, "HEAD") != newest
