"""`decisis serve` and `decisis stop`."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from ....application.settings import LedgerSettings
from ....formats.output.terminal import note, say
from ...settings import ServerSettings
from ..target import LEDGER_FLAGS, setting, with_flags

_DEFAULTS = ServerSettings()
_PORT = click.IntRange(0, 65535)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _host_names(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(name for value in values for name in value.replace(",", " ").split())
    if any("/" in name for name in names):
        raise click.BadParameter("give a name such as ledger.example.com, with no scheme or path")
    return names


def _tool_prefix(_: click.Context, __: click.Parameter, value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{0,32}", value):
        raise click.BadParameter("use at most 32 letters, digits, _ and -")
    return value


EMBEDDING_MODEL_FLAG = setting(
    "--embedding-model", help="Switch the database to this model: a name, a folder or a URL."
)
MCP_FLAGS = (
    setting("--mcp-prefix", default=_DEFAULTS.mcp_prefix, callback=_tool_prefix, help="Starts each tool's name."),
    setting("--mcp-all-tools", is_flag=True, help="List every operation as an MCP tool."),
)


@click.command(context_settings={"show_default": True})
@with_flags(*LEDGER_FLAGS)
@setting("--host", default=_DEFAULTS.host, help="The address to listen on. Off loopback, tokens are needed.")
@setting("--port", type=_PORT, default=_DEFAULTS.port, help="For HTTP and MCP; 0 picks a free one.")
@setting("--grpc-port", type=_PORT, default=_DEFAULTS.grpc_port, help="0 turns gRPC off.")
@setting("--workers", type=click.IntRange(1, 64), default=_DEFAULTS.workers, help="Serving processes.")
@setting(
    "--allowed-host",
    "allowed_hosts",
    multiple=True,
    callback=_host_names,
    help="A name that a proxy puts in Host. With one, tokens are needed.",
)
@setting("--tls-cert", type=_FILE, help="A PEM certificate chain, for HTTP and gRPC.")
@setting("--tls-key", type=_FILE, help="Its PEM key.")
@EMBEDDING_MODEL_FLAG
@setting("--no-projector", is_flag=True, help="Only answer requests. Run `decisis project` elsewhere.")
@setting("--replica-url", "replica_urls", multiple=True, help="A streaming replica of --database-url, for reads.")
@setting(
    "--rate-limit",
    type=click.FloatRange(0.001, 1_000_000),
    metavar="N",
    help="Requests a second that each token may send to each worker.",
)
@with_flags(*MCP_FLAGS)
@setting("--access-log", is_flag=True, help="Log every request, not only the refused ones.")
@setting("--example", is_flag=True, help="Load a small example ledger into the namespace `example`.")
def serve(example: bool, no_projector: bool, **flags: Any) -> None:
    """Serve the ledger over HTTP, MCP and gRPC, with the explorer.

    It keeps a `decisis project` running beside itself, and ends it on exit.
    """
    flags["has_projector"] = not no_projector
    from ...server.launch import launch
    from ...server.plan import Plan

    ledger = LedgerSettings(**{field.name: flags[field.name] for field in fields(LedgerSettings)})
    server = ServerSettings(**{field.name: flags[field.name] for field in fields(ServerSettings)})
    if bool(server.tls_cert) != bool(server.tls_key):
        raise click.UsageError("give --tls-cert and --tls-key together")
    if server.port and server.port == server.grpc_port:
        raise click.UsageError("--port and --grpc-port must differ")
    if ledger.replica_urls and not ledger.database_url:
        raise click.UsageError("--replica-url needs --database-url, which names the primary")
    launch(Plan(ledger, server, example), say, note)


@click.command()
@setting("--data-dir", type=click.Path(file_okay=False, path_type=Path), help="The embedded Postgres's folder.")
def stop(data_dir: Path | None) -> None:
    """End an embedded Postgres that a killed process left running."""
    from ....application.embedded import default_data_dir, stop_embedded_postgres

    data_dir = data_dir or default_data_dir()
    stopped = stop_embedded_postgres(data_dir)
    say(f"Stopped the database in {data_dir}." if stopped else f"No database is running in {data_dir}.")
