"""`decisis check`: for a person, for pre-commit, and as the gate in CI."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ....domain.errors import PreconditionFailed
from ....formats.output.terminal import note, say
from ....repository.changes import Branch, being_committed
from ....repository.findings import Finding, annotation, findings, stale_entries, step_summary
from ....repository.inspection import Inspection
from ..output.answers import present, warn_if_truncated
from ..target import Target, with_target

Json = dict[str, Any]

_MINOR = ("governed", "bears", "similar", "change")


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--diff", "ref", metavar="REF", help="Check what has changed since the merge base with REF.")
@click.option("--staged", "--staged-removals", is_flag=True, help="Check what is staged for a commit.")
@click.option("--all", "everything", is_flag=True, help="List every line of the tree that breaks a rule.")
@click.option("--action", help="A plan or a shell command to check.")
@click.option("--fail", is_flag=True, help="Exit with 1 for a broken rule, a governed file or a rejected action.")
@click.option(
    "--fail-on",
    type=click.Choice(["rule", "rejected", "conflict", "governed", "renamed"]),
    multiple=True,
    help="Exit with 1 only for this kind of finding. May be repeated.",
)
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "github"]),
    default="text",
    help="`github` writes annotations and a step summary for GitHub Actions.",
)
@click.option("--repo", help="The repository that the files are in. Defaults to that of .decisis.toml.")
@click.option("--also", multiple=True, metavar="NAMESPACE", help="Another whose decisions apply. May be repeated.")
@click.option("--as-of", help="Answer as the ledger stood at this position or time.")
@with_target
def check(
    target: Target,
    paths: tuple[str, ...],
    ref: str | None,
    staged: bool,
    everything: bool,
    action: str | None,
    fail: bool,
    fail_on: tuple[str, ...],
    style: str,
    repo: str | None,
    also: tuple[str, ...],
    as_of: str | None,
) -> None:
    """Show the decisions that bear on a change, and the rules that it breaks.

    It prints nothing when nothing applies. With --diff, decision files are read as they were at the merge base, and
    a commit's `Decision-Ack: KEY` line lets that decision pass. With --fail or --fail-on, whatever could not be
    checked fails too.
    """
    if not (paths or staged or everything) and ref is None and action is None:
        raise click.UsageError("give a PATH, --diff, --staged, --all or --action")
    if target.as_json and style != "text":
        raise click.UsageError("give either --json or --format, not both")
    if everything and (ref is not None or staged or paths):
        raise click.UsageError("--all checks the whole tree, so leave out PATH, --diff and --staged")
    here = target.repository.in_namespace(target.namespace)
    here = replace(here, repo=here.repo if repo is None else repo, also=also or here.also)
    diff = Branch(here.root, ref) if ref is not None else being_committed(here.root) if staged else None
    inspection = Inspection(here, diff, paths, action or "", everything, as_of)
    if target.has_ledger or inspection.needs_ledger:
        with replace(target, repository=here).connect() as checkout:
            answer = inspection.run(checkout)
    else:
        answer = inspection.run(None)
    answer["renamed"] = stale_entries(answer, diff.renames() if diff else {})
    found, acknowledged = findings(answer), diff.acknowledged() if diff else set[str]()
    answer["acknowledged"] = sorted({it.key for it in found if it.key.removeprefix("decision:") in acknowledged})

    def fails(finding: Finding) -> bool:
        is_stated = finding.kind in ("governed", "rule") or (finding.kind == "rejected" and not finding.line)
        return (finding.kind in fail_on or (fail and is_stated)) and not _excuse(answer, finding)

    failing = list(filter(fails, found))
    present(target, answer, lambda _: _annotate(answer, found, failing) if style == "github" else _draw(answer, found))
    if failing:
        if ref is not None:
            note(f"To go ahead knowingly, add this line to a commit's message: Decision-Ack: {failing[0].key}")
        raise click.exceptions.Exit(1)
    if (fail or fail_on) and answer["unchecked"]:
        raise PreconditionFailed(f"this cannot pass, since not all was checked: {'; '.join(answer['unchecked'][:5])}")


def _excuse(answer: Json, finding: Finding) -> str:
    if finding.key in answer["acknowledged"]:
        return "Acknowledged in a commit."
    successor = answer.get("decisions", {}).get("superseded", {}).get(finding.key)
    return f"This change supersedes it with {successor}, so it passes." if successor else ""


def _worded(answer: Json, finding: Finding) -> str:
    return "\n".join(finding.lines + [f"  {it}" for it in [_excuse(answer, finding)] if it])


def _draw(answer: Json, found: list[Finding]) -> None:
    if found:
        say("\n\n".join(_worded(answer, finding) for finding in found))
    warn_if_truncated(answer, "check fewer files at a time")


def _annotate(answer: Json, found: list[Finding], failing: list[Finding]) -> None:
    by_level: dict[str, list[str]] = defaultdict(list)
    for warning in answer["warnings"]:
        say(annotation("warning", "Decisis", warning["message"]))
        by_level["warning"].append(warning["message"])
    for finding in found:
        level = (
            "error"
            if finding in failing
            else "notice"
            if finding.kind in _MINOR or _excuse(answer, finding)
            else "warning"
        )
        say(annotation(level, finding.key, _worded(answer, finding), finding.path, finding.line))
        by_level[level].append(_worded(answer, finding))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write(step_summary(by_level))
    warn_if_truncated(answer, "check fewer files at a time")
