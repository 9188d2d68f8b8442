"""erase."""

from pathlib import Path

import click

from ....contract.redaction import EraseRequest
from ....formats.audit.reader import ExportReader
from ....formats.output.terminal import say
from ..exports.files import EXISTING_FILE
from ..flags import with_request
from ..output.answers import Json, ask, warn_if_truncated
from ..output.audit import answer, reporting_findings
from ..target import Target


@click.command()
@with_request(EraseRequest)
@click.option("--from-export", "export", type=EXISTING_FILE, help="Repeat every erasure and redaction in this export.")
def erase(target: Target, fields: Json, export: Path | None) -> None:
    """Redact everything of one person or one subject for good, and report what remains.

    Look first with --dry-run. If it is interrupted, run it again. After restoring a backup, give the latest export
    with --from-export, so that nobody who was erased since the backup comes back.
    """
    if export is None:
        ask(target, EraseRequest.op, fields, _draw)
        return
    from ....application.audit.erasures import apply_erasures
    from ....application.view_progress import catch_up

    if fields.keys() - {"dry_run", "reason"}:
        raise click.UsageError("--from-export takes only --dry-run and --reason, since the export says what goes")
    dry_run = bool(fields.get("dry_run"))
    with reporting_findings(target), target.ledger() as ledger, export.open("rb") as file:
        count = apply_erasures(ledger, ExportReader(file), fields.get("reason", "erasure"), dry_run)
        catch_up(ledger)
    said = f"{'Would remove' if dry_run else 'Removed'} the text of {count:,} events."
    answer(target, {"dry_run": dry_run, "redacted": count}, said)


def _draw(answer: Json) -> None:
    say(f"{'Would remove' if answer['dry_run'] else 'Removed'} the text of {answer['redacted']:,} events.")
    for row in answer["erased"]:
        say(f"  {row['memory_key'] or 'run ' + row['run_id']}  at {', '.join(map(str, row['positions']))}")
    say(f"Events that still mention it: {answer['remaining']:,}.")
    for row in answer["remains"]:
        fields = row["text_fields"] + [f"{name} (signed)" for name in row["signed_fields"]]
        say(f"  {row['memory_key']}  {row['type']} at {row['position']}, in {', '.join(fields)}")
    if any(row["text_fields"] for row in answer["remains"]):
        say("`decisis redact` removes a field that is not signed.")
    warn_if_truncated(answer, "the counts are whole, and --limit lists more")
