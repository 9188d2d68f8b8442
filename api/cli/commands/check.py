"""check. It may run at every commit, so against a server it loads neither pydantic nor rich."""

from collections.abc import Collection
from dataclasses import replace
from itertools import islice

import click

from ....domain.errors import PayloadTooLarge, PreconditionFailed, Unavailable
from ....formats.output.rows import without_own_namespace
from ....formats.output.terminal import note, say
from ....repository.changes import Branch, being_committed, named_files
from ....repository.checking import ask_check
from ....repository.gate import Finding, annotation, findings, is_acknowledged, stale_entries
from ..answers import Json, present, warn_if_truncated
from ..target import Target, with_target

_MOST_LINES = 200_000


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--diff", "ref", metavar="REF", help="Check the files and lines changed since the merge base with REF.")
@click.option("--staged-removals", is_flag=True, help="Check the files that are staged to be deleted or renamed.")
@click.option("--action", help="What is about to be done.")
@click.option("--fail", is_flag=True, help="Exit with 1 if a decision governs a file or rejected the action.")
@click.option(
    "--fail-on",
    type=click.Choice(["rejected", "conflict", "governed", "renamed"]),
    multiple=True,
    help="Exit with 1 only for this kind of finding. May be repeated.",
)
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "github"]),
    default="text",
    help="`github` writes annotations for GitHub Actions.",
)
@click.option("--repo", help="The repository that the files are in. Defaults to that of .decisis.toml.")
@click.option("--also", multiple=True, metavar="NAMESPACE", help="Another whose decisions apply. May be repeated.")
@click.option("--as-of", help="Answer as the ledger stood at this position or time.")
@with_target
def check(
    target: Target,
    paths: tuple[str, ...],
    ref: str | None,
    staged_removals: bool,
    action: str | None,
    fail: bool,
    fail_on: tuple[str, ...],
    style: str,
    repo: str | None,
    also: tuple[str, ...],
    as_of: str | None,
) -> None:
    """Show the decisions that govern files, and those that an action or an added line goes against.

    It prints nothing when nothing applies. With --diff, a commit's `Decision-Ack: KEY` line lets that decision pass.
    """
    if not (paths or staged_removals) and ref is None and action is None:
        raise click.UsageError("give a PATH, --diff or --action")
    if target.as_json and style != "text":
        raise click.UsageError("give either --json or --format, not both")
    here = target.repository
    here = replace(here, repo=here.repo if repo is None else repo, also=also or here.also)
    branch = None if ref is None else Branch(here.root, ref)
    commit = being_committed(here.root) if staged_removals else None
    renames = {old: new for diff in (branch, commit) if diff for old, new in diff.renames().items()}
    files = [*named_files(here.root, paths), *(branch.files() if branch else ())]
    files += [*(commit.removed_files() if commit else ()), *renames.values()]
    files = [file for file in dict.fromkeys(files) if file.strip()]
    lines = list(islice(branch.added_lines(), _MOST_LINES + 1)) if branch else []
    if len(lines) > _MOST_LINES:
        too_many = f"the diff adds more than {_MOST_LINES:,} lines, so none can be read; name a nearer --diff"
        if {"rejected", "conflict"}.intersection(fail_on):
            raise PayloadTooLarge(too_many)
        note(f"warning: {too_many}")
        lines = []
    if not (files or action or target.as_json):
        return
    with target.connect() as connection:
        answer = ask_check(connection, here, files, action or "", lines, as_of)
    acknowledged = branch.acknowledged() if branch else set[str]()
    answer["renamed"] = stale_entries(without_own_namespace(answer, here.also), renames)
    found = findings(answer)
    answer["acknowledged"] = sorted({it.key for it in found if is_acknowledged(it.key, acknowledged)})

    def fails(finding: Finding) -> bool:
        is_files_or_action = finding.kind == "governed" or (finding.kind == "rejected" and not finding.line)
        return (finding.kind in fail_on or (fail and is_files_or_action)) and finding.key not in answer["acknowledged"]

    failing = list(filter(fails, found))
    present(target, answer, lambda _: (_annotate if style == "github" else _draw)(answer, found, failing))
    if failing:
        if branch:
            note(f"To go ahead knowingly, add this line to a commit's message: Decision-Ack: {failing[0].key}")
        raise click.exceptions.Exit(1)
    if fail or fail_on:
        _refuse_a_doubtful_pass(answer)


def _refuse_a_doubtful_pass(answer: Json) -> None:
    if answer["stale"]:
        raise Unavailable("the views are behind, so a recent decision may have been missed; try again shortly")
    if any(warning["code"].startswith("near_") for warning in answer["warnings"]):
        raise PreconditionFailed("a gate cannot pass on a name that looks misspelt; see the warning above")


def _worded(answer: Json, finding: Finding) -> str:
    return "\n".join(finding.lines + ["  Acknowledged in a commit."] * (finding.key in answer["acknowledged"]))


def _draw(answer: Json, found: list[Finding], _: Collection[Finding]) -> None:
    if found:
        say("\n\n".join(_worded(answer, finding) for finding in found))
    warn_if_truncated(answer, "check fewer files at a time")


def _annotate(answer: Json, found: list[Finding], failing: Collection[Finding]) -> None:
    for warning in answer["warnings"]:
        say(annotation("warning", "Decisis", warning["message"]))
    for finding in found:
        is_minor = finding.kind in ("governed", "similar") or finding.key in answer["acknowledged"]
        level = "error" if finding in failing else "notice" if is_minor else "warning"
        say(annotation(level, finding.key, _worded(answer, finding), finding.path, finding.line))
    warn_if_truncated(answer, "check fewer files at a time")
