"""export, verify, restore, checkpoint and redact. Verifying a file imports none of the server."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import click
from click.core import ParameterSource

from ....application.audit.calls import current_checkpoint
from ....application.audit.table import write_csv
from ....application.connection import Connection
from ....contract.audit import Selection
from ....domain.errors import PreconditionFailed
from ....formats.audit import bundle
from ....formats.audit.bundle_reader import SCOPE, BundleReader
from ....formats.audit.checker import Covered
from ....formats.audit.checkpoints import in_base64
from ....formats.audit.lines import Lines
from ....formats.audit.reader import ExportReader
from ....formats.audit.trust import Trust
from ....formats.output.terminal import note, plain, say, say_json
from ..exports.files import EXISTING_FILE, replacing, trust_in
from ..exports.log import Place, every_place, write_export
from ..flags import with_request
from ..output.answers import warn
from ..output.audit import answer, counted, reporting_findings
from ..output.progress import progress_bar, progress_bars
from ..target import Target, setting, with_target


def _with_trust(command: Callable[..., Any]) -> Callable[..., Any]:
    kept = click.option(
        "--checkpoint", "checkpoints", type=EXISTING_FILE, multiple=True, help="A checkpoint that you kept."
    )
    key = click.option("--key", "keys", metavar="VKEY", multiple=True, help="A verifier key that you trust.")
    return kept(key(command))


@click.command()
@with_request(Selection)
@click.option("--out", type=click.Path(path_type=Path), help="The file; for madr, a folder.")
@click.option("--all", "everything", is_flag=True, help="Every namespace that you may read.")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["jsonl", "madr", "csv"], case_sensitive=False),
    help="jsonl is the whole log, for verify and restore; madr is a Markdown file for each decision; csv is a table.",
)
@click.option("--every-record", is_flag=True, help="For csv: each key's earlier records too.")
def export(
    target: Target, filters: dict[str, Any], out: Path | None, everything: bool, kind: str | None, every_record: bool
) -> None:
    """Write the log with a signed checkpoint, or the decisions as ADRs or as CSV. The filters are for CSV.

    With no --out, it writes the decisions that have no file yet into this repository's own folder.
    """
    kind = kind or ("jsonl" if out else "madr")
    if out is None:
        from ....repository.files.writing import folder_for_new_files

        if kind != "madr" or (folder := folder_for_new_files(target.repository)) is None:
            raise click.UsageError("give --out, or run this in a repository that `decisis init` has set up")
        out = target.repository.root / folder
    if kind != "csv" and (filters or every_record):
        raise click.UsageError("only --format csv takes filters; for part of the log with proofs, use `decisis audit`")
    if kind != "jsonl":
        if everything:
            raise click.UsageError(f"--format {kind} writes one namespace; leave out --all")
        if kind == "csv":
            with replacing(out) as file, target.connect() as connection:
                _refuse_empty(connection)
                count = write_csv(connection.call, filters | {"every_record": every_record}, file)
        else:
            from ..exports.madr import export_madr

            with target.connect() as connection:
                _refuse_empty(connection)
                count = export_madr(connection, out)
        answer(target, {"out": str(out), "decisions": count}, f"Wrote {counted(count, 'decision')} to {out}.")
        return

    if out.suffix.lower() == ".csv":
        note("warning: this writes the log as JSON Lines; for a table, add --format csv")
    with replacing(out) as file, target.connect() as connection, progress_bar("Exporting") as bar:
        written = write_export(connection, _places(connection, everything), file, bar.show)
        if not any(one.size for one in written):
            raise _nothing_to("export")
    answer(
        target,
        {"out": str(out), "namespaces": [one._asdict() for one in written]},
        *(f"{one.org}/{one.namespace}: {counted(one.size, 'event')}, root {one.root}" for one in written),
        f"Wrote {out}.",
    )


def _nothing_to(verb: str) -> PreconditionFailed:
    return PreconditionFailed(
        f"there is no event to {verb}; check that the org, the namespace and the ledger are the ones that you mean"
    )


def _refuse_empty(connection: Connection) -> None:
    if not connection.call("ledger.events", limit=1)["position"]:
        raise _nothing_to("export")


def _places(connection: Connection, everything: bool) -> list[Place]:
    if places := every_place(connection) if everything else [Place()]:
        return places
    raise _nothing_to("read")


@click.command()
@with_target
@click.argument("file", type=EXISTING_FILE, required=False)
@_with_trust
@click.option("--html", "page", type=click.Path(dir_okay=False, path_type=Path), help="Write a bundle as a page.")
def verify(
    target: Target, file: Path | None, checkpoints: Sequence[Path], keys: Sequence[str], page: Path | None
) -> None:
    """Check an export or an evidence bundle, with no database; or, with no FILE, the ledger's log and its views.

    On a difference it says where the earliest one lies, and exits 1.
    """
    trust = trust_in(keys, checkpoints)
    views: list[str] = []
    if page and (not file or page.resolve() == file.resolve()):
        raise click.UsageError("--html takes the name of a new page, to be made from the bundle FILE")
    with reporting_findings(target):
        if file:
            with file.open("rb") as export:
                lines = Lines(export)
                if page or lines.header.get("format") == bundle.FORMAT:
                    _verify_bundle(target, BundleReader(lines, trust), export, page)
                    return
                covered, notes = _check_export(export, trust, lines)
        elif target.url:
            with TemporaryFile() as export:
                with target.connect() as connection, progress_bar("Fetching") as bar:
                    write_export(connection, _places(connection, not target.namespace), export, bar.show)
                export.seek(0)
                covered, notes = _check_export(export, trust)
            notes.append("The views were not compared: that takes --data-dir or --database-url.")
        else:
            from ....application.audit.verify import verify_database

            with target.ledger() as ledger, progress_bars() as report:
                covered, views, notes = verify_database(ledger.runner, trust, report)
    total = sum(one.size for one in covered)
    if not total:
        raise _nothing_to("verify")
    events = counted(total, "event")
    answer(
        target,
        {"ok": True, "namespaces": [_as_json(one) for one in covered], "views": views, "notes": notes},
        *map(_as_line, covered),
        f"OK: {events} verified." + (f" These views follow from them: {', '.join(views)}." if views else ""),
        *notes,
    )


@click.command()
@with_target
@click.argument("file", type=EXISTING_FILE)
@_with_trust
def restore(target: Target, file: Path, checkpoints: Sequence[Path], keys: Sequence[str]) -> None:
    """Fill an empty ledger from an export. It verifies first, and stores all or nothing."""
    from ....application.audit.restore import restore_export
    from ....application.view_progress import catch_up

    source = click.get_current_context().get_parameter_source
    if typed := [f"--{name}" for name in ("org", "namespace") if source(name) is ParameterSource.COMMANDLINE]:
        raise click.UsageError(
            f"restore keeps every org and namespace as the file names it, since they are signed; leave out {typed[0]}"
        )
    if not file.is_file():
        raise click.BadParameter("it is read twice, so save the export to a file first", param_hint="FILE")
    trust = trust_in(keys, checkpoints)
    with reporting_findings(target):
        with file.open("rb") as export:
            _check_export(export, trust)
        with target.ledger() as ledger:
            with file.open("rb") as export, _following("Restoring", export) as follow:
                reader = ExportReader(export, trust)
                restore_export(ledger.log, reader, follow)
            with progress_bars() as report:
                behind = catch_up(ledger, report=report)
            had_tokens = ledger.tokens.required()
    notes = reader.notes + [f"The view {name} is behind; see `decisis status`." for name in behind]
    if had_tokens:
        notes.append("The source had tokens, so this ledger needs one too: run `decisis token create`.")
    answer(
        target,
        {"ok": True, "namespaces": [_as_json(one) for one in reader.covered], "notes": notes},
        *map(_as_line, reader.covered),
        f"Restored {counted(sum(one.size for one in reader.covered), 'event')}.",
        *notes,
    )


@click.command()
@with_target
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write it to this file.")
def checkpoint(target: Target, out: Path | None) -> None:
    """Sign the namespace's history so far. Keep the note and the key away from the ledger."""
    with target.connect() as connection:
        signed = current_checkpoint(connection.call, {})
    if out:
        with replacing(out) as file:
            file.write(signed["checkpoint"].encode())
    if target.as_json:
        say_json(signed)
        return
    if out:
        say(f"Wrote {out}: {signed['org']}/{signed['namespace']}, {counted(signed['size'], 'event')}.")
    else:
        click.echo(plain(signed["checkpoint"]).encode(), nl=False)  # a note is UTF-8, whatever the locale
    note(f"Verifier key: {signed['verifier_key']}")


