"""A check's answer as findings: how each reads, and which of them fail a gate."""

import shlex
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ..formats.output.summaries import bracketed, excerpt, gist, standing, whole
from ..formats.output.terminal import plain
from .checking import objections

Json = dict[str, Any]

_NAMED_FILES = 5


class Finding(NamedTuple):
    kind: str  # rejected, conflict, governed, renamed or similar
    key: str
    lines: list[str]
    path: str = ""
    line: int = 0


def stale_entries(answer: Json, renames: dict[str, str]) -> list[Json]:
    """The decisions that governed a file by its old name and not by its new one, each with its remedy."""
    found: list[Json] = []
    for row in answer["governing"]:
        matched = set(row["matched_files"])
        if lost := {old: new for old, new in renames.items() if old in matched and new not in matched}:
            found.append({"memory_key": row["memory_key"], "renames": lost, "command": _amend(row, lost)})
    return found


def _amend(row: Json, lost: dict[str, str]) -> str:
    kept = [entry for entry in row["files"] if entry.removeprefix("./") not in lost]
    # A bare name would stand for that name in every folder.
    added = [new if "/" in new else f"./{new}" for new in lost.values()]
    flags = [word for entry in (*kept, *added) for word in ("--file", entry)]
    flags += ["--namespace", row["namespace"]] if row.get("namespace") else []
    return shlex.join(["decisis", "amend", row["memory_key"], *flags])


def findings(answer: Json) -> list[Finding]:
    found = [*map(_objection, objections(answer)), *map(_governed, answer["governing"]), *_renamed(answer)]
    shown = {finding.key for finding in found}
    for row in answer["similar"]:
        if row["memory_key"] not in shown:
            found.append(Finding("similar", row["memory_key"], [f"{_named(row)} is similar", *gist(row)]))
    return found


def is_acknowledged(key: str, acknowledged: Collection[str]) -> bool:
    return key.removeprefix("decision:") in acknowledged


def _named(row: Json) -> str:
    return whole(row["memory_key"]) + bracketed(standing(row) + ["in doubt"] * bool(row.get("in_doubt")))


def _objection(row: Json) -> Finding:
    verb = "rejected this before" if row["kind"] == "rejected" else "conflicts with this"
    place = f"{whole(row['path'])}:{row['line']}: " if "path" in row else ""
    parts = {"Added": row.get("text", ""), "Decided": row["outcome"], "Because": row["reasoning"]}
    lines = [f"{place}{whole(row['memory_key'])} {verb}: {excerpt(row['words'], 200)}"]
    lines += [
        f"  {label + ':':<10}{excerpt(text, 600 if label == 'Because' else 200)}"
        for label, text in parts.items()
        if text
    ]
    return Finding(row["kind"], row["memory_key"], lines, row.get("path", ""), row.get("line", 0))


def _governed(row: Json) -> Finding:
    files, unnamed = row["matched_files"][:_NAMED_FILES], row["matched_files"][_NAMED_FILES:]
    named = ", ".join(map(whole, files)) + (f" and {len(unnamed):,} more" if unnamed else "")
    return Finding("governed", row["memory_key"], [f"{_named(row)} governs {named}", *gist(row)], files[0])


def _renamed(answer: Json) -> Iterator[Finding]:
    for row in answer["renamed"]:
        moves = [f"{whole(old)} was renamed to {whole(new)}" for old, new in row["renames"].items()]
        remedy = [f"  {whole(row['memory_key'])} does not govern the new name. Run:", f"  {whole(row['command'])}"]
        yield Finding("renamed", row["memory_key"], moves + remedy, next(iter(row["renames"].values())))


def annotation(level: str, title: str, message: str, path: str = "", line: int = 0) -> str:
    """A GitHub Actions workflow command, escaped so that no stored text can start another."""

    def escaped(text: str, more: str = "") -> str:
        return "".join(f"%{ord(it):02X}" if it in "%\r\n" + more else it for it in plain(text))

    properties = {"file": path, "line": str(line or ""), "title": title}
    named = ",".join(f"{name}={escaped(value, ':,')}" for name, value in properties.items() if value)
    return f"::{level} {named}::{escaped(message)}"
