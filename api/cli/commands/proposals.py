"""propose, proposals, accept, reject and withdraw."""

import json
import sys
from functools import partial
from itertools import zip_longest

import click

from ....contract.proposals import AcceptRequest, ProposalsRequest, ProposeRequest, RejectRequest, WithdrawRequest
from ....domain.rules import Rule, Trial
from ....formats.output.summaries import excerpt
from ....formats.output.terminal import note, say
from ..flags import all_pages, with_request
from ..output.answers import Json, ask, ask_pages, present
from ..output.decisions import decision_fields, draw_cautions, draw_record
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
    ask_pages(target, ProposalsRequest.op, fields, "proposals", every, partial(_draw_proposals, target))


def _rule_lines(target: Target, proposal: Json) -> list[tuple[str, str]]:
    """In a checkout each rule is tried afresh. Elsewhere its proposer's figures are shown."""
    from ....repository.trials import in_words, trials_of

    rules, trials = (
        list(map(Rule.model_validate, proposal["rules"])),
        list(map(Trial.model_validate, proposal["trials"])),
    )
    if rules and proposal["status"] == "open" and (target.repository.root / ".git").exists():
        trials = trials_of(target.repository, rules)
    return [
        ("rule", json.dumps(rule.model_dump(), ensure_ascii=False) + (f": {in_words(trial)}" if trial else ""))
        for rule, trial in zip_longest(rules, trials[: len(rules)])
    ]


def _draw_proposals(target: Target, answer: Json) -> None:
    if not answer["proposals"]:
        note("There are no such proposals.")
    for row in answer["proposals"]:
        say(f"{row['proposal_id']}  {row['status']}, from {row['proposed_by']}")
        lines = [("question", row["scenario"]), ("proposes", row["outcome"]), ("because", row["reasoning"])]
        verb = "amends" if row["amends"] else "replaces"
        lines += [(verb, f"{old['memory_key']}: {excerpt(old['outcome'], 300)}") for old in row["replaces"]]
        lines += [("files", ", ".join(row["files"])), *_rule_lines(target, row)]
        affected = [dependant["memory_key"] for dependant in row["affected"]] + ["…"] * row["more_affected"]
        lines += [("affects", ", ".join(affected)), ("reason", row["reason"])]
        lines.append(("moved", "the key has changed since this was proposed" if row["moved"] else ""))
        for label, text in lines:
            if text:
                say(f"  {label:<9} {' '.join(text.split())}")


@click.command()
@with_request(AcceptRequest, "proposal_id")
def accept(target: Target, fields: Json) -> None:
    """Record a proposal as it was made, and print its key.

    It first shows what each proposed rule would hit, and at a terminal it then asks. For an ADR that someone wrote
    as proposed, give its path.
    """
    with target.connect() as connection:
        for proposal in connection.call(ProposalsRequest.op, proposal_id=fields["proposal_id"])["proposals"]:
            for _, line in (lines := _rule_lines(target, proposal)):
                note(f"The rule {line}.")
            if lines and sys.stdin.isatty():
                click.confirm("Accept it?", abort=True, err=True)
        present(target, connection.call(AcceptRequest.op, **fields), draw_record)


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
