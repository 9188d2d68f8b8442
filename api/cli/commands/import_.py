"""import: JSON Lines and folders of ADRs."""

import gc
import sys
import tempfile
from collections import Counter
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

import click

from ....domain.errors import ValidationFailed
from ....formats import suffixes
from ..connection import Connection, LocalConnection
from ..imports.lines import LinesImport
from ..imports.report import Report
from ..imports.sender import Sender
from ..progress import progress_bar
from ..summaries import excerpt
from ..target import Target, setting, with_target
from ..terminal import note, say, say_json

if TYPE_CHECKING:
    from ..imports.adrs import AdrImport


@click.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, allow_dash=True))
@click.option("--dry-run", is_flag=True, help="Check the input and show what it holds. No ledger is opened.")
@click.option("--repo", help="The repository of the ADRs and of lines with files. Defaults to that of .decisis.toml.")
@setting("--agent", help="Who writes the lines that name no agent. Defaults to the token's, or else to `import`.")
@click.option(
    "--embed/--no-embed",
    default=None,
    help="Whether to embed before ending, without --url. By default it does if at most 2,000 are pending.",
)
@with_target
def import_(
    target: Target,
    paths: tuple[str, ...],
    dry_run: bool,
    repo: str | None,
    agent: str | None,
    embed: bool | None,
) -> None:
    """Import JSON Lines, or folders of ADRs.

    A folder, a Markdown file or a reStructuredText file is read as ADRs. Any other file, or `-` for
    standard input, has a request on each line. Nothing is written unless all of the input is valid, and
    what was imported before is not repeated.
    """
    report = Report()
    with tempfile.TemporaryFile() as spool, _rare_collections():
        sources = [_check(path, cast(BinaryIO, spool), repo, target, report) for path in paths]
        if report.problems:
            # The first may have scrolled away, and it often explains the rest.
            which = "one problem" if report.problems == 1 else f"{report.problems:,} problems, from"
            raise ValidationFailed(f"nothing was written; mend {which}: {report.first_problem}")
        if dry_run:
            return _describe(target, sources)
        with target.connect() as connection:
            _send(connection, sources, agent, report)
            if target.as_json:
                say_json(report.counts)
            else:
                say(report.summary())
            if isinstance(connection, LocalConnection):
                from ..imports.catch_up import settle

                settle(connection.ledger, embed)
    if report.counts["refused"]:
        raise click.exceptions.Exit(1)
    return None


@contextmanager
def _rare_collections() -> Generator[None]:
    """A batch is many small objects and no cycles, which the default thresholds scan again and again."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _check(path: str, spool: BinaryIO, repo: str | None, target: Target, report: Report) -> "LinesImport | AdrImport":
    if path != "-" and (Path(path).is_dir() or Path(path).suffix.lower() in suffixes.ADR):
        from ..imports.adrs import AdrImport

        return AdrImport(Path(path), repo, report)
    lines = LinesImport("stdin" if path == "-" else path, spool, report)
    try:
        with (
            nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file,
            progress_bar(f"Checking {lines.name}") as bar,
        ):
            lines.check(file, target.repository.repo if repo is None else repo, bar.advance)
    except OSError as error:
        report.problem(f"{lines.name}: it could not be read and copied to {tempfile.gettempdir()} ({error})")
    if not (lines.ops or report.problems):
        note(f"warning: {lines.name} is empty")
    return lines


def _send(connection: Connection, sources: "list[LinesImport | AdrImport]", agent: str | None, report: Report) -> None:
    sender = Sender(connection, sorted({space for source in sources for space in source.spaces}), agent)
    if isinstance(connection, LocalConnection):
        from ..imports.catch_up import follow_with_chain_view

        follow_with_chain_view(connection.ledger)
    try:
        with progress_bar("Importing", sum(source.ops.total() for source in sources)) as bar:
            for source in sources:
                source.send(sender, bar.advance)
    except BaseException:
        note(f"Stopped after {report.summary()}. Run the same command again to go on from there.")
        raise
    finally:
        report.tell_the_rest()


def _describe(target: Target, sources: "list[LinesImport | AdrImport]") -> None:
    ops = sum((source.ops for source in sources), Counter[str]())
    adrs = [adr for source in sources if not isinstance(source, LinesImport) for adr in source.folder.adrs]
    if target.as_json:
        return say_json({"operations": ops, "adrs": [asdict(adr) for adr in adrs]})
    for adr in adrs:
        say(f"{adr.key}\n  {adr.title} ({adr.status}, {adr.date or 'no date'})")
        for relation in adr.relations:
            if relation.newer == adr.path:
                say(f"  {'partly ' * relation.partial}{relation.relation} {relation.older}")
        say(f"  decided: {excerpt(adr.outcome)}")
        for alternative in adr.alternatives:
            say(f"  not chosen: {excerpt(alternative)}")
    counts = ", ".join(f"{count:,} {op}" for op, count in ops.items())
    return say(f"Nothing was written. The input is valid and holds {counts or 'no request'}.")
