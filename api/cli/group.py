"""The `decisis` group. A command's module is imported only when it runs, since some run before every edit."""

import signal
import sys
from importlib import import_module

import click

from ...domain.errors import LedgerError
from ...formats.output.terminal import escape_what_the_locale_lacks, note

# Each module defines a click command of the same name, or that name with `_` after it.
COMMANDS = {
    "init": ("init",),
    "sync": ("sync",),
    "serve": ("serve", "stop"),
    "write": ("record", "outcome", "reaffirm", "call"),
    "proposals": ("propose", "proposals", "accept", "reject", "withdraw"),
    "revise": ("revert", "amend"),
    "read": ("precedents", "find", "chain", "show", "history", "list"),
    "check": ("check",),
    "context": ("context",),
    "hook": ("hook",),
    "review": ("review", "conflicts", "settle", "impact", "calibration"),
    "import_": ("import",),
    "audit": ("export", "restore", "verify", "checkpoint", "redact"),
    "erase": ("erase",),
    "evidence": ("audit",),
    "webhook": ("webhook",),
    "views": ("status", "rebuild"),
    "database": ("database",),
    "token": ("token",),
    "mcp": ("mcp",),
}
_MODULES = {name: module for module, names in COMMANDS.items() for name in names}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        names = vars(import_module(f".commands.{_MODULES[cmd_name]}", __package__))
        return names.get(cmd_name + "_") or names[cmd_name]

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except LedgerError as error:
            note(f"{error.code}: {error.message}")
            raise click.exceptions.Exit(1) from None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="decisis")
def cli() -> None:
    """A decision ledger for AI agents and the teams that answer for them."""


def run() -> None:
    # An orderly exit lets go of the embedded Postgres.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    escape_what_the_locale_lacks()
    cli(prog_name="decisis")
