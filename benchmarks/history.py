"""Whether the hook names the right decision on a real repository, judged by what its authors' commits cite.

Decisis is set up at the commit by which half of the citing commits had been made. It is then shown each later change
as one session's edits, without the lines that cite an ADR.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from benchmarks.harness import Postgres, report
from benchmarks.repository import git

_CITED = re.compile(r"\b(?:ADR|ARCH)[ _-]?(\d{1,5})\b", re.I)
_NUMBER = re.compile(r"[A-Za-z]*[_-]?(\d+)[_-]")
_PROSE_AND_DATA = (".md", ".mdx", ".rst", ".txt", ".json", ".jsonl", ".lock", ".svg", ".snap", ".sum")
_MOST_CHANGES, _MOST_FILES, _MOST_LINES, _MOST_CITED = 60, 6, 200, 3


class Change(NamedTuple):
    cited: set[int]
    added: dict[str, str]  # by path


def _citing(clone: Path, revisions: str) -> list[tuple[str, set[int]]]:
    """The newest first."""
    commits = (
        it.split("\n", 1)
        for it in git(clone, "log", "-z", "--no-merges", "--format=%H%n%B", revisions).split("\0")
        if it
    )
    return [(name, cited) for name, message in commits if (cited := set(map(int, _CITED.findall(message))))]


def _changes(clone: Path, base: str, known: set[int]) -> Iterator[Change]:
    for commit, cited in _citing(clone, f"{base}..HEAD"):
        touched = git(
            clone, "diff-tree", "-r", "--name-only", "--no-commit-id", "--diff-filter=AM", commit
        ).splitlines()
        code = [it for it in touched if not it.endswith(_PROSE_AND_DATA) and not it.startswith(("doc/", "docs/"))]
        if cited <= known and len(cited) <= _MOST_CITED and len(code) <= _MOST_FILES:
            added = {path: text for path in code if (text := _added(clone, commit, path)).strip()}
            yield from [Change(cited, added)] * bool(added)


def _added(clone: Path, commit: str, path: str) -> str:
    lines = git(clone, "diff-tree", "-p", "-U0", commit, "--", path).partition("\n@@")[2].split("\n")
    return "\n".join([it[1:] for it in lines if it.startswith("+") and not _CITED.search(it)][:_MOST_LINES])


def replay(postgres: Postgres, clone: Path, folder: str) -> None:
    citing = _citing(clone, "HEAD")
    midway = (
        git(clone, "log", "-1", "--format=%cI", citing[len(citing) // 2][0]).strip()
        if citing
        else sys.exit("No commit cites an ADR.")
    )
    base = git(clone, "log", "-1", "--first-parent", "--format=%H", f"--until={midway}").strip()
    files = map(PurePosixPath, git(clone, "ls-tree", "--name-only", base, f"{folder}/").splitlines())
    names = {int(found[1]): it.stem.casefold() for it in files if (found := _NUMBER.match(it.name))}
    changes = list(_changes(clone, base, set(names)))
    changes = changes[:: len(changes) // _MOST_CHANGES + 1] or sys.exit(
        "No later commit changes code and cites an ADR."
    )
    heard, times = _heard(postgres, clone, base, folder, changes)

    named = [{number for number, name in names.items() if name in text.casefold()} for text in heard]
    found = statistics.mean(bool(it & change.cited) for it, change in zip(named, changes, strict=True))
    work = f"{len(changes)} changes, {len(names)} ADRs"
    report(f"{work}: a cited ADR was named", f"{found:.0%}", "55%", found >= 0.55)
    for what, figure, most in (
        ("ADRs named a change", statistics.mean(map(len, named)), 3.5),
        ("characters a change", statistics.mean(map(len, heard)), 2_000),
        ("percent of changes stopped", 100 * statistics.mean('"deny"' in text for text in heard), 2),
        ("milliseconds an edit, at the median", 1000 * statistics.median(times), 150),
    ):
        report(f"{work}: {what}", f"{figure:,.1f}", f"{most:,}", figure <= most)


def _heard(
    postgres: Postgres, clone: Path, base: str, folder: str, changes: list[Change]
) -> tuple[list[str], list[float]]:
    """What the hook said to each change, and the seconds that each edit took."""
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        tree, times = Path(home, "tree"), list[float]()
        git(Path(home), "clone", "--shared", "--no-checkout", str(clone), "tree")
        for command in (("remote", "remove", "origin"), ("reset", base), ("checkout-index", "--all")):
            git(tree, *command)
        (tree / ".decisis.toml").write_text(f"[adr]\nfolders = [{json.dumps(folder)}]\n")
        variables = os.environ | {"XDG_RUNTIME_DIR": home, "DECISIS_DATABASE_URL": postgres.fresh("scratch").url}

        def decisis(*arguments: str, given: str = "") -> str:
            command = [str(Path(sys.executable).with_name("decisis")), *arguments]
            return subprocess.run(command, input=given, cwd=tree, env=variables, capture_output=True, text=True).stdout

        def edit(session: int, path: str, text: str) -> str:
            tool = {"tool_name": "Edit", "tool_input": {"file_path": str(tree / path), "new_string": text}}
            event = {"hook_event_name": "PreToolUse", "session_id": str(session), "cwd": str(tree)} | tool
            started, said = time.perf_counter(), decisis("hook", given=json.dumps(event))
            times.append(time.perf_counter() - started)
            return said

        decisis("sync")
        try:
            return ["".join(edit(n, *it) for it in change.added.items()) for n, change in enumerate(changes)], times
        finally:
            decisis("hook", "--stop")
