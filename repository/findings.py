"""A check's answer as findings, and how each reads: in a terminal, as an annotation, and in a step's summary."""

import html
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..formats.output.summaries import bracketed, excerpt, gist, standing, whole
from ..formats.output.terminal import plain

Json = dict[str, Any]

_NAMED_FILES = 5
_VERBS = {"rule": "has a rule against this", "rejected": "rejected this before", "conflict": "conflicts with this"}
_CHANGES = {"added": "adds", "changed": "changes", "retired": "retires"}


class Finding(NamedTuple):
    kind: str  # rule, rejected, conflict, governed, renamed, bears, similar or change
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
    exact = {(row["memory_key"], row["words"]) for row in answer["broken"]}
    against = [
        *answer["broken"],
        *(it for it in answer["goes_against"] if (it["memory_key"], it["words"]) not in exact),
    ]
    found = [*map(_objection, against), *map(_governed, answer["governing"]), *_renamed(answer)]
    for row in (*answer["bears_on"], *answer["similar"]):
        if all(row["memory_key"] != finding.key for finding in found):
            found.append(_bearing(row) if "why" in row and "passage" in row else _similar(row))
    changes = answer.get("decisions", {})
    said = (
        (key, f"This change {verb} {whole(key)}") for name, verb in _CHANGES.items() for key in changes.get(name, ())
    )
    return found + [Finding("change", key, [line]) for key, line in said]


def _named(row: Json) -> str:
    return whole(row["memory_key"]) + bracketed(standing(row) + ["in doubt"] * bool(row.get("in_doubt")))


def _labelled(parts: dict[str, str]) -> list[str]:
    return [
        f"  {label + ':':<10}{excerpt(it, 600 if label == 'Because' else 240)}" for label, it in parts.items() if it
    ]


def _objection(row: Json) -> Finding:
    path, line = row.get("path", ""), row.get("line", 0)
    place = f"{whole(path)}:{line}: " if path else ""
    parts = {
        "Added": path and row["text"],
        "Says": row.get("message", ""),
        "Decided": row["outcome"],
        "Because": row["reasoning"],
    }
    lines = [f"{place}{whole(row['memory_key'])} {_VERBS[row['kind']]}: {excerpt(row['words'], 200)}"]
    return Finding(row["kind"], row["memory_key"], lines + _labelled(parts), path, line)


def _governed(row: Json) -> Finding:
    files, unnamed = row["matched_files"][:_NAMED_FILES], row["matched_files"][_NAMED_FILES:]
    named = ", ".join(map(whole, files)) + (f" and {len(unnamed):,} more" if unnamed else "")
    return Finding("governed", row["memory_key"], [f"{_named(row)} governs {named}", *gist(row)], files[0])


def _bearing(row: Json) -> Finding:
    lines = _labelled({"Title": row["title"], "Says": row["passage"], "Why": row["why"]})
    return Finding("bears", row["memory_key"], [f"{whole(row['memory_key'])} may bear on this", *lines], row["path"])


def _similar(row: Json) -> Finding:
    return Finding("similar", row["memory_key"], [f"{_named(row)} is similar", *gist(row)])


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


def step_summary(by_level: dict[str, list[str]]) -> str:
    """GitHub shows only ten annotations of a level, and takes a summary of up to 1 MiB."""
    titles = {"error": "Failing", "warning": "To look at", "notice": "For information"}
    parts = ["## Decisis"]
    for level, title in titles.items():
        if texts := by_level.get(level):
            parts += [f"### {title} ({len(texts):,})", *(f"<pre>{html.escape(text)}</pre>" for text in texts[:150])]
            parts += [f"The step's log has {len(texts) - 150:,} more."] * (len(texts) > 150)
    return "\n\n".join(parts if by_level else [*parts, "No decision bears on this change."]) + "\n"
