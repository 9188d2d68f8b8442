"""How to serve a ledger. Each field has a flag and a DECISIS_ variable."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path

METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # the variable that tells workers where to count
GRACE_SECONDS = 8  # for requests in flight; `docker stop` kills after 10


@dataclass(frozen=True, slots=True)
class ServerSettings:
    host: str = "127.0.0.1"
    port: int = 8470
    grpc_port: int = 47821  # 0 turns it off
    workers: int = 1
    allowed_hosts: tuple[str, ...] = ()  # names that a proxy in front puts in Host
    tls_cert: Path | None = None
    tls_key: Path | None = None
    mcp_prefix: str = "loom_"
    mcp_all_tools: bool = False
    access_log: bool = False
    has_projector: bool = True

    @property
    def is_private(self) -> bool:
        """Only this machine's own programs can reach it."""
        return is_loopback(self.host) and not self.allowed_hosts


def address(host: str, port: int) -> str:
    host = host.strip("[]")
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
