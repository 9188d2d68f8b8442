"""revert and amend."""

import click

from ....contract.decisions import AmendRequest, RevertRequest
from ....formats.output.terminal import say
from ..flags import with_request
from ..output.answers import Json, ask
from ..output.decisions import with_paths_from_root
from ..target import Target


@click.command()
@with_request(RevertRequest, "memory_key")
def revert(target: Target, fields: Json) -> None:
    """Bring back an earlier record of a key. With no --record-id, that undoes the key's last change."""

    def draw(answer: Json) -> None:
        say(f"{answer['memory_key']} stands again as it was in the record {answer['restores']}")

    ask(target, RevertRequest.op, fields, draw)


@click.command()
@with_request(AmendRequest, "memory_key")
def amend(target: Target, fields: Json) -> None:
    """Replace a decision's files, rules, alternatives, tags or review date.

    A list is replaced whole, so repeat its flag for each item that stays. An empty text clears it.
    """
    fields = with_paths_from_root(target, fields)
    if "files" in fields:
        fields["files"] = [path for path in fields["files"] if path]

    def draw(answer: Json) -> None:
        changed = ", ".join(answer["changed"])
        say(f"Amended {changed} of {answer['memory_key']}" if changed else f"{answer['memory_key']} says that already")

    ask(target, AmendRequest.op, fields, draw)
