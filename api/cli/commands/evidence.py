"""`decisis audit`: the evidence for some decisions, as a bundle or a page."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import click

from ....application.audit.bundle import write_bundle
from ....contract.audit import Selection
from ....formats.audit.bundle import left_out_note
from ....formats.audit.bundle_reader import BundleReader
from ....formats.audit.lines import Lines
from ....formats.audit.page import render_page
from ....formats.output.terminal import note
from ..exports.files import EXISTING_FILE, replacing, trust_in
from ..flags import with_request
from ..output.audit import answer, counted, reporting_findings
from ..output.progress import progress_bar
from ..target import Target

_OUT = click.Path(dir_okay=False, path_type=Path)


@click.command()
@with_request(Selection)
@click.option("--out", required=True, type=_OUT, help="The bundle; or the page, if the name ends in .html.")
@click.option("--html", "page", type=_OUT, help="Also write the bundle as one readable page.")
@click.option(
    "--format", "kind", type=click.Choice(["jsonl", "html"], case_sensitive=False), help="Overrides the name of --out."
)
@click.option(
    "--checkpoint", "checkpoints", type=EXISTING_FILE, multiple=True, help="A kept checkpoint to tie the bundle to."
)
def audit(
    target: Target, filters: dict[str, Any], out: Path, page: Path | None, kind: str | None, checkpoints: Sequence[Path]
) -> None:
    """Write the evidence for the decisions that pass the filters, whether or not they still stand.

    It holds their records, outcomes and premises, each with its proof, and no other case's text.
    """
    only_page = kind == "html" or (kind is None and out.suffix.lower() in (".html", ".htm"))
    if page and (only_page or page.resolve() == out.resolve()):
        raise click.UsageError("with --html, give --out another name, for the bundle")
    trust, names = trust_in((), checkpoints), [out, *filter(None, [page])]
    with reporting_findings(target), ExitStack() as files:
        bundle = files.enter_context(TemporaryFile()) if only_page else files.enter_context(replacing(out))
        html = files.enter_context(replacing(page or out)) if page or only_page else None
        with target.connect() as connection, progress_bar("Gathering") as bar:
            sizes = [anchor.checkpoint.size for anchor in trust.kept]
            written = write_bundle(connection.call, filters, bundle, sizes, bar.show)
        if html or trust.kept:
            bundle.seek(0)
            reader = BundleReader(Lines(bundle), trust)
            render_page(reader, html) if html else reader.check()
    if not written.decisions:
        note("warning: no decision passes the filters; check them, and the org and the namespace")
    answer(
        target,
        {"out": str(out), **written._asdict()},
        f"{written.org}/{written.namespace}: {counted(written.decisions, 'decision')}, "
        f"{counted(written.events, 'event')} in all, under the checkpoint of size {written.size:,}",
        *([left_out_note(written.left_out)] if written.left_out else []),
        f"Wrote {' and '.join(map(str, names))}.",
    )
