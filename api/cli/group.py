"""The `decisis` group. A command's module is imported only when it runs, since some run before every edit."""

import signal
import sys
from importlib import import_module

import click

from ...domain.errors import LedgerError
from ...formats.output.terminal import escape_what_the_locale_lacks, note

# By task, and then by module. A module defines a click command of each name, or of that name with `_` after it.
COMMANDS = {
    "In a repository": {it: (it,) for it in ("init", "sync", "check", "context", "hook", "mcp")},
    "Recording": {"write": ("record", "outcome", "reaffirm", "call"), "revise": ("revert", "amend")},
    "Proposing": {"proposals": ("propose", "proposals", "accept", "reject", "withdraw")},
    "Finding": {"read": ("precedents", "find", "chain", "show", "history", "list")},
    "Reviewing": {"review": ("review", "conflicts", "settle", "impact", "calibration")},
    "Moving and proving data": {
        "import_": ("import",),
        "audit": ("export", "restore", "verify", "checkpoint", "redact"),
        "erase": ("erase",),
        "evidence": ("audit",),
    },
    "Running a server": {
        "serve": ("serve", "stop"),
        "views": ("status", "rebuild"),
        **{it: (it,) for it in ("project", "token", "webhook", "database")},
    },
}
_MODULES = {name: module for modules in COMMANDS.values() for module, names in modules.items() for name in names}

_WHICH_LEDGER = ("url", "token", "ca_file", "data_dir", "database_url", "org", "namespace", "as_json")
# Every command that opens a ledger takes these, and the help lists each only where it matters.
_LISTED_FOR = {
    "signing_key": ("serve", "mcp", "checkpoint", "export", "audit", "verify", "restore"),
    "views": ("serve", "project", "status", "rebuild", "verify", "restore", "redact", "erase"),
    "read_wait": ("serve", "mcp", "hook"),
    "conflict_model": ("serve", "project", "mcp", "check", "import", "review", "conflicts", "record", "propose"),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        names = vars(import_module(f".commands.{_MODULES[cmd_name]}", __package__))
        command: click.Command = names.get(cmd_name + "_") or names[cmd_name]
        command.params.sort(key=lambda it: isinstance(it, click.Option) and it.name in (*_WHICH_LEDGER, *_LISTED_FOR))
        for option in command.params:
            if isinstance(option, click.Option) and option.name in _LISTED_FOR:
                option.hidden = cmd_name not in _LISTED_FOR[option.name]
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for task, modules in COMMANDS.items():
            commands = {name: self.get_command(ctx, name) for names in modules.values() for name in names}
            with formatter.section(task):
                formatter.write_dl([(f"{name:<12}", it.get_short_help_str(62)) for name, it in commands.items() if it])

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
