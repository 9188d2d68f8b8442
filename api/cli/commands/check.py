"""check. It may run before every edit, so against a server it loads neither pydantic nor rich."""

from collections.abc import Iterator

import click

from ....contract import limits
from ....domain.errors import Unavailable
from ..answers import Json, present, warn_if_truncated
from ..changes import changed_files, named_files, removed_files
from ..connection import Connection
from ..summaries import bracketed, excerpt, gist, standing, whole
from ..target import Target, with_target
from ..terminal import say

_NAMED_FILES = 5
_CHARACTERS_A_CALL = limits.BODY // 8  # as JSON, a character takes up to six bytes


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--diff", "ref", metavar="REF", help="Check what has changed since the merge base with REF.")
@click.option("--staged-removals", is_flag=True, help="Check the files that are staged to be deleted or renamed.")
@click.option("--action", help="What is about to be done.")
@click.option("--fail", is_flag=True, help="Exit with 1 if a decision governs a file or rejected the action.")
@click.option("--repo", help="The repository that the files are in. Defaults to that of .decisis.toml.")
@click.option("--as-of", help="Answer as the ledger stood at this position or time.")
@with_target
def check(
    target: Target,
    paths: tuple[str, ...],
    ref: str | None,
    staged_removals: bool,
    action: str | None,
    fail: bool,
    repo: str | None,
    as_of: str | None,
) -> None:
    """Show the decisions that govern files, or that rejected an action.

    It prints nothing when nothing applies.
    """
    if not (paths or staged_removals) and ref is None and action is None:
        raise click.UsageError("give a PATH, --diff or --action")
    root = target.repository.root
    files = [*named_files(root, paths), *([] if ref is None else changed_files(root, ref))]
    files += removed_files(root) if staged_removals else []
    files = [file for file in dict.fromkeys(files) if file.strip()]
    fields = {"repo": target.repository.repo if repo is None else repo, "as_of": as_of}
    if not (files or action or target.as_json):
        return
    with target.connect() as connection:
        answer = _ask(connection, files, action, fields)
    present(target, answer, _draw)
    if fail and (answer["governing"] or answer["rejected_before"]):
        raise click.exceptions.Exit(1)
    if fail and answer["stale"]:
        raise Unavailable("the views are behind, so a recent decision may have been missed; try again shortly")


def _portions(files: list[str]) -> Iterator[list[str]]:
    portion: list[str] = []
    size = 0
    for file in files:
        if len(portion) == limits.LIST or size > _CHARACTERS_A_CALL:
            yield portion
            portion, size = [], 0
        portion.append(file)
        size += len(file)
    yield portion


def _ask(connection: Connection, files: list[str], action: str | None, fields: Json) -> Json:
    first, *rest = _portions(files)
    answer = connection.call("decision.check", files=first, action=action, **fields)
    governing = {row["memory_key"]: row for row in answer["governing"]}
    for portion in rest:
        more = connection.call("decision.check", files=portion, **fields)
        for row in more["governing"]:
            if (known := governing.setdefault(row["memory_key"], row)) is not row:
                known["matched_files"] += row["matched_files"]
        answer["warnings"] += [warning for warning in more["warnings"] if warning not in answer["warnings"]]
        for flag in ("truncated", "stale"):
            answer[flag] |= more[flag]
    return answer | {"governing": list(governing.values())}


def _draw(answer: Json) -> None:
    blocks: list[list[str]] = []
    for row in answer["rejected_before"]:
        blocks.append(
            [
                f"{whole(row['memory_key'])} rejected this before: {excerpt(row['alternative'], 200)}",
                f"  Decided:  {excerpt(row['outcome'], 200)}",
                f"  Because:  {excerpt(row['reasoning'], 600)}",
            ]
        )
    for row in answer["governing"]:
        files, unnamed = row["matched_files"][:_NAMED_FILES], row["matched_files"][_NAMED_FILES:]
        named = ", ".join(map(whole, files)) + (f" and {len(unnamed):,} more" if unnamed else "")
        blocks.append([f"{whole(row['memory_key'])}{bracketed(standing(row))} governs {named}", *gist(row)])
    shown = {row["memory_key"] for row in answer["rejected_before"] + answer["governing"]}
    for row in answer["similar"]:
        if row["memory_key"] not in shown:
            blocks.append([f"{whole(row['memory_key'])}{bracketed(standing(row))} is similar", *gist(row)])
    if blocks:
        say("\n\n".join(map("\n".join, blocks)))
    warn_if_truncated(answer, "check fewer files at a time")