@click.command()
@with_target
@click.argument("key", required=False)
@click.option("--record-id", help="One record, with its outcomes and notes.")
@click.option("--kind", type=click.Choice(["memory", "decision"]), help="Which is meant, if both have that KEY.")
@click.option("--edge-id", help="A link.")
@click.option("--run-id", help="A run's goal.")
@click.option("--reason", required=True, help="Why. It stays in the log, so do not quote the text.")
@setting("--agent", help="Who is redacting.")
def redact(
    target: Target, key: str | None, reason: str, agent: str | None, kind: str | None, **ids: str | None
) -> None:
    """Remove the free text of KEY's whole history, or of one record, link or run, for good."""
    named = {name: value for name, value in (ids | {"memory_key": key}).items() if value is not None}
    if len(named) != 1:
        raise click.UsageError("give exactly one of KEY, --record-id, --edge-id and --run-id")
    with target.connect() as connection:
        done = connection.call("ledger.redact", reason=reason, agent=agent or "", kind=kind, **named)
    warn(done)
    answer(target, done, f"Removed the text of {counted(done['redacted'], 'event')}.")


def _verify_bundle(target: Target, reader: BundleReader, file: BinaryIO, page: Path | None) -> None:
    if page:
        from ....formats.audit.page import render_page

        with replacing(page) as html:
            render_page(reader, html)
    else:
        with _following("Verifying", file) as follow:
            reader.check(follow)
    size, events, notes = reader.checkpoint.size, reader.roles.total(), [SCOPE, *reader.notes]
    counts = {"size": size, "decisions": reader.roles["match"], "events": events, "redacted": reader.redacted}
    redacted = f", {reader.redacted:,} redacted" if reader.redacted else ""
    answer(
        target,
        {"ok": True, "org": reader.org, "namespace": reader.namespace, **counts, "notes": notes},
        f"{reader.org}/{reader.namespace}: {counted(reader.roles['match'], 'decision')}{redacted}, "
        f"under the checkpoint of size {size:,}",
        f"OK: {counted(events, 'event')} verified.",
        *notes,
    )


def _check_export(export: BinaryIO, trust: Trust, begun: Lines | None = None) -> tuple[list[Covered], list[str]]:
    with _following("Verifying", export) as follow:
        reader = ExportReader(begun or export, trust)
        reader.check(follow)
    return reader.covered, reader.notes


@contextmanager
def _following(label: str, file: BinaryIO) -> Generator[Callable[[], None]]:
    size = os.fstat(file.fileno()).st_size
    with progress_bar(f"{label} (KiB)") as bar:
        yield lambda: bar.show(file.tell() >> 10, size >> 10) if file.seekable() else None


def _as_json(covered: Covered) -> dict[str, Any]:
    return covered._asdict() | {"root": in_base64(covered.root)}


def _as_line(covered: Covered) -> str:
    parts = [counted(covered.size, "event")]
    if covered.redacted:
        parts.append(f"{covered.redacted:,} redacted")
    if uncovered := covered.size - covered.signed_size:
        parts.append(f"{uncovered:,} under no checkpoint yet")
    return f"{covered.org}/{covered.namespace}: {', '.join(parts)}, root {in_base64(covered.root)}"
