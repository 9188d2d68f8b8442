"""`decisis init`."""

import os
import shutil
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

import click
import tomlkit
from click.core import ParameterSource

from ....application.connection import LocalConnection
from ....domain.errors import IdentityIncomplete
from ....formats.output.terminal import note, say, say_json
from ....repository.changes import repository_name
from ....repository.config import CONFIG, Repository, WrongCall
from ....repository.setup.edits import WholeFile
from ....repository.setup.hosts import HOSTS, Launch
from ....repository.setup.plan import Plan
from ..imports.folders import find_adr_folders, import_adr_folder
from ..target import Target, with_target

_PASSED_ON = ("url", "ca_file", "data_dir", "org")  # a token or a database's URL is a secret
_PAST = {"create": "Created", "update": "Updated", "delete": "Deleted"}
_TO_TRY = """\
Then try:
  Ask the agent: "Record that we make no automatic retries, and that tenacity was rejected."
  Run the MCP prompt propose_decisions, and see what it found with `decisis proposals`.
  See what each session is told with `decisis context`."""


@click.command()
@click.option(
    "--host",
    "hosts",
    type=click.Choice(list(HOSTS), case_sensitive=False),
    multiple=True,
    help="A coding agent to set up. May be repeated. Defaults to those that the repository or you have.",
)
@click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
@click.option("--remove", is_flag=True, help="Take out what init put in. The ledger keeps its decisions.")
@with_target
def init(target: Target, hosts: tuple[str, ...], dry_run: bool, remove: bool) -> None:
    """Set up this repository's coding agents, and import its ADRs.

    It writes .decisis.toml, and adds the MCP server, the hooks and a few rules to each host's project files. It
    keeps what is there, writes no token, and changes nothing when run again.
    """
    root = target.repository.root
    if root == Path.home().resolve():
        raise WrongCall("this is your home folder, where hosts keep their own settings; run it in a repository")
    plan, launch = Plan(root), _launch(target)
    folders: list[Path] = []
    if remove:
        chosen = list(dict.fromkeys(hosts or HOSTS))
        _plan_removal(plan, target.repository, launch, chosen)
    else:
        chosen = list(dict.fromkeys(hosts)) or [name for name, host in HOSTS.items() if host.is_used(root)]
        target = _with_names(target, may_ask=not dry_run)
        for edit in (_config(target.repository), *(it for name in chosen for it in HOSTS[name].edits(launch, root))):
            plan.add(edit)
        folders = find_adr_folders(root)
    for warning in plan.warnings:
        note(f"warning: {warning}. To replace it, take it out and run this again")
    if not dry_run:
        plan.write()
    tell = note if target.as_json else say
    for file in plan.changes:
        tell(f"Would {file.verb} {file.name}:\n{file.diff()}\n" if dry_run else f"{_PAST[file.verb]} {file.name}")
    if not plan.changes:
        tell("No file needs a change.")
    imported = [] if remove else _import(target, folders, dry_run)
    if target.as_json:
        say_json({"hosts": chosen, "files": {file.name: file.verb for file in plan.changes}, "adrs": imported})
    elif remove and target.repository.namespace:
        say(f"The decisions stay in the namespace {target.repository.namespace}.")
    elif not (remove or dry_run):
        _say_what_is_next(target, launch, chosen)


def _launch(target: Target) -> Launch:
    """Flags that were typed go into the hosts' files. Variables reach the agent through its own environment."""
    source = click.get_current_context().get_parameter_source
    typed = {name for name in (*_PASSED_ON, "token", "database_url") if source(name) is ParameterSource.COMMANDLINE}
    if target.url:
        with target.connect():  # refuses a URL that holds a password, before it is written anywhere
            pass
    for secret in sorted(typed.difference(_PASSED_ON)):
        note(f"warning: a secret is never written; set DECISIS_{secret.upper()} where the agent starts")
    flags: list[str] = []
    for name in filter(typed.__contains__, _PASSED_ON):
        value = getattr(target, name)
        flags += ["--" + name.replace("_", "-"), str(value.absolute() if isinstance(value, Path) else value)]
    return Launch(_program(), tuple(flags), bool(target.url))


def _program() -> str:
    """The bare name, if a host will find it: a virtual environment is on the PATH only while it is active."""
    own = Path(sysconfig.get_path("scripts"), "decisis")
    elsewhere = [it for it in os.get_exec_path() if sys.prefix == sys.base_prefix or Path(it) != own.parent]
    found = shutil.which("decisis", path=os.pathsep.join(elsewhere))
    return "decisis" if not own.exists() or (found and own.samefile(found)) else str(own)


def _with_names(target: Target, may_ask: bool) -> Target:
    """A repository with no .decisis.toml is named after itself, and so is its namespace unless a token has one."""
    repository = target.repository
    if (repository.root / CONFIG).exists():
        if target.namespace != (repository.namespace or None):
            note(f"warning: {CONFIG} stays as it is, so agents will not use the namespace {target.namespace}")
        return target
    name, namespace = repository_name(repository.root), target.namespace
    if not namespace and target.url and target.token and may_ask:
        try:
            with target.connect() as connection:
                namespace = connection.call("views.status")["namespace"]
        except IdentityIncomplete:
            namespace = name
    repository = replace(repository, namespace=namespace or name, repo=name)
    return replace(target, repository=repository, namespace=repository.namespace)


def _config(repository: Repository) -> WholeFile:
    names = tomlkit.dumps({"namespace": repository.namespace, "repo": repository.repo})  # pyright: ignore
    return WholeFile(CONFIG, "# Where Decisis keeps this repository's decisions. Commit this file.\n" + names)


def _plan_removal(plan: Plan, repository: Repository, launch: Launch, chosen: list[str]) -> None:
    edits = {name: host.edits(launch, repository.root) for name, host in HOSTS.items()}
    staying = [edit for name, own in edits.items() if name not in chosen and plan.holds(own[0]) for edit in own]
    for edit in (edit for name in chosen for edit in edits[name] if edit not in staying):
        plan.remove(edit)
    if not staying:
        plan.remove(_config(repository))


def _import(target: Target, folders: list[Path], dry_run: bool) -> list[str]:
    tell = note if target.as_json else say
    names = [folder.relative_to(target.repository.root).as_posix() for folder in folders]
    if dry_run:
        for name in names:
            tell(f"Would import the ADRs in {name}")
    elif folders or not target.url:
        # Opening a new ledger fetches Postgres, which would outlast a host's patience at the agent's first start.
        with target.connect() as connection:
            for name, folder in zip(names, folders, strict=True):
                tell(f"{name}: {import_adr_folder(connection, folder, repo=target.repository.repo).summary()}")
            if folders and isinstance(connection, LocalConnection):
                from ..imports.catch_up import settle

                settle(connection.ledger, None)
    return names


def _say_what_is_next(target: Target, launch: Launch, chosen: list[str]) -> None:
    if target.repository.namespace:
        say(f"\nDecisions go to the namespace {target.repository.namespace}.")
    if not chosen:
        return say(f"No coding agent was found. Name yours with --host: {', '.join(HOSTS)}.")
    if launch.program != "decisis":
        say(f"The hosts' files name {launch.program}. To share them, put decisis on the PATH and write it so.")
    for host in map(HOSTS.__getitem__, chosen):
        say(f"Start {host.title} here, and {host.first_step}.")
    return say(_TO_TRY)
