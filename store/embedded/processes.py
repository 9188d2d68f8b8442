"""Finding a server's processes by the name in their command lines.

A pid alone proves nothing: it may have been reused, or be a zombie's, which has no command line.
"""

import re
import subprocess
import sys
from pathlib import Path


def belongs_to(server_name: str, pid: int) -> bool:
    return _shows_name(server_name, _command_lines(pid).get(pid, ""))


def processes_of(server_name: str) -> list[int]:
    return [pid for pid, line in _command_lines().items() if _shows_name(server_name, line)]


def _shows_name(server_name: str, command_line: str) -> bool:
    name = re.escape(server_name)
    backend, postmaster = f"postgres: {name}: ", f"/.*/bin/postgres --cluster_name={name} "
    return re.match(f"{backend}|{postmaster}", command_line) is not None


def _command_lines(only: int | None = None) -> dict[int, str]:
    if sys.platform == "linux":
        pids = [only] if only else [int(entry.name) for entry in Path("/proc").glob("[0-9]*")]
        return {pid: _read_proc(pid) for pid in pids}
    listing = subprocess.run(
        ["/bin/ps", "-ww", "-o", "pid=", "-o", "command=", *(["-p", str(only)] if only else ["-A"])],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        start_new_session=True,
    )
    rows = (line.strip().partition(" ") for line in listing.stdout.decode(errors="replace").splitlines())
    return {int(pid): command.strip() for pid, _, command in rows if pid.isdigit()}


def _read_proc(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace")
    except OSError:
        return ""
