"""`decisis context`."""

import click

from ....formats.output.terminal import note, say, say_json
from ....repository.briefing import DEFAULT_BUDGET, briefing
from ..target import Target, with_target


@click.command()
@click.option(
    "--budget",
    type=click.IntRange(50, 100_000),
    default=DEFAULT_BUDGET,
    show_default=True,
    metavar="TOKENS",
    help="The most that it may take of a model's context.",
)
@with_target
def context(target: Target, budget: int) -> None:
    """Print what an agent should know here: the decisions that matter most, those in doubt, and open proposals."""
    with target.connect() as connection:
        text = briefing(connection, target.repository, budget)
    if target.as_json:
        say_json({"context": text})
    elif text:
        say(text)
    else:
        note("There is no decision here, or none that fits the budget.")
