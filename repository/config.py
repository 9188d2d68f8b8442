"""The repository that a command runs in, and the defaults in its .decisis.toml."""

import os
import posixpath
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import click

from ..contract import limits
from ..formats import suffixes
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

    @property
    def folders(self) -> tuple[str, ...]:
        """The folders and logs that hold its decisions. With any, those files are the truth."""
        return tuple(posixpath.normpath(it) for it in self.tables.get("adr", {}).get("folders", ()))

    @property
    def branch(self) -> str:
        return self.tables.get("adr", {}).get("branch", "")

    def in_namespace(self, namespace: str | None) -> "Repository":
        """Its files are the truth only for its own namespace."""
        if not namespace or namespace == self.namespace:
            return self
        tables = {name: it for name, it in self.tables.items() if name != "adr" or not self.namespace}
        return replace(self, namespace=namespace, tables=tables)

    def holds(self, path: str) -> bool:
        """Whether a path from the root lies among its decision files."""
        return any(path == it or path.startswith((f"{it}/", f"{it}#")) for it in self.folders)

    def is_decision_file(self, path: str) -> bool:
        """An ADR, or the YAML that may hold its fields. Code in the same folder is code."""
        is_hidden = any(path.startswith(f"{it}/") and "/." in path[len(it) :] for it in self.folders)
        return self.holds(path) and path.lower().endswith((*suffixes.ADR, ".yaml", ".yml")) and not is_hidden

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
        return repository_with(root, file.read_bytes())
    except OSError as error:
        raise WrongCall(f"{file} cannot be read ({error.strerror})") from None


def repository_with(root: Path, config: bytes) -> Repository:
    file = root / CONFIG
    try:
        settings = tomllib.loads(config.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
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
        folders: Any = cast(dict[str, Any], value).get("folders", [])
        if type(folders) is not list or not all(map(_is_inside, cast(list[object], folders))):
            raise WrongCall(f'{file}: folders must list paths inside the repository, such as folders = ["docs/adr"]')
    else:
        # Anyone who can commit can edit this file, so it never says where a token is sent.
        raise WrongCall(
            f"{file} sets {name!r}, and may set only namespace and repo, also, [adr] and [hook]. "
            "A server, a token and the rest come from flags or DECISIS_ variables"
        )


def _is_name(value: object) -> bool:
    return isinstance(value, str) and len(value) <= limits.NAME


def _is_inside(path: object) -> bool:
    return isinstance(path, str) and posixpath.normpath(path).split("/")[0] not in ("", ".", "..", ".git")


def repository_around(place: Path) -> Repository | None:
    """A submodule with no settings of its own is part of the repository above it, and a worktree has its origin's."""
    root = find_root(place)
    if root is None or (root / CONFIG).exists() or not (root / ".git").is_file():
        return root and read_repository(root)
    if (folder := git_folder(root)) and folder.parent.name == "worktrees":
        return replace(read_repository(folder.parents[2]), root=root)
    return repository_around(root.parent) or Repository(root)


def git_folder(root: Path) -> Path | None:
    """Each worktree has its own."""
    folder = root / ".git"
    if folder.is_file():
        folder = root / folder.read_text("utf-8", "replace").removeprefix("gitdir:").strip()
    return folder if folder.is_dir() else None


def current_repository() -> Repository:
    return repository_around(Path.cwd()) or Repository(Path.cwd())
