"""The account and the environment under which Postgres's programs run.

Postgres refuses uid 0. Root therefore runs it as `nobody` with the one capability that reaches
files under a closed folder such as /root. A default Docker container allows that, unlike a user
namespace, and no folder's permissions change.
"""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from .errors import OWN_SERVER, EmbeddedError, last_lines

if sys.platform != "win32":
    import pwd


def clean_environment() -> dict[str, str]:
    """Nothing of the caller's: its PG* variables and locale must not steer the server."""
    return {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}


def check_owner(cluster: Path) -> None:
    """Refuse another user's cluster, which would be left with files that its owner cannot open."""
    owner = cluster.stat().st_uid
    if owner != os.geteuid() and not (os.geteuid() == 0 and owner == _nobody()[0]):
        raise EmbeddedError(
            f"{cluster} belongs to another user (uid {owner}). "
            "Run Decisis as the user who made it, or choose another data directory."
        )


def hand_over(cluster: Path) -> None:
    """Postgres insists on owning the top folder of its cluster."""
    if os.geteuid() == 0 and cluster.stat().st_uid == 0:
        unprivileged_prefix()  # where root cannot step down, say that before chown fails
        os.chown(cluster, *_nobody())


@cache
def unprivileged_prefix() -> tuple[str, ...]:
    """The words to put before a command so that it does not run as root."""
    if os.geteuid() != 0:
        return ()
    setpriv = shutil.which("setpriv") or shutil.which("setpriv", path=os.defpath)
    if setpriv is None:
        raise _cannot_step_down("setpriv, from util-linux, is not installed")
    uid, gid = _nobody()
    prefix = (
        setpriv,
        f"--reuid={uid}",
        f"--regid={gid}",
        "--clear-groups",
        "--inh-caps=+dac_override",
        "--ambient-caps=+dac_override",
        "--securebits=+no_setuid_fixup",  # or access(2), which Postgres calls, ignores the capability
        "--no-new-privs",
    )
    trial = subprocess.run([*prefix, "true"], stdin=subprocess.DEVNULL, capture_output=True, env=clean_environment())
    if trial.returncode != 0:
        raise _cannot_step_down(last_lines(trial.stderr))
    return prefix


def _nobody() -> tuple[int, int]:
    try:
        entry = pwd.getpwnam("nobody")
    except KeyError:
        raise _cannot_step_down("this system has no such user") from None
    return entry.pw_uid, entry.pw_gid


def _cannot_step_down(cause: str) -> EmbeddedError:
    return EmbeddedError(
        f"Postgres does not run as root, and it cannot be run as the user nobody ({cause}). "
        f"Run Decisis as an ordinary user, or {OWN_SERVER}."
    )
