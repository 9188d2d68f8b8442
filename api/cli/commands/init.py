"""`decisis init`."""

import os
import shutil
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path

import click
from click.core import ParameterSource

from ....domain.errors import IdentityIncomplete
from ....formats.adr.folder import find_decisions
from ....formats.output.terminal import note, say, say_json
from ....repository.changes import repository_name
from ....repository.config import CONFIG, Repository, WrongCall
from ....repository.files.conventions import read_conventions
from ....repository.files.reading import read_tree
from ....repository.files.sync import Synced
from ....repository.files.writing import DEFAULT_FOLDER
from ....repository.setup.hosts import HOSTS, Launch, instructions
from ....repository.setup.plan import Plan
from ....repository.setup.text_edits import Settings
from ..target import Target, with_target
from .sync import summary, sync_files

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
    """Set up this repository: find its decision files, and connect its coding agents.

    It lists the folders of decisions in .decisis.toml, and adds the MCP server, the hooks and a few instructions to
    each host's project files. It keeps what is there, writes no token, and changes nothing when run again.
    """
    root = target.repository.root
    if root == Path.home().resolve():
        raise WrongCall("this is your home folder, where hosts keep their own settings; run it in a repository")
    plan, launch = Plan(root), _launch(target)
    if remove:
        chosen = list(dict.fromkeys(hosts or HOSTS))
        _plan_removal(plan, target.repository, launch, chosen)
    else:
        chosen = list(dict.fromkeys(hosts)) or [name for name, host in HOSTS.items() if host.is_used(root)]
        target = _with_folders(_with_names(target, may_ask=not dry_run))
        for edit in (_config(target.repository), *(it for name in chosen for it in HOSTS[name].edits(launch, root))):
            plan.add(edit)
    for name in plan.altered:
        note(f"warning: {name} has an entry for Decisis that init did not write, which stays as it is")
    if not dry_run:
        plan.write()
    tell = note if target.as_json else say
    for file in plan.changes:
        tell(f"Would {file.verb} {file.name}:\n{file.diff()}\n" if dry_run else f"{_PAST[file.verb]} {file.name}")
    if not plan.changes:
        tell("No file needs a change.")
    imported = [] if remove else _read_decisions(target, dry_run)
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


def _with_folders(target: Target) -> Target:
    """Those that hold decisions, the fullest first. New decisions go to the first that is no log."""
    repository = target.repository
    if repository.folders:
        return target
    root = repository.root
    found, doubtful = find_decisions(root, read_conventions(repository)[0])
    for file in doubtful:
        note(f"left out: {file.relative_to(root)} reads like a manual; if it is a log of decisions, add it to {CONFIG}")
    folders = [it.relative_to(root).as_posix() for it in found] + [DEFAULT_FOLDER] * (not any(map(Path.is_dir, found)))
    tables = repository.tables | {"adr": repository.tables.get("adr", {}) | {"folders": folders}}
    return replace(target, repository=replace(repository, tables=tables))


def _config(repository: Repository) -> Settings:
    return Settings(CONFIG, repository.namespace, repository.repo, repository.folders)


def _plan_removal(plan: Plan, repository: Repository, launch: Launch, chosen: list[str]) -> None:
    """What a host that stays also reads, such as AGENTS.md, stays with it."""
    root = repository.root
    edits = {name: host.edits(launch, root) for name, host in HOSTS.items()}
    in_use = [name for name, (server, *_) in edits.items() if plan.read(server.file, lambda it: "decisis" in it)]
    staying = [edit for name in in_use if name not in chosen for edit in edits[name]]
    everywhere = [instructions(file) for name in chosen for file in HOSTS[name].instruction_files]
    for edit in (*(edit for name in chosen for edit in edits[name]), *everywhere):
        if edit not in staying:
            plan.remove(edit)
    if not staying:
        plan.remove(_config(repository))


def _read_decisions(target: Target, dry_run: bool) -> list[str]:
    tell, repository = note if target.as_json else say, target.repository
    found = [it for it in repository.folders if (repository.root / it).exists()]
    if dry_run:
        for name in found:
            tell(f"Would import the ADRs in {name}")
        return found
    # Opening a new ledger fetches Postgres, which would outlast a host's patience at the agent's first start.
    done = sync_files(target, uncommitted=True) if found or not target.url else Synced()
    if found:
        files = read_tree(repository)
        in_force = [it for it in files.decisions if it.status == "active" and it.is_decided]
        tell(f"{', '.join(found)}: {len(files.decisions):,} ADRs, {len(in_force):,} in force. {summary(done)}")
        for warning in files.warnings:
            note(f"warning: {warning}")
        lacking = [sum(not it.fields[name] for it in in_force) for name in ("rules", "files")]
        if any(lacking):
            tell(
                f"Of those in force, {lacking[0]:,} have no rules and {lacking[1]:,} name no files. "
                "The MCP prompt propose_rules has your agent propose them."
            )
    return found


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
