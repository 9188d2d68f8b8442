"""Which ledger a command works on, and the flags that say so."""

import os
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from ...application.settings import LedgerSettings
from ...formats.output.terminal import note
from ...repository.config import Repository, current_repository

if TYPE_CHECKING:
    from ...application.connection import Connection
    from ...application.ledger import Ledger
    from ...repository.checkout import Checkout

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def setting(flag: str, *names: str, **attributes: Any) -> Decorator:
    """A flag, with its DECISIS_ variable."""
    variable = "DECISIS_" + flag.removeprefix("--").replace("-", "_").upper()
    defaults: dict[str, Any] = {"envvar": variable, "show_envvar": True}
    return click.option(flag, *names, **defaults | attributes)


def with_flags(*flags: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


JSON_FLAG = click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
DATABASE_FLAGS = (
    setting("--data-dir", type=click.Path(file_okay=False, path_type=Path), help="The embedded Postgres's folder."),
    setting("--database-url", help="A Postgres of your own. It wins over --data-dir."),
)
VIEW_FLAGS = (
    setting(
        "--view",
        "views",
        multiple=True,
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A file that defines a view of your own.",
    ),
    setting("--conflict-model", help="The model that judges conflicts: a name, a folder, or `off`."),
)
LEDGER_FLAGS = (
    *DATABASE_FLAGS,
    setting("--signing-key", type=click.Path(dir_okay=False, path_type=Path), help="The file that signs checkpoints."),
    *VIEW_FLAGS,
    setting(
        "--read-wait",
        type=click.IntRange(1, 3600),
        metavar="SECONDS",
        help="How long a read waits for a lagging view. Defaults to 2 in a server, and 60 in a command.",
    ),
)
_FLAGS = (
    setting("--url", help="A server to use. Without it, the command opens the ledger itself."),
    setting("--token", help="The token for --url."),
    setting(
        "--ca-file",
        type=click.Path(dir_okay=False, path_type=Path),
        help="The private CA that signed the certificate of --url.",
    ),
    *LEDGER_FLAGS,
    setting("--org", help="Defaults to the token's, or else to `dev`."),
    setting("--namespace", help="Defaults to that of .decisis.toml, or the token's, or else to `local`."),
    JSON_FLAG,
)


@dataclass(frozen=True, slots=True)
class Target:
    url: str | None
    token: str | None
    ca_file: Path | None
    data_dir: Path | None
    database_url: str | None
    signing_key: Path | None
    views: tuple[Path, ...]
    read_wait: int | None
    conflict_model: str | None
    org: str | None
    namespace: str | None
    as_json: bool
    repository: Repository

    @property
    def identity(self) -> dict[str, str]:
        return {name: value for name, value in (("org", self.org), ("namespace", self.namespace)) if value}

    @property
    def settings(self) -> LedgerSettings:
        shared = self.database_url, self.data_dir, None, self.signing_key, self.views, self.read_wait
        return LedgerSettings(*shared, conflict_model=self.conflict_model)

    @contextmanager
    def ledger(self) -> Generator["Ledger"]:
        """For work that needs the database itself."""
        from ...application.bootstrap import open_ledger

        if self.url:
            raise click.UsageError("this needs the database itself: give --data-dir or --database-url, not --url")
        with open_ledger(self.settings, announce=note) as ledger:
            yield ledger

    @property
    def has_ledger(self) -> bool:
        """False if opening it would make a new one."""
        from ...application.embedded import has_embedded_postgres

        return bool(self.url or self.database_url) or has_embedded_postgres(self.data_dir)

    @contextmanager
    def connect(self) -> Generator["Checkout"]:
        """The ledger as the current repository sees it."""
        from ...repository.checkout import Checkout

        with self.connect_to_ledger() as ledger:
            yield Checkout(self.repository.in_namespace(self.namespace), ledger, is_remote=bool(self.url), tell=note)

    @contextmanager
    def connect_to_ledger(self, timeout: float | None = None) -> Generator["Connection"]:
        from ...application.connection import LocalConnection, RemoteConnection

        if self.url:
            with RemoteConnection(self.url, self.token, self.identity, self.ca_file, timeout) as remote:
                yield remote
        else:
            with self.ledger() as ledger:
                yield LocalConnection(ledger, self.identity)


def _prefer_typed_place(arguments: dict[str, Any]) -> None:
    """A ledger named on the command line wins over one named in the environment."""
    source = click.get_current_context().get_parameter_source
    places = [name for name in ("url", "database_url", "data_dir") if arguments[name]]
    if arguments["url"] == "" and not places:
        raise click.UsageError("--url is empty, as an unset variable leaves it; give a server, or leave the flag out")
    typed = [name for name in places if source(name) is ParameterSource.COMMANDLINE]
    if "url" in typed and len(typed) > 1:
        raise click.UsageError("give either --url, or --data-dir or --database-url, not both")
    if typed:
        arguments.update({name: None for name in ("url", "database_url") if name not in typed})


def with_target(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the shared flags, and pass them to the command as its first argument."""
    return _targeting(command, current_repository)


def with_ledger(command: Callable[..., Any]) -> Callable[..., Any]:
    """The same without the defaults of .decisis.toml, for a command that serves many repositories."""
    return _targeting(command, lambda: Repository(Path.cwd()))


def _targeting(command: Callable[..., Any], find_repository: Callable[[], Repository]) -> Callable[..., Any]:
    @wraps(command)
    def run(**arguments: Any) -> Any:
        repository = arguments["repository"] = find_repository()
        arguments["namespace"] = arguments["namespace"] or repository.namespace or None
        _prefer_typed_place(arguments)
        return command(Target(**{field.name: arguments.pop(field.name) for field in fields(Target)}), **arguments)

    return with_flags(*_FLAGS)(run)


def note_if_url_is_unused(flags: dict[str, Any]) -> None:
    """For a command that opens the database even where the others go through a server."""
    if os.environ.get("DECISIS_URL") and not (flags["database_url"] or flags["data_dir"]):
        note("It is for this user's default ledger, which may not be the one that DECISIS_URL serves.")
