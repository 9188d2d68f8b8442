"""import: ADRs, spreadsheets, Git histories and JSON Lines."""

import gc
import sys
import tempfile
from collections import Counter
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeAlias, cast

import click

from ....application.connection import Connection, LocalConnection
from ....domain.errors import ValidationFailed
from ....formats import suffixes
from ....formats.output.summaries import excerpt
from ....formats.output.terminal import note, say, say_json
from ..imports.lines import LinesImport
from ..imports.report import Report
from ..imports.sender import Sender
from ..output.progress import progress_bar
from ..target import Target, setting, with_target

if TYPE_CHECKING:
    from ....formats.dates import Order
    from ..imports.steps import StepsImport

Source: TypeAlias = "LinesImport | StepsImport"


@click.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, type=click.Path(exists=True, allow_dash=True))
@click.option("--git", is_flag=True, help="Read the Git history of each PATH, or of the current repository.")
@click.option("--dry-run", is_flag=True, help="Check the input and show what it holds. No ledger is opened.")
@click.option("--skip-invalid", is_flag=True, help="Name each bad file, line or row, and import the rest.")
@click.option(
    "--column", "columns", multiple=True, metavar="FIELD=HEADING", help="A spreadsheet's heading for a field."
)
@click.option("--dates", type=click.Choice(["day-first", "month-first"]), help="How to read a date such as 05/02/2021.")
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
    git: bool,
    dry_run: bool,
    skip_invalid: bool,
    columns: tuple[str, ...],
    dates: "Order | None",
    repo: str | None,
    agent: str | None,
    embed: bool | None,
) -> None:
    """Import ADRs, a spreadsheet, a Git history or JSON Lines.

    A folder, or a Markdown, reStructuredText or AsciiDoc file, is read as ADRs, and a CSV or xlsx file as a
    decision log. Any other file, or `-` for standard input, has a request on each line. Nothing is written
    unless all of the input is valid, and what was imported before is not repeated.
    """
    if not (paths or git):
        raise click.UsageError("name a PATH, or give --git")
    report = Report(skips_invalid=skip_invalid)
    own_repo = target.repository.repo if repo is None else repo

    def read(path: str) -> Source:
        suffix = Path(path).suffix.lower()
        if git:
            from ..imports.commits import HistoryImport

            return HistoryImport(Path(path), repo, report)
        if path != "-" and (Path(path).is_dir() or suffix in suffixes.ADR):
            from ..imports.adrs import AdrImport

            return AdrImport(Path(path), repo, report, dates)
        if suffix in suffixes.SPREADSHEET:
            from ..imports.sheets import SheetImport

            return SheetImport(Path(path), target.repository, own_repo, columns, dates, report)
        return _read_lines(path, cast(BinaryIO, spool), own_repo, report)

    with tempfile.TemporaryFile() as spool, _rare_collections():
        sources = [read(path) for path in paths or ["."]]
        if report.problems:
            # The first may have scrolled away, and it often explains the rest.
            which = "one problem" if report.problems == 1 else f"{report.problems:,} problems, from"
            offer = " (--skip-invalid imports the rest)" if report.can_skip else ""
            raise ValidationFailed(f"nothing was written{offer}; mend {which}: {report.first_problem}")
        if dry_run:
            return _describe(target, sources)
        with target.connect_to_ledger() as connection:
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


def _read_lines(path: str, spool: BinaryIO, repo: str, report: Report) -> LinesImport:
    lines = LinesImport("stdin" if path == "-" else path, spool, report)
    try:
        with (
            nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file,
            progress_bar(f"Checking {lines.name}") as bar,
        ):
            lines.check(file, repo, bar.advance)
    except OSError as error:
        report.problem(f"{lines.name}: it could not be read and copied to {tempfile.gettempdir()} ({error})")
    if not (lines.ops or report.problems):
        note(f"warning: {lines.name} is empty")
    return lines


def _send(connection: Connection, sources: list[Source], agent: str | None, report: Report) -> None:
    sender = Sender(connection, sorted({space for source in sources for space in source.spaces}), agent)
    operations = sum(source.ops.total() for source in sources)
    following = nullcontext()
    if isinstance(connection, LocalConnection):
        from ..imports.catch_up import graph_view_following

        following = graph_view_following(connection.ledger, operations)
    try:
        with following, progress_bar("Importing", operations) as bar:
            for source in sources:
                source.send(sender, bar.advance)
    except BaseException:
        note(f"Stopped after {report.summary()}. Run the same command again to go on from there.")
        raise
    finally:
        report.tell_the_rest()


def _describe(target: Target, sources: list[Source]) -> None:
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
        if adr.files:
            say(f"  governs: {', '.join(adr.files)}")
    counts = ", ".join(f"{count:,} {op}" for op, count in ops.items())
    return say(f"Nothing was written. The input is valid and holds {counts or 'no request'}.")
