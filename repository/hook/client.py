"""Hands a host's event to the resident process, and starts that process if there is none.

This runs before every edit, so it imports little: no click, json, pathlib or typing.
"""

import hashlib
import os
import socket
import stat
import sys

LARGEST_EVENT = 16 << 20
STOP = b"stop"  # any other request is the client's folder, a NUL, and the event
DONE = b"\0"  # ends each part of an answer: standard output, then standard error
_WAIT_SECONDS = 25  # hosts are told to wait for 30
_LONGEST_FOLDER = 70  # a socket's whole path has at most 103 bytes
_IN_PROCESS = {"-h", "--help", "--stop", "--no-resident", "--listen-fd"}
_PLACES = ("HOME", "XDG_DATA_HOME")  # they decide where the default ledger is


def hand_over(arguments: list[str]) -> bool:
    """False if the command must answer by itself. A failure only prints, since an exit code could block the agent."""
    if _IN_PROCESS.intersection(arguments) or sys.stdin.isatty() or (folder := private_folder()) is None:
        return False
    try:
        request = os.fsencode(os.getcwd()) + b"\0" + sys.stdin.buffer.read(LARGEST_EVENT + 1)
        stem = os.path.join(folder, _name(arguments))
        # A resident that is just ending closes the connection unanswered, so there is a second try.
        for _attempt in range(2):
            answer = exchange(connect(stem + ".sock") or _start(stem, arguments), request)
            if answer.count(DONE) == 2:
                output, errors, _ = answer.split(DONE)
                sys.stdout.buffer.write(output)
                sys.stderr.buffer.write(errors)
                return True
        with open(stem + ".log", errors="replace") as log:
            raise OSError(log.read()[-1000:].strip() or "its process ended")
    except OSError as error:
        print(f"decisis hook: nothing was checked: {error}", file=sys.stderr)
    return True


def private_folder() -> str | None:
    """A folder that only this user can enter, or None if another has taken its name."""
    bases = (os.environ.get("XDG_RUNTIME_DIR"), os.environ.get("TMPDIR"), "/tmp")
    for folder in (os.path.join(base, f"decisis-hook-{os.getuid()}") for base in bases if base):
        if len(os.fsencode(folder)) > _LONGEST_FOLDER or not os.path.isabs(folder):
            continue
        try:
            if not os.path.lexists(folder):
                os.makedirs(folder, 0o700, exist_ok=True)
            found = os.lstat(folder)
        except OSError:
            continue
        is_private = stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077
        return folder if is_private else None
    return None


def connect(address: str) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_WAIT_SECONDS)
    try:
        connection.connect(address)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


def exchange(connection: socket.socket, request: bytes) -> bytes:
    with connection, connection.makefile("rb") as incoming:
        try:
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
            return incoming.read()
        except ConnectionError:
            return b""


def _name(arguments: list[str]) -> str:
    """Calls share a resident only if they have the same installation, ledger and token."""
    settings = {name: value for name, value in os.environ.items() if name.startswith("DECISIS_") or name in _PLACES}
    words = [word for argument in arguments for word in argument.split("=", 1)]
    data_dirs = [words[index + 1] for index, word in enumerate(words[:-1]) if word == "--data-dir"]
    data_dirs += filter(None, [settings.get("DECISIS_DATA_DIR")])
    installation = (sys.prefix, __file__, os.stat(__file__).st_mtime_ns)
    identity = (installation, arguments, sorted(settings.items()), list(map(os.path.abspath, data_dirs)))
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:24]


def _start(stem: str, arguments: list[str]) -> socket.socket:
    """The socket listens before the resident exists, so callers queue on it while the ledger opens."""
    import fcntl
    import subprocess

    address = stem + ".sock"
    with open(stem + ".log", "ab") as log, open(stem + ".lock", "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if started_meanwhile := connect(address):
            return started_meanwhile
        if os.path.lexists(address):
            os.unlink(address)
        log.truncate(0)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            os.chmod(address, 0o600)
            listener.listen(128)
            # -P keeps the repository's own files off the import path.
            command = [sys.executable, "-P", "-m", "decisis.api.cli.main", "hook", *arguments]
            subprocess.Popen(
                [*command, "--listen-fd", str(listener.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
            if connection := connect(address):
                return connection
    raise OSError(f"{address} was removed as it was made")
