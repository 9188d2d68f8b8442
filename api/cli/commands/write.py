"""record, outcome, reaffirm and call."""

import sys

import click

from ....contract import limits
from ....contract.decisions import OutcomeRequest, ReaffirmRequest, RecordRequest
from ....contract.parsing import load_object
from ....domain.errors import Malformed, PayloadTooLarge
from ....formats.output.terminal import say, say_json
from ..flags import with_request
from ..output.answers import Json, ask
from ..output.decisions import decision_fields, draw_record
from ..target import Target, with_target


@click.command()
@with_request(RecordRequest)
def record(target: Target, fields: Json) -> None:
    """Record a decision, print its key, and warn of what it goes against."""
    ask(target, RecordRequest.op, decision_fields(target, fields), draw_record)


@click.command()
@with_request(OutcomeRequest, "memory_key", "realized_outcome")
def outcome(target: Target, fields: Json) -> None:
    """Say how a decision turned out."""
    ask(
        target,
        OutcomeRequest.op,
        fields,
        lambda answer: say(f"Recorded the outcome of {answer['memory_key']}"),
    )


@click.command()
@with_request(ReaffirmRequest, "memory_key")
def reaffirm(target: Target, fields: Json) -> None:
    """Say that a decision still holds, which takes it out of review."""
    ask(target, ReaffirmRequest.op, fields, lambda answer: say(f"Reaffirmed {answer['memory_key']}"))


@click.command()
@click.argument("op")
@click.argument("body", metavar="[JSON]", default="{}")
@with_target
def call(target: Target, op: str, body: str) -> None:
    """Call any operation, and print its answer as JSON.

    JSON is an object of the operation's fields, or `-` to read one from standard input.
    """
    raw = sys.stdin.buffer.read(limits.BATCH_BODY + 1) if body == "-" else body
    if len(raw) > limits.BATCH_BODY:
        raise PayloadTooLarge("the request is larger than 16 MiB; send less at a time")
    try:
        fields = load_object(raw)
    except Malformed as error:
        raise click.BadParameter(error.message, param_hint="JSON") from None
    ask(target, op, fields, say_json)
