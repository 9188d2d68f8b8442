"""The cluster's directory: telling what it holds, and creating it."""

import subprocess
from pathlib import Path

from .account import check_owner, clean_environment, hand_over, unprivileged_prefix
from .errors import OWN_SERVER, EmbeddedError, last_lines
from .staging import staged

OLDEST_MAJOR = 15
CURRENT_MAJOR = 18
ROLE = "decisis"
DATABASE = "decisis"


def existing_major(cluster: Path) -> int | None:
    """The cluster's major version, or None if there is nothing yet. Anything else is refused."""
    if not (cluster.exists() or cluster.is_symlink()):
        return None
    check_owner(cluster)
    if not any(cluster.iterdir()):
        return None
    for required in ("PG_VERSION", "global/pg_control"):
        if not (cluster / required).is_file():
            raise _unopenable(cluster, f"it has no {required}")
    version = (cluster / "PG_VERSION").read_bytes().strip()
    if not version.isdigit():
        raise _unopenable(cluster, "its PG_VERSION does not hold a major version")
    if not OLDEST_MAJOR <= int(version) <= CURRENT_MAJOR:
        raise EmbeddedError(
            f"{cluster} was made by PostgreSQL {int(version)}, and this Decisis runs versions "
            f"{OLDEST_MAJOR} to {CURRENT_MAJOR}. Nothing in it was changed. "
            f"Use the Decisis release that made it, or {OWN_SERVER}."
        )
    return int(version)


def create_cluster(cluster: Path, programs: Path) -> None:
    with staged(cluster) as staging:
        hand_over(staging)
        _run(
            programs / "initdb",
            f"--pgdata={staging}",
            f"--username={ROLE}",
            "--auth-local=trust",  # only the owner can enter the socket's folder
            "--auth-host=reject",
            "--encoding=UTF8",
            "--locale=C",
            "--locale-provider=builtin",
            "--builtin-locale=C.UTF-8",
            "--no-instructions",
            "--no-sync",
        )
        single_user = ("--single", "-F", "-D", str(staging), "-c", "exit_on_error=on", "postgres")
        _run(programs / "postgres", *single_user, script=f"CREATE DATABASE {DATABASE}\n")
        _run(programs / "initdb", f"--pgdata={staging}", "--sync-only")


def _run(program: Path, *arguments: str, script: str = "") -> None:
    result = subprocess.run(
        [*unprivileged_prefix(), program, *arguments],
        input=script.encode(),
        capture_output=True,
        env=clean_environment(),
        cwd="/",
        start_new_session=True,
    )
    if result.returncode != 0:
        raise EmbeddedError(
            f"The embedded database could not be created:\n{last_lines(result.stderr)}\n"
            f"Mend that and try again, choose another data directory, or {OWN_SERVER}."
        )


def _unopenable(cluster: Path, cause: str) -> EmbeddedError:
    return EmbeddedError(
        f"{cluster} is not a database that can be opened: {cause}. Nothing in it was changed. "
        "Restore it from a backup, move it aside, or choose another data directory."
    )
