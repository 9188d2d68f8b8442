"""erase."""

import click

from ....contract.redaction import EraseRequest
from ....formats.output.terminal import say
from ..answers import Json, ask, warn_if_truncated
from ..flags import with_request
from ..target import Target


@click.command()
@with_request(EraseRequest)
def erase(target: Target, fields: Json) -> None:
    """Redact everything of one person or one subject for good, and report what remains.

    Look first with --dry-run. If it is interrupted, run it again.
    """
    ask(target, EraseRequest.op, fields, _draw)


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
