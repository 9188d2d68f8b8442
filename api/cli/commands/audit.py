"""export, verify, restore, checkpoint and redact. Verifying a file imports none of the server."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import click
from click.core import ParameterSource

from ....domain.errors import IdentityIncomplete, PreconditionFailed
from ....formats.audit.checker import Covered, Finding
from ....formats.audit.checkpoints import in_base64
from ....formats.audit.reader import ExportReader
from ....formats.audit.trust import Trust
from ..answers import warn
from ..audit_files import replacing, trust_in
from ..connection import Connection
from ..log_export import Place, current_checkpoint, every_place, write_export
from ..progress import progress_bar, progress_bars
from ..summaries import whole
from ..target import Target, setting, with_target
from ..terminal import note, plain, say, say_json

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_WHICH_LEDGER = "check that the org, the namespace and the ledger are the ones that you mean"


def _with_trust(command: Callable[..., Any]) -> Callable[..., Any]:
    kept = click.option("--checkpoint", "checkpoints", type=_FILE, multiple=True, help="A checkpoint that you kept.")
    key = click.option("--key", "keys", metavar="VKEY", multiple=True, help="A verifier key that you trust.")
    return kept(key(command))


@click.command()
@with_target
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The file; for madr, a folder.")
@click.option("--all", "everything", is_flag=True, help="Every namespace that you may read.")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["jsonl", "madr"], case_sensitive=False),
    default="jsonl",
    help="jsonl is the whole log, for verify and restore; madr is one Markdown file a decision.",
)
def export(target: Target, out: Path, everything: bool, kind: str) -> None:
    """Write the log with a signed checkpoint, or the decisions as ADRs."""
    if kind == "madr":
        if everything:
            raise click.UsageError("--format madr writes one namespace; leave out --all")
        from ..madr_export import export_madr

        with target.connect() as connection:
            count = export_madr(connection, out)
        _answer(target, {"out": str(out), "decisions": count}, f"Wrote {_count(count, 'decision')} to {out}.")
        return

    with replacing(out) as file, target.connect() as connection, progress_bar("Exporting") as bar:
        written = write_export(connection, _places(connection, everything), file, bar.show)
        if is_empty := not any(one.size for one in written):
            _spare_earlier_export(out, file)
    if is_empty:
        note(f"warning: the export holds no event; {_WHICH_LEDGER}")
    _answer(
        target,
        {"out": str(out), "namespaces": [one._asdict() for one in written]},
        *(f"{one.org}/{one.namespace}: {_count(one.size, 'event')}, root {one.root}" for one in written),
        f"Wrote {out}.",
    )


def _spare_earlier_export(out: Path, empty: BinaryIO) -> None:
    """One mistyped name in a nightly job would otherwise wipe the backup."""
    if out.exists() and out.stat().st_size > empty.tell():
        raise PreconditionFailed(f"there is no event to export, so {out} stays as it is; {_WHICH_LEDGER}")


def _places(connection: Connection, everything: bool) -> list[Place]:
    if not everything:
        return [{}]
    if places := every_place(connection):
        return places
    # An export always has a checkpoint, so that of an empty ledger has an empty namespace's.
    try:
        connection.call("ledger.events", limit=1)
    except IdentityIncomplete:  # the token is bound to no namespace, and any will do
        return [{"namespace": "local"}]
    return [{}]


@click.command()
@with_target
@click.argument("file", type=_FILE, required=False)
@_with_trust
def verify(target: Target, file: Path | None, checkpoints: Sequence[Path], keys: Sequence[str]) -> None:
    """Check an export, with no database; or, with no FILE, the ledger's log and its views.

    On a difference it says where the earliest one lies, and exits 1.
    """
    trust = trust_in(keys, checkpoints)
    views: list[str] = []
    with _reporting_findings(target):
        if file:
            with file.open("rb") as export:
                covered, notes = _check_export(export, trust)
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
        notes.append(f"There is no event here, so this shows nothing; {_WHICH_LEDGER}.")
    events = _count(total, "event")
    _answer(
        target,
        {"ok": True, "namespaces": [_as_json(one) for one in covered], "views": views, "notes": notes},
        *map(_as_line, covered),
        f"OK: {events} verified." + (f" These views follow from them: {', '.join(views)}." if views else ""),
        *notes,
    )


@click.command()
@with_target
@click.argument("file", type=_FILE)
@_with_trust
def restore(target: Target, file: Path, checkpoints: Sequence[Path], keys: Sequence[str]) -> None:
    """Fill an empty ledger from an export. It verifies first, and stores all or nothing."""
    from ....application.audit.restore import restore_export
    from ....application.upkeep import catch_up

    source = click.get_current_context().get_parameter_source
    if typed := [f"--{name}" for name in ("org", "namespace") if source(name) is ParameterSource.COMMANDLINE]:
        raise click.UsageError(
            f"restore keeps every org and namespace as the file names it, since they are signed; leave out {typed[0]}"
        )
    if not file.is_file():
        raise click.BadParameter("it is read twice, so save the export to a file first", param_hint="FILE")
    trust = trust_in(keys, checkpoints)
    with _reporting_findings(target):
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
    _answer(
        target,
        {"ok": True, "namespaces": [_as_json(one) for one in reader.covered], "notes": notes},
        *map(_as_line, reader.covered),
        f"Restored {_count(sum(one.size for one in reader.covered), 'event')}.",
        *notes,
    )


@click.command()
@with_target
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write it to this file.")
def checkpoint(target: Target, out: Path | None) -> None:
    """Sign the namespace's history so far. Keep the note and the key away from the ledger."""
    with target.connect() as connection:
        answer = current_checkpoint(connection, {})
    if out:
        with replacing(out) as file:
            file.write(answer["checkpoint"].encode())
    if target.as_json:
        say_json(answer)
        return
    if out:
        say(f"Wrote {out}: {answer['org']}/{answer['namespace']}, {_count(answer['size'], 'event')}.")
    else:
        click.echo(plain(answer["checkpoint"]).encode(), nl=False)  # a note is UTF-8, whatever the locale
    note(f"Verifier key: {answer['verifier_key']}")


