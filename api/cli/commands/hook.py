"""`decisis hook`. The entry point hands most calls to a resident process, which runs this command too."""

import socket
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

import click

from ....application.connection import Connection
from ....formats.output.terminal import say
from ....repository.hook.advice import Adviser, LedgerAccess
from ....repository.hook.client import LARGEST_EVENT, private_folder
from ....repository.hook.resident import Resident, stop_residents
from ....repository.hook.sessions import drop_old_sessions
from ..target import Target, setting, with_ledger

_TIMEOUT_SECONDS = 8


@click.command()
@click.option("--block", is_flag=True, help="Deny a step that breaks a rule every time, and not only the first.")
@setting(
    "--hook-idle",
    type=click.IntRange(min=1),
    default=900,
    metavar="SECONDS",
    help="How long the resident process stays without an event. Defaults to 900.",
)
@click.option("--no-resident", is_flag=True, expose_value=False, help="Leave no process behind, and so be slower.")
@click.option("--stop", is_flag=True, help="End your resident processes.")
@click.option("--listen-fd", type=int, hidden=True)
@with_ledger
def hook(target: Target, block: bool, hook_idle: int, stop: bool, listen_fd: int | None) -> None:
    """Answer a coding agent's hook event, read from standard input.

    It briefs a session as it starts, says which decisions bear on a prompt, a file or a command, and denies a step
    that breaks a rule. If the ledger is away, the agent goes on. `decisis init` sets it up.
    """
    folder = Path(private) if (private := private_folder()) else None
    if stop:
        return say(f"Stopped {stop_residents(folder) if folder else 0}.")
    if listen_fd is None and sys.stdin.isatty():
        raise click.UsageError("this reads a host's event from standard input; try `decisis check` or `decisis init`")
    # A command's usual wait for lagging views is longer than a host's wait for its hook.
    target = replace(target, read_wait=target.read_wait or _TIMEOUT_SECONDS)
    with ExitStack() as stack:

        @cache
        def connect() -> Connection:
            return stack.enter_context(target.connect_to_ledger(_TIMEOUT_SECONDS))

        name = ascii((target.url or target.database_url or target.data_dir, target.org, target.namespace))
        access = LedgerAccess(name, connect, target.namespace or "", bool(target.url), lambda: not target.has_ledger)
        adviser = Adviser(access, folder, block)
        if folder:
            drop_old_sessions(folder)
        if listen_fd is not None:
            listener = socket.socket(fileno=listen_fd)
            listener.set_inheritable(False)
            return Resident(listener, adviser, hook_idle).serve()
        output, errors = adviser.answer(sys.stdin.buffer.read(LARGEST_EVENT + 1), Path.cwd())
        click.echo(output, nl=False)
        click.echo(errors, nl=False, err=True)
    return None
