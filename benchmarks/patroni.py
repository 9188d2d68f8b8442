"""A primary, a synchronous standby and a spare under Patroni, with one etcd, all on loopback."""

import json
import shutil
import signal
import subprocess
import sys
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import psycopg

from benchmarks.cluster import Child, free_ports, kill_postmaster, wait_for
from benchmarks.harness import WORK
from decisis.store.embedded import EmbeddedPostgres, download
from decisis.store.embedded.account import hand_over, unprivileged_prefix

_ROLES = ("primary", "synchronous")
_SETTINGS = {
    # The least that Patroni allows. A primary whose whole machine dies is replaced once its 20 s lease ends.
    "ttl": 20,
    "loop_wait": 1,
    "retry_timeout": 3,
    "primary_start_timeout": 0,  # fail over, and do not restart a crashed primary in place
    "synchronous_mode": True,
    "synchronous_mode_strict": True,
    "postgresql": {
        "use_pg_rewind": True,
        "parameters": {"max_connections": 150, "wal_keep_size": "1GB", "wal_retrieve_retry_interval": "500ms"},
    },
}


class Node:
    def __init__(self, folder: Path, programs: Path, etcd_port: int, port: int, api_port: int) -> None:
        self.port, self._data, self._api = port, folder / "postgres", f"http://127.0.0.1:{api_port}"
        folder.mkdir()
        hand_over(folder)
        user = {"username": "decisis", "password": "unused"}
        settings = {
            "scope": "decisis",
            "name": folder.name,
            "etcd3": {"host": f"127.0.0.1:{etcd_port}"},
            "restapi": {"listen": f"127.0.0.1:{api_port}", "connect_address": f"127.0.0.1:{api_port}"},
            "watchdog": {"mode": "off"},
            "bootstrap": {"dcs": _SETTINGS, "initdb": [{"encoding": "UTF8"}, {"locale": "C"}]},
            "postgresql": {
                "listen": f"127.0.0.1:{port}",
                "connect_address": f"127.0.0.1:{port}",
                "data_dir": str(self._data),
                "bin_dir": str(programs),
                "pgpass": str(folder / "pgpass"),
                "authentication": {"superuser": user, "replication": user | {"username": "replicator"}},
                "pg_hba": ["host all all 127.0.0.1/32 trust", "host replication all 127.0.0.1/32 trust"],
                "parameters": {"unix_socket_directories": ""},
                "basebackup": {"checkpoint": "fast"},
                "remove_data_directory_on_rewind_failure": True,
            },
        }
        (folder / "patroni.yml").write_text(json.dumps(settings))
        command = [*unprivileged_prefix(), sys.executable, "-m", "patroni", str(folder / "patroni.yml")]
        self.patroni = Child(command, folder.with_suffix(".log"))

    def has_role(self, role: str) -> bool:
        """`primary`, or `synchronous` for a standby that Patroni would promote."""
        self.patroni.has_said(b"")
        try:
            return httpx2.get(f"{self._api}/{role}", trust_env=False, verify=False).status_code == 200
        except httpx2.TransportError:
            return False

    @property
    def postmaster_pid(self) -> int:
        return int((self._data / "postmaster.pid").read_text().split()[0])

    def end(self) -> None:
        self.patroni.kill()
        with suppress(OSError):
            if Path(f"/proc/{self.postmaster_pid}/cwd").samefile(self._data):
                kill_postmaster(self.postmaster_pid, signal.SIGQUIT)


class Cluster:
    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = nodes
        self.url = f"postgresql://decisis@{','.join(f'127.0.0.1:{node.port}' for node in nodes)}/postgres"

    def settled(self) -> tuple[Node, Node]:
        """Waits until every node is up and streaming. Returns the primary and its synchronous standby."""
        wait_for("a primary with a synchronous standby and a spare", self._roles, pause=0.5)
        return self._roles() or self.settled()

    def _roles(self) -> tuple[Node, Node] | None:
        primary, standby = (next((it for it in self._nodes if it.has_role(role)), None) for role in _ROLES)
        return (primary, standby) if primary and standby and _standbys_of(primary) == ["async", "sync"] else None

    def kill_primary(self, *, with_its_patroni: bool) -> None:
        """Returns once the standby has taken over. The old primary then comes back as the spare."""
        primary, standby = self.settled()
        if with_its_patroni:
            primary.patroni.kill()
        kill_postmaster(primary.postmaster_pid)
        wait_for("the standby's promotion", lambda: standby.has_role("primary"), pause=0.2)
        if with_its_patroni:
            primary.patroni.kill_and_restart()


def _standbys_of(primary: Node) -> list[str]:
    sql = "SELECT sync_state FROM pg_stat_replication WHERE state = 'streaming' ORDER BY 1"
    with suppress(psycopg.Error), psycopg.connect(f"postgresql://decisis@127.0.0.1:{primary.port}/postgres") as admin:
        return [state for (state,) in admin.execute(sql)]
    return []


def _etcd() -> str:
    """The one on the PATH, or else conda-forge's, installed once."""
    if found := shutil.which("etcd"):
        return found
    if not (WORK / "etcd" / "bin" / "etcd").exists():
        subprocess.run([sys.executable, "-P", download.__file__, WORK / "etcd", WORK / "etcd", "etcd"], check=True)
    return str(WORK / "etcd" / "bin" / "etcd")


@contextmanager
def start_cluster(folder: Path) -> Generator[Cluster]:
    client_port, peer_port, *ports = free_ports(8)
    client, peer = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
    flags = {
        "data-dir": folder / "etcd",
        "listen-client-urls": client,
        "advertise-client-urls": client,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
    }
    programs = EmbeddedPostgres(folder).program("postgres").parent
    with ExitStack() as stack:
        etcd = Child([_etcd(), *(f"--{name}={value}" for name, value in flags.items())], folder / "etcd.log")
        stack.callback(etcd.kill)
        wait_for("etcd to start", lambda: etcd.has_said(b"ready to serve client requests"))
        nodes: list[Node] = []
        for name, port, api_port in zip(("one", "two", "three"), ports[:3], ports[3:], strict=True):
            nodes.append(Node(folder / name, programs, client_port, port, api_port))
            stack.callback(nodes[-1].end)
        cluster = Cluster(nodes)
        cluster.settled()
        yield cluster
