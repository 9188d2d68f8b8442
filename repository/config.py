"""The repository that a command runs in, and the defaults in its .decisis.toml."""

import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import click

from ..contract import limits
from ..formats.output.terminal import plain

CONFIG = ".decisis.toml"
_NAMES = ("namespace", "repo")
_TABLES = ("adr", "hook")
_LARGEST_CONFIG = 64 << 10


class WrongCall(click.ClickException):
    """A mistake that the command's usage line would not explain."""

    exit_code = 2

    def format_message(self) -> str:
        return plain(self.message)


@dataclass(frozen=True, slots=True)
class Repository:
    root: Path
    namespace: str = ""
    repo: str = ""
    also: tuple[str, ...] = ()  # other namespaces, whose decisions apply here too
    tables: dict[str, dict[str, Any]] = field(default_factory=dict[str, dict[str, Any]])  # each checked by its reader

    def from_root(self, path: str) -> str:
        """An absolute path into the repository, as the ledger spells it. Any other text stays as it is."""
        if not Path(path).is_absolute() or "\0" in path or find_root(self.root) is None:
            return path
        if (inside := within(self.root, path)) is None:
            return path
        relative = inside.relative_to(self.root)
        # A bare name would stand for that name in every folder.
        return f"./{relative}" if len(relative.parts) == 1 else relative.as_posix()


def within(root: Path, given: str) -> Path | None:
    """Links are followed only if need be: the repository may be reached through one, or hold one."""
    path = Path(os.path.normpath(Path(given).absolute()))
    spellings = (path, Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path)))
    return next((spelling for spelling in spellings if spelling.is_relative_to(root)), None)


def find_root(start: Path) -> Path | None:
    """The Git working tree that holds `start`, or else the nearest folder with a .decisis.toml."""
    folders = (start, *start.parents)
    return next((f for marker in (".git", CONFIG) for f in folders if (f / marker).exists()), None)


def read_repository(root: Path) -> Repository:
    file = root / CONFIG
    if not file.exists():
        return Repository(root)
    try:
        if not file.is_file() or file.stat().st_size > _LARGEST_CONFIG:
            raise WrongCall(f"{file} must be a file of at most 64 KiB")
        settings = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise WrongCall(f'{file} is not TOML in UTF-8 ({error}); write lines such as repo = "shop"') from None
    for name, value in settings.items():
        _check(file, name, value)
    names = {name: settings[name] for name in _NAMES if name in settings}
    tables = {name: settings[name] for name in _TABLES if name in settings}
    return Repository(root, **names, also=tuple(settings.get("also", ())), tables=tables)


def _check(file: Path, name: str, value: object) -> None:
    if name in _NAMES:
        if not _is_name(value):
            raise WrongCall(f"{file}: {name} must be a quoted text of at most {limits.NAME} characters")
    elif name == "also":
        if not (isinstance(value, list) and all(it and _is_name(it) for it in cast(list[object], value))):
            raise WrongCall(f'{file}: also must be a list of namespaces, such as also = ["platform"]')
    elif name in _TABLES:
        if not isinstance(value, dict):
            raise WrongCall(f"{file}: {name} must be a table, which starts with the line [{name}]")
    else:
        # Anyone who can commit can edit this file, so it never says where a token is sent.
        raise WrongCall(
            f"{file} sets {name!r}, and may set only namespace and repo, also, [adr] and [hook]. "
            "A server, a token and the rest come from flags or DECISIS_ variables"
        )


def _is_name(value: object) -> bool:
    return isinstance(value, str) and len(value) <= limits.NAME


def current_repository() -> Repository:
    return read_repository(find_root(Path.cwd()) or Path.cwd())
