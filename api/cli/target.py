"""Which ledger a command works on, and the flags that say so."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..settings import LedgerSettings
from .terminal import note

if TYPE_CHECKING:
    from ..ledger import Ledger
    from .connection import Connection

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def setting(flag: str, *names: str, **attributes: Any) -> Decorator:
    """A flag, with its DECISIS_ variable."""
    variable = "DECISIS_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, **{"envvar": variable, "show_envvar": True} | attributes)


DATABASE_FLAGS = (
    setting(
        "--data-dir", type=click.Path(file_okay=False, path_type=Path), help="The embedded Postgres's folder."
    ),
    setting("--database-url", help="A Postgres of your own. It wins over --data-dir."),
    setting(
        "--signing-key",
        type=click.Path(dir_okay=False, path_type=Path),
        help="The file that signs checkpoints.",
    ),
    setting(
        "--view",
        "views",
        multiple=True,
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A file that defines a view of your own.",
    ),
)
_FLAGS = (
    setting("--url", help="A server to use. Without it, the command opens the ledger itself."),
    setting("--token", help="The token for --url."),
    *DATABASE_FLAGS,
    setting("--org"),
    setting("--namespace"),
    click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON."),
)


@dataclass(frozen=True, slots=True)
class Target:
    url: str | None
    token: str | None
    data_dir: Path | None
    database_url: str | None
    signing_key: Path | None
    views: tuple[Path, ...]
    org: str | None
    namespace: str | None
    as_json: bool

    @property
    def identity(self) -> dict[str, str]:
        return {name: value for name, value in (("org", self.org), ("namespace", self.namespace)) if value}

    @property
    def settings(self) -> LedgerSettings:
        return LedgerSettings(
            self.database_url, self.data_dir, signing_key=self.signing_key, views=self.views
        )

    @contextmanager
    def ledger(self) -> Generator["Ledger"]:
        """For work that needs the database itself."""
        from ..ledger import open_ledger

        if self.url:
            raise click.UsageError(
                "this needs the database itself: give --data-dir or --database-url, not --url"
            )
        with open_ledger(self.settings, announce=note) as ledger:
            yield ledger

    @contextmanager
    def connect(self) -> Generator["Connection"]:
        from .connection import LocalConnection, RemoteConnection

        if self.url:
            with RemoteConnection(self.url, self.token, self.identity) as remote:
                yield remote
        else:
            with self.ledger() as ledger:
                yield LocalConnection(ledger, self.identity)


def with_target(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the shared flags, and pass them to the command as its first argument."""

    @wraps(command)
    def run(**arguments: Any) -> Any:
        return command(
            Target(**{field.name: arguments.pop(field.name) for field in fields(Target)}), **arguments
        )

    for flag in reversed(_FLAGS):
        run = flag(run)
    return run
