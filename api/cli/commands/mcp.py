"""`decisis mcp`."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, TextIO

import click

from ....application.connection import Connection, LocalConnection
from ....formats.output.terminal import note
from ..target import Target, with_flags, with_target
from .serve import MCP_FLAGS

if TYPE_CHECKING:
    from ...mcp.calls import Perform


def _enter(_: click.Context, __: click.Parameter, folder: str | None) -> None:
    if folder:
        os.chdir(folder)


@click.command()
@click.option(
    "--profile",
    type=click.Choice(["full", "agent"]),
    default="full",
    help="`agent` has six tools with brief answers, and a proposer's rights.",
)
@click.option(
    "--directory",
    type=click.Path(exists=True, file_okay=False),
    is_eager=True,
    expose_value=False,
    callback=_enter,
    help="The repository to work in, for a client that starts its servers elsewhere.",
)
@with_flags(*MCP_FLAGS)
@with_target
def mcp(target: Target, profile: str, mcp_prefix: str, mcp_all_tools: bool) -> None:
    """Serve MCP on standard input and output.

    It needs no running server, and several may share one ledger. With --url it relays to that server.
    """
    wire = _claim_standard_output()

    from ....repository.checkout import Checkout
    from ...logs import log_to_stderr
    from ...mcp.agent.profile import AgentProfile
    from ...mcp.in_checkout import InCheckout
    from ...mcp.stdio import serve_stdio
    from ...mcp.tools import Toolbox

    log_to_stderr()
    here = target.repository
    defaults = target.identity | {name: it for name, it in (("repo", here.repo), ("also", list(here.also))) if it}
    tools = AgentProfile() if profile == "agent" else Toolbox(mcp_prefix, mcp_all_tools)
    with _performer(target) as (on_the_ledger, connection):
        checkout = Checkout(here.in_namespace(target.namespace), connection, is_remote=bool(target.url), tell=note)
        perform = InCheckout(checkout, on_the_ledger)
        serve_stdio(tools, lambda call: perform(call.with_defaults(defaults).with_paths(here.from_root)), wire)


def _claim_standard_output() -> TextIO:
    """Descriptor 1 leads to stderr from here on. The SDK diverts it only while it serves, which leaves out
    what native libraries print as they load and as the process ends."""
    wire = os.dup(1)
    os.dup2(2, 1)
    return os.fdopen(wire, "w", encoding="utf-8", newline="\n")


@contextmanager
def _performer(target: Target) -> Generator[tuple["Perform", Connection]]:
    from ....application.bootstrap import open_ledger
    from ....application.identity import Caller
    from ....client.wire import Server
    from ...mcp.local import perform
    from ...mcp.relay import Relay

    if target.url:
        try:
            relay = Relay(Server(target.url, target.token, target.ca_file))
        except ValueError as error:
            raise click.UsageError(str(error)) from None
        with target.connect_to_ledger() as connection:
            yield relay, connection
    else:
        with open_ledger(target.settings, serving=True, announce=note) as ledger:
            # Not the database's owner: an agent may not do what is kept for an operator's own commands.
            yield partial(perform, ledger, Caller()), LocalConnection(ledger, target.identity)
