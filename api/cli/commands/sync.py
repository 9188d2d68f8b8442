"""`decisis sync`."""

from dataclasses import replace

import click

from ....domain.errors import PreconditionFailed
from ....formats.output.terminal import note
from ....repository.config import CONFIG, WrongCall
from ....repository.files.reading import read_commit, read_tree
from ....repository.files.sync import Sync, Synced
from ....repository.git import Branches, answer_of
from ..output.audit import answer
from ..target import Target, with_target


@click.command()
@with_target
def sync(target: Target) -> None:
    """Make the ledger say what this repository's decision files say.

    With no server, every command does this by itself. With --url it sends the last commit of the default branch,
    and nothing from any other branch, so CI can run it at every push. It exits 1 if a file had to be skipped.
    """
    if not target.repository.folders:
        raise WrongCall(f"{CONFIG} lists no folder of decisions; run `decisis init`")
    done = sync_files(target)
    for warning in read_tree(target.repository).warnings:
        note(f"warning: {warning}")
    answer(target, {"changes": +done.counts, "skipped": done.problems}, summary(done))
    if done.problems:
        raise click.exceptions.Exit(1)


def summary(done: Synced) -> str:
    return ", ".join(f"{count:,} {verb}" for verb, count in done.counts.items() if count) or "Nothing has changed."


def sync_files(target: Target, *, uncommitted: bool = False) -> Synced:
    repository = replace(target.repository, namespace=target.namespace or "")
    with replace(target, repository=repository).connect() as checkout:
        if not target.url:
            return checkout.sync()
        root, branches = repository.root, Branches(repository.root, repository.branch)
        head = answer_of(root, "rev-parse", "-q", "--verify", "HEAD")
        if not branches.is_on_default:
            note(f"A server follows only {branches.default or 'the default branch'}, so nothing is sent from here.")
            return Synced(problems=checkout.files().problems)
        if branches.lacks_commits():
            raise PreconditionFailed(f"this checkout lacks commits of origin/{branches.default}; pull, then sync")
        files = checkout.files() if uncommitted or not head else read_commit(repository, head)
        done = Sync(checkout.ledger, repository, files).follow(())
    for path, cause in done.problems.items():
        note(f"warning: {path} is skipped: {cause}")
    return done