@click.command()
@with_target
@click.argument("key", required=False)
@click.option("--record-id", help="One record, with its outcomes and notes.")
@click.option("--edge-id", help="A link.")
@click.option("--run-id", help="A run's goal.")
@click.option("--reason", required=True, help="Why. It stays in the log, so do not quote the text.")
@setting("--agent", help="Who is redacting.")
def redact(target: Target, key: str | None, reason: str, agent: str | None, **ids: str | None) -> None:
    """Remove the free text of KEY's whole history, or of one record, link or run, for good."""
    named = {name: value for name, value in (ids | {"memory_key": key}).items() if value is not None}
    if len(named) != 1:
        raise click.UsageError("give exactly one of KEY, --record-id, --edge-id and --run-id")
    with target.connect() as connection:
        answer = connection.call("ledger.redact", reason=reason, agent=agent or "", **named)
    warn(answer)
    _answer(target, answer, f"Removed the text of {_count(answer['redacted'], 'event')}.")


def _check_export(export: BinaryIO, trust: Trust) -> tuple[list[Covered], list[str]]:
    with _following("Verifying", export) as follow:
        reader = ExportReader(export, trust)
        reader.check(follow)
    return reader.covered, reader.notes


@contextmanager
def _following(label: str, file: BinaryIO) -> Generator[Callable[[], None]]:
    size = os.fstat(file.fileno()).st_size
    with progress_bar(f"{label} (KiB)") as bar:
        yield lambda: bar.show(file.tell() >> 10, size >> 10) if file.seekable() else None


@contextmanager
def _reporting_findings(target: Target) -> Generator[None]:
    try:
        yield
    except Finding as finding:
        _answer(target, {"ok": False, "finding": str(finding), "position": finding.position}, f"FAILED: {finding}")
        raise click.exceptions.Exit(1) from None


def _answer(target: Target, as_json: dict[str, Any], *lines: str) -> None:
    if target.as_json:
        say_json(as_json)
    else:
        say("\n".join(map(whole, lines)))


def _as_json(covered: Covered) -> dict[str, Any]:
    return covered._asdict() | {"root": in_base64(covered.root)}


def _as_line(covered: Covered) -> str:
    parts = [_count(covered.size, "event")]
    if covered.redacted:
        parts.append(f"{covered.redacted:,} redacted")
    if uncovered := covered.size - covered.signed_size:
        parts.append(f"{uncovered:,} under no checkpoint yet")
    return f"{covered.org}/{covered.namespace}: {', '.join(parts)}, root {in_base64(covered.root)}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
