"""propose, proposals, accept, reject and withdraw."""

import click

from ....contract.proposals import AcceptRequest, ProposalsRequest, ProposeRequest, RejectRequest, WithdrawRequest
from ....formats.output.terminal import note, say
from ..answers import Json, ask, ask_pages
from ..decisions import decision_fields, draw_cautions, draw_record
from ..flags import all_pages, with_request
from ..target import Target


@click.command()
@with_request(ProposeRequest)
def propose(target: Target, fields: Json) -> None:
    """Propose a decision for someone else to accept, and print the proposal's id."""

    def draw(answer: Json) -> None:
        say(answer["proposal_id"])
        draw_cautions(answer)

    ask(target, ProposeRequest.op, decision_fields(target, fields), draw)


@click.command()
@with_request(ProposalsRequest)
@all_pages
def proposals(target: Target, fields: Json, every: bool) -> None:
    """List the open proposals, each with what it would replace."""
    ask_pages(target, ProposalsRequest.op, fields, "proposals", every, _draw_proposals)


def _draw_proposals(answer: Json) -> None:
    if not answer["proposals"]:
        note("There are no such proposals.")
    for row in answer["proposals"]:
        say(f"{row['proposal_id']}  {row['status']}, from {row['proposed_by']}")
        lines = [("question", row["scenario"]), ("proposes", row["outcome"]), ("because", row["reasoning"])]
        lines += [("replaces", f"{old['memory_key']}: {old['outcome']}") for old in row["replaces"]]
        affected = [dependant["memory_key"] for dependant in row["affected"]] + ["…"] * row["more_affected"]
        lines += [("affects", ", ".join(affected)), ("reason", row["reason"])]
        lines.append(("moved", "the key has changed since this was proposed" if row["moved"] else ""))
        for label, text in lines:
            if text:
                say(f"  {label:<9} {' '.join(text.split())}")


@click.command()
@with_request(AcceptRequest, "proposal_id")
def accept(target: Target, fields: Json) -> None:
    """Record a proposal as it was made, and print its key."""
    ask(target, AcceptRequest.op, fields, draw_record)


@click.command()
@with_request(RejectRequest, "proposal_id")
def reject(target: Target, fields: Json) -> None:
    """Turn a proposal down, so that later checks know why."""
    ask(target, RejectRequest.op, fields, lambda answer: say(f"Rejected {answer['proposal_id']}"))


@click.command()
@with_request(WithdrawRequest, "proposal_id")
def withdraw(target: Target, fields: Json) -> None:
    """Take a proposal back."""
    ask(target, WithdrawRequest.op, fields, lambda answer: say(f"Withdrew {answer['proposal_id']}"))
